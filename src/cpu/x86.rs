//! Lowering x86 and x86-64 instructions.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register as Named,
};

use super::instruction::{Access, Flow, Index, Instruction, Step, Sum};
use super::registers::x86_64::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use super::registers::{Register, SCRATCH, i386};

/// The processor refuses a longer instruction.
pub const MAX_LENGTH: usize = 15;

/// The bytes in a 32-bit operand.
const DWORD: u64 = 4;

/// Operands, in Intel's order. A push, call or jump has only the first.
const FIRST: u32 = 0;
const SECOND: u32 = 1;

/// The first eight registers of x86-64, in the order in which instructions encode them. For the
/// others, and on i386, the encoding is the DWARF number.
const X86_64_BY_ENCODING: [Register; 8] = [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI];

/// `None` if the bytes do not start with an instruction. `word` is the size of a pointer.
pub fn lower(bytes: &[u8], address: u64, word: u64) -> Option<Instruction> {
    let mut lowering = Lowering::of(bytes, address, word)?;
    let flow = lowering.lower();
    Some(Instruction { address, next: lowering.code.next_ip(), steps: lowering.steps, flow })
}

/// Also those that no operand names, as in a push or a string instruction.
pub fn accesses(bytes: &[u8], address: u64, word: u64) -> Option<Vec<Access>> {
    let lowering = Lowering::of(bytes, address, word)?;
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(&lowering.code).used_memory().iter();
    let accesses = used.filter(|memory| !is_thread_local(memory.segment())).map(|memory| Access {
        place: lowering.sum(memory.base(), memory.index(), memory.scale(), memory.displacement()),
        // A repeated string instruction has no size of its own.
        size: memory.memory_size().size().max(1) as u64,
        is_write: is_write(memory.access()),
    });
    Some(accesses.collect())
}

struct Lowering {
    code: iced_x86::Instruction,
    word: u64,
    steps: Vec<Step>,
}

impl Lowering {
    fn of(bytes: &[u8], address: u64, word: u64) -> Option<Self> {
        let bitness = u8::BITS * word as u32;
        let code = Decoder::with_ip(bitness, bytes, address, DecoderOptions::NONE).decode();
        (!code.is_invalid()).then(|| Self { code, word, steps: Vec::new() })
    }

    /// Fills in the steps, and returns where control goes after them.
    fn lower(&mut self) -> Flow {
        let code = self.code;
        let destination = code.near_branch_target();
        match code.flow_control() {
            // Position-independent i386 code finds its own address this way.
            FlowControl::Call if destination == code.next_ip() => {
                self.push(Sum::address(destination));
                Flow::Next
            }
            FlowControl::Call if code.is_call_near() => Flow::Call(Sum::address(destination)),
            FlowControl::UnconditionalBranch => Flow::Jump(Sum::address(destination)),
            FlowControl::ConditionalBranch => Flow::Branch(destination),
            FlowControl::IndirectCall => Flow::Call(self.read(FIRST)),
            FlowControl::IndirectBranch => Flow::Jump(self.read(FIRST)),
            FlowControl::Return => Flow::Return,
            FlowControl::Exception => Flow::Trap,
            _ if matches!(code.mnemonic(), Mnemonic::Int3 | Mnemonic::Hlt) => Flow::Trap,
            _ => {
                if self.lower_exactly().is_none() {
                    self.steps = self.rough_steps();
                }
                Flow::Next
            }
        }
    }

    /// Lowers the instructions that move or add whole words. `None` for any other.
    fn lower_exactly(&mut self) -> Option<()> {
        match self.code.mnemonic() {
            Mnemonic::Nop | Mnemonic::Endbr32 | Mnemonic::Endbr64 => {}
            Mnemonic::Push => {
                let value = self.read(FIRST);
                self.push(value);
            }
            Mnemonic::Leave => self.leave(),
            // The conditions with which compilers test a pointer for null.
            Mnemonic::Cmove | Mnemonic::Cmovne if self.writes_word() => {
                let to = self.number(self.code.op0_register())?;
                let options = [Sum::of(to, 0), self.read(SECOND)];
                self.steps.push(Step::Choose { to, options });
            }
            _ => {
                if let Some(constant) = self.constant_result() {
                    let to = self.number(self.code.op0_register())?;
                    self.steps.push(Step::Set(to, Sum::constant(constant)));
                } else {
                    let value = self.word_result()?;
                    self.write_result(value)?;
                }
            }
        }
        Some(())
    }

    /// The constant in the two short ways of setting a register. On x86-64 they name its lower
    /// half, and the processor clears the upper one.
    fn constant_result(&self) -> Option<i64> {
        let code = &self.code;
        let size = self.result_size();
        match (code.mnemonic(), code.op1_kind()) {
            (Mnemonic::Mov, OpKind::Immediate32) if size == DWORD && !self.writes_word() => {
                Some(code.immediate32().into())
            }
            (Mnemonic::Xor, OpKind::Register)
                if size >= DWORD && code.op0_register() == code.op1_register() =>
            {
                Some(0)
            }
            _ => None,
        }
    }

    /// The whole word that the instruction puts in its first operand.
    fn word_result(&mut self) -> Option<Sum> {
        if !self.writes_word() {
            return None;
        }
        match self.code.mnemonic() {
            Mnemonic::Pop => Some(self.pop()),
            Mnemonic::Mov => Some(self.read(SECOND)),
            Mnemonic::Movsxd if self.code.op1_kind() == OpKind::Memory => {
                Some(self.load(self.place(), DWORD))
            }
            Mnemonic::Lea => self.place(),
            Mnemonic::Add => Some(Sum::of_operands(self.read(FIRST), self.read(SECOND), 1)),
            Mnemonic::Sub => Some(Sum::of_operands(self.read(FIRST), self.read(SECOND), -1)),
            _ => None,
        }
    }

