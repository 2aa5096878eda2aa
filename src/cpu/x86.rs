//! Lowering x86 and x86-64 instructions.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register as Named,
};

use super::instruction::{Flow, Instruction, Register, SCRATCH, Step, Sum};

pub fn lower(bytes: &[u8], address: u64, word: u64) -> Option<Instruction> {
    let code = Decoder::with_ip(8 * word as u32, bytes, address, DecoderOptions::NONE).decode();
    if code.is_invalid() {
        return None;
    }
    let mut lowering = Lowering { code, word, steps: Vec::new() };
    let flow = lowering.flow();
    Some(Instruction { address, next: code.next_ip(), steps: lowering.steps, flow })
}

struct Lowering {
    code: iced_x86::Instruction,
    word: u64,
    steps: Vec<Step>,
}

impl Lowering {
    fn flow(&mut self) -> Flow {
        let code = self.code;
        let direct = Sum::constant(code.near_branch_target() as i64);
        match code.flow_control() {
            // Position-independent i386 code finds its own address this way.
            FlowControl::Call if code.near_branch_target() == code.next_ip() => {
                self.push(direct);
                Flow::Next
            }
            FlowControl::Call if code.is_call_near() => Flow::Call(direct),
            FlowControl::UnconditionalBranch => Flow::Jump(direct),
            FlowControl::ConditionalBranch => Flow::Branch(code.near_branch_target()),
            FlowControl::IndirectCall => Flow::Call(self.read(0)),
            FlowControl::IndirectBranch => Flow::Jump(self.read(0)),
            FlowControl::Return => Flow::Return,
            FlowControl::Exception => Flow::Trap,
            _ if matches!(code.mnemonic(), Mnemonic::Int3 | Mnemonic::Hlt) => Flow::Trap,
            _ => {
                if self.exactly().is_none() {
                    self.roughly();
                }
                Flow::Next
            }
        }
    }

    /// Lowers the instructions that move or add whole words.
    fn exactly(&mut self) -> Option<()> {
        let (code, word) = (self.code, self.word as i64);
        let stack = self.stack_pointer();
        let size = match code.op0_kind() {
            OpKind::Register => code.op0_register().size(),
            _ => code.memory_size().size(),
        };
        let is_word = size as u64 == self.word
            && (code.op0_kind() != OpKind::Register || code.op0_register().is_gpr());
        let value = match code.mnemonic() {
            Mnemonic::Nop | Mnemonic::Endbr32 | Mnemonic::Endbr64 => return Some(()),
            Mnemonic::Push => {
                let value = self.read(0);
                self.push(value);
                return Some(());
            }
            Mnemonic::Leave => {
                let frame = self.number(Named::RBP)?;
                self.steps.push(Step::Set(stack, Sum::of(frame, word)));
                self.steps.push(Step::Load { to: frame, from: Sum::of(frame, 0), size: self.word });
                return Some(());
            }
            Mnemonic::Mov if size == 4 && code.op1_kind() == OpKind::Immediate32 && !is_word => {
                let to = self.number(code.op0_register())?;
                self.steps.push(Step::Set(to, Sum::constant(code.immediate32().into())));
                return Some(());
            }
            Mnemonic::Xor
                if size >= 4
                    && code.op1_kind() == OpKind::Register
                    && code.op0_register() == code.op1_register() =>
            {
                self.steps.push(Step::Set(self.number(code.op0_register())?, Sum::constant(0)));
                return Some(());
            }
            _ if !is_word => return None,
            Mnemonic::Pop => {
                self.steps.push(Step::Set(stack, Sum::of(stack, word)));
                self.load(Some(Sum::of(stack, -word)), self.word)
            }
            Mnemonic::Mov => self.read(1),
            Mnemonic::Movsxd if code.op1_kind() == OpKind::Memory => self.load(self.place(), 4),
            Mnemonic::Lea => self.place()?,
            Mnemonic::Add | Mnemonic::Sub => {
                let sign = if code.mnemonic() == Mnemonic::Add { 1 } else { -1 };
                let (left, right) = (self.read(0), self.read(1));
                let index = right.base.map(|register| (register, sign));
                Sum { base: left.base, index, offset: right.offset.wrapping_mul(sign) }
            }
            _ => return None,
        };
        self.steps.push(match self.number(code.op0_register()) {
            Some(register) => Step::Set(register, value),
            None => Step::Store { to: self.place()?, value: Some(value), size: self.word },
        });
        Some(())
    }

    /// Forgets whatever the instruction writes.
    fn roughly(&mut self) {
        let writes = |access| {
            use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
            matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
        };
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(&self.code);
        self.steps = vec![Step::Other];
        for memory in info.used_memory() {
            let size = memory.memory_size().size() as u64;
            match self.place() {
                Some(to) if writes(memory.access()) => {
                    self.steps.push(Step::Store { to, value: None, size });
                }
                Some(from) => self.steps.push(Step::Load { to: SCRATCH, from, size: 1 }),
                None => {}
            }
        }
        let written = info.used_registers().iter().filter(|used| writes(used.access()));
        let numbers: Vec<_> = written.filter_map(|used| self.number(used.register())).collect();
        self.steps.extend(numbers.into_iter().map(Step::Forget));
    }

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

    fn load(&mut self, from: Option<Sum>, size: u64) -> Sum {
        let load = |from| Step::Load { to: SCRATCH, from, size };
        self.steps.push(from.map_or(Step::Forget(SCRATCH), load));
        Sum::of(SCRATCH, 0)
    }

    fn push(&mut self, value: Sum) {
        let stack = self.stack_pointer();
        let top = Sum::of(stack, -(self.word as i64));
        self.steps.push(Step::Store { to: top, value: Some(value), size: self.word });
        self.steps.push(Step::Set(stack, top));
    }

    /// The address of the memory operand, unless it is thread-local or implicit.
    fn place(&self) -> Option<Sum> {
        let code = &self.code;
        if matches!(code.segment_prefix(), Named::FS | Named::GS)
            || !code.op_kinds().any(|kind| kind == OpKind::Memory)
        {
            return None;
        }
        Some(Sum {
            base: self.number(code.memory_base()),
            index: self
                .number(code.memory_index())
                .map(|index| (index, code.memory_index_scale().into())),
            // For an operand relative to rip, this is the whole address.
            offset: self.signed(code.memory_displacement64()),
        })
    }

    fn signed(&self, value: u64) -> i64 {
        if self.word == 4 { (value as i32).into() } else { value as i64 }
    }

    fn stack_pointer(&self) -> Register {
        self.number(Named::RSP).expect("rsp is a general register")
    }

    fn number(&self, register: Named) -> Option<Register> {
        const X86_64_NUMBERS: [Register; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
        let encoded = register.is_gpr().then(|| register.full_register().number())?;
        Some(if self.word == 8 && encoded < 8 { X86_64_NUMBERS[encoded] } else { encoded })
    }
}