    fn write_result(&mut self, value: Sum) -> Option<()> {
        let step = match self.number(self.code.op0_register()) {
            Some(register) => Step::Set(register, value),
            None => Step::Store { to: self.place()?, value: Some(value), size: self.word },
        };
        self.steps.push(step);
        Some(())
    }

    fn result_size(&self) -> u64 {
        match self.code.op0_kind() {
            OpKind::Register => self.code.op0_register().size() as u64,
            _ => self.code.memory_size().size() as u64,
        }
    }

    /// Whether the first operand is a whole word, in memory or in a general register.
    fn writes_word(&self) -> bool {
        let is_special_register =
            self.code.op0_kind() == OpKind::Register && !self.code.op0_register().is_gpr();
        self.result_size() == self.word && !is_special_register
    }

    /// Steps that forget whatever the instruction writes.
    fn rough_steps(&self) -> Vec<Step> {
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(&self.code);
        let mut steps = vec![Step::Other];
        if self.code.mnemonic() == Mnemonic::Cmp
            && let Ok(immediate) = self.code.try_immediate(SECOND)
        {
            steps.push(Step::Compare(self.signed(immediate)));
        }

        if let Some(place) = self.place() {
            for memory in info.used_memory() {
                if is_write(memory.access()) {
                    let size = memory.memory_size().size() as u64;
                    steps.push(Step::Store { to: place, value: None, size });
                } else {
                    // Less than a word, so that nothing is remembered of it.
                    steps.push(Step::Load { to: SCRATCH, from: place, size: 1 });
                }
            }
        }
        for used in info.used_registers() {
            if is_write(used.access())
                && let Some(register) = self.number(used.register())
            {
                steps.push(Step::Forget(register));
            }
        }
        steps
    }

    /// The value of an operand. One that is in memory is loaded first.
    fn read(&mut self, operand: u32) -> Sum {
        if let Ok(immediate) = self.code.try_immediate(operand) {
            return Sum::constant(self.signed(immediate));
        }
        match (self.code.op_kind(operand), self.number(self.code.op_register(operand))) {
            (OpKind::Register, Some(register)) => Sum::of(register, 0),
            (OpKind::Memory, _) => self.load(self.place(), self.word),
            _ => self.load(None, self.word),
        }
    }

    /// Loads into [`SCRATCH`]. `from` is `None` for a place that is not followed.
    fn load(&mut self, from: Option<Sum>, size: u64) -> Sum {
        self.steps.push(match from {
            Some(from) => Step::Load { to: SCRATCH, from, size },
            None => Step::Forget(SCRATCH),
        });
        Sum::of(SCRATCH, 0)
    }

    fn push(&mut self, value: Sum) {
        let stack = self.stack_pointer();
        let top = Sum::of(stack, -(self.word as i64));
        self.steps.push(Step::Store { to: top, value: Some(value), size: self.word });
        self.steps.push(Step::Set(stack, top));
    }

    fn pop(&mut self) -> Sum {
        let stack = self.stack_pointer();
        let word = self.word as i64;
        self.steps.push(Step::Set(stack, Sum::of(stack, word)));
        self.load(Some(Sum::of(stack, -word)), self.word)
    }

    /// `mov rsp, rbp; pop rbp`
    fn leave(&mut self) {
        let frame = if self.is_64_bit() { RBP } else { i386::EBP };
        self.steps.push(Step::Set(self.stack_pointer(), Sum::of(frame, self.word as i64)));
        self.steps.push(Step::Load { to: frame, from: Sum::of(frame, 0), size: self.word });
    }

    /// The address of the memory operand, unless it is thread-local or implicit.
    fn place(&self) -> Option<Sum> {
        let code = &self.code;
        let has_memory_operand = code.op_kinds().any(|kind| kind == OpKind::Memory);
        if is_thread_local(code.segment_prefix()) || !has_memory_operand {
            return None;
        }
        let (base, index) = (code.memory_base(), code.memory_index());
        Some(self.sum(base, index, code.memory_index_scale(), code.memory_displacement64()))
    }

    /// For an operand relative to rip, `displacement` is the whole address.
    fn sum(&self, base: Named, index: Named, scale: u32, displacement: u64) -> Sum {
        let scale = scale.into();
        Sum {
            base: self.number(base),
            index: self.number(index).map(|register| Index::Scaled { register, scale }),
            offset: self.signed(displacement),
        }
    }

    fn is_64_bit(&self) -> bool {
        self.word > DWORD
    }

    fn signed(&self, word: u64) -> i64 {
        if self.is_64_bit() { word as i64 } else { (word as i32).into() }
    }

    fn stack_pointer(&self) -> Register {
        if self.is_64_bit() { RSP } else { i386::ESP }
    }

    /// The number of the general register that this is, or is a part of.
    fn number(&self, register: Named) -> Option<Register> {
        if !register.is_gpr() {
            return None;
        }
        let encoding = register.full_register().number();
        match X86_64_BY_ENCODING.get(encoding) {
            Some(number) if self.is_64_bit() => Some(*number),
            _ => Some(encoding),
        }
    }
}

fn is_thread_local(segment: Named) -> bool {
    matches!(segment, Named::FS | Named::GS)
}

fn is_write(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}
