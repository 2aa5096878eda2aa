//! The small form to which every instruction set is lowered. It keeps what moves pointers about,
//! and forgets the rest.

use super::convention::Convention;
use super::registers::i386::ESP;
use super::registers::{Register, SCRATCH};
use super::{GaveUp, aarch64, x86};
use crate::debuggee::Cpu;
use crate::image::AddressSpace;

/// `base + index + offset`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sum {
    pub base: Option<Register>,
    pub index: Option<Index>,
    pub offset: i64,
}

/// The second register of a [`Sum`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// `register * scale`
    Scaled { register: Register, scale: i64 },
    /// Half a register, widened, or one that is shifted right. Its value is not followed.
    Extended,
}

impl Sum {
    /// The registers that it reads.
    pub fn registers(self) -> impl Iterator<Item = Register> {
        let index = match self.index {
            Some(Index::Scaled { register, .. }) => Some(register),
            Some(Index::Extended) | None => None,
        };
        self.base.into_iter().chain(index)
    }

    pub fn constant(offset: i64) -> Self {
        Self { base: None, index: None, offset }
    }

    pub fn address(address: u64) -> Self {
        Self::constant(address as i64)
    }

    pub fn of(base: Register, offset: i64) -> Self {
        Self { base: Some(base), index: None, offset }
    }

    /// `left + right * sign`, for an addition or subtraction whose left operand is a register, and
    /// whose right one is a register or a constant.
    pub fn of_operands(left: Self, right: Self, sign: i64) -> Self {
        Self {
            base: left.base,
            index: right.base.map(|register| Index::Scaled { register, scale: sign }),
            offset: right.offset.wrapping_mul(sign),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Set(Register, Sum),
    /// Replaces the 16 bits at `shift`.
    Insert {
        to: Register,
        bits: u16,
        shift: u8,
    },
    /// A load of less than a word extends the sign.
    Load {
        to: Register,
        from: Sum,
        size: u64,
    },
    /// `value` is `None` for anything but a whole word that is followed.
    Store {
        to: Sum,
        value: Option<Sum>,
        size: u64,
    },
    /// A conditional move: the register gets one of the two.
    Choose {
        to: Register,
        options: [Sum; 2],
    },
    /// Something is compared with this constant.
    Compare(i64),
    /// The register gets a value that is not followed.
    Forget(Register),
    /// The instruction does more than its other steps say.
    Other,
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// To this address, or to the next instruction.
    Branch(u64),
    Jump(Sum),
    Call(Sum),
    Return,
    Trap,
}

/// One of an instruction's reads or writes of memory, of any size.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// In the registers as they are before the instruction.
    pub place: Sum,
    pub size: u64,
    pub is_write: bool,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    /// The address just past it.
    pub next: u64,
    pub steps: Vec<Step>,
    /// Takes effect after the steps.
    pub flow: Flow,
}

impl Instruction {
    pub(super) fn at(space: &AddressSpace, address: u64) -> Result<Self, GaveUp> {
        let instruction = Self::as_encoded(space, address)?;
        if let Some(step) = own_address_call(space, &instruction) {
            return Ok(Self { steps: vec![step], flow: Flow::Next, ..instruction });
        }
        Ok(match (instruction.flow, retpoline_target(space, &instruction)) {
            (Flow::Call(_), Some(target)) => Self { flow: Flow::Call(target), ..instruction },
            (Flow::Jump(_), Some(target)) => Self { flow: Flow::Jump(target), ..instruction },
            _ => instruction,
        })
    }

    fn as_encoded(space: &AddressSpace, address: u64) -> Result<Self, GaveUp> {
        let arch = space.arch();
        let bytes = encoding_at(space, address)?;
        let lowered = match arch.cpu {
            Cpu::Aarch64 => aarch64::lower(&bytes, address),
            _ => x86::lower(&bytes, address, arch.word),
        };
        lowered.ok_or(GaveUp::Undecodable)
    }

    /// The memory that the instruction at an address touches, thread-local memory aside.
    pub(super) fn accesses_at(space: &AddressSpace, address: u64) -> Result<Vec<Access>, GaveUp> {
        let arch = space.arch();
        let bytes = encoding_at(space, address)?;
        let accesses = match arch.cpu {
            Cpu::Aarch64 => aarch64::accesses(&bytes, address),
            _ => x86::accesses(&bytes, address, arch.word),
        };
        accesses.ok_or(GaveUp::Undecodable)
    }

    pub fn is_call(&self) -> bool {
        matches!(self.flow, Flow::Call(_))
    }

    /// Whether it always jumps.
    pub fn is_jump(&self) -> bool {
        matches!(self.flow, Flow::Jump(_))
    }

    /// The addresses that it works out, to touch memory or to jump.
    pub(super) fn places(&self) -> impl Iterator<Item = Sum> {
        let in_steps = self.steps.iter().filter_map(|step| match *step {
            Step::Load { from: place, .. } | Step::Store { to: place, .. } => Some(place),
            // An AArch64 load or store forms its address in a step of its own.
            Step::Set(SCRATCH, place) => Some(place),
            _ => None,
        });
        in_steps.chain(match self.flow {
            Flow::Jump(target) | Flow::Call(target) => Some(target),
            _ => None,
        })
    }

    /// Whether it is there to stop the program.
    pub fn is_trap(&self) -> bool {
        self.flow == Flow::Trap
    }

    /// Where a direct jump, branch or call goes.
    pub fn destination(&self) -> Option<u64> {
        match self.flow {
            Flow::Branch(target) => Some(target),
            Flow::Jump(sum) | Flow::Call(sum) if sum.base.is_none() => Some(sum.offset as u64),
            _ => None,
        }
    }
}

/// Enough bytes for the instruction at an address.
fn encoding_at(space: &AddressSpace, address: u64) -> Result<Vec<u8>, GaveUp> {
    let limit = match space.arch().cpu {
        Cpu::X86 | Cpu::X86_64 => x86::MAX_LENGTH,
        Cpu::Aarch64 => aarch64::LENGTH,
        _ => return Err(GaveUp::UnsupportedCpu),
    };
    let bytes = space.read_up_to(address, limit);
    if bytes.is_empty() { Err(GaveUp::Unreadable) } else { Ok(bytes) }
}

/// The effect of a call to i386's `__x86.get_pc_thunk`, which is `mov reg, [esp]; ret`.
/// `None` for any other instruction, and for a callee that cannot be read.
fn own_address_call(space: &AddressSpace, call: &Instruction) -> Option<Step> {
    if space.arch().cpu != Cpu::X86 || !call.is_call() {
        return None;
    }
    let first = Instruction::as_encoded(space, call.destination()?).ok()?;
    let [Step::Load { from, .. }, Step::Set(to, sum)] = first.steps[..] else {
        return None;
    };
    let reads_return_address = from.base == Some(ESP) && from.offset == 0;
    if !reads_return_address
        || Instruction::as_encoded(space, first.next).ok()?.flow != Flow::Return
    {
        return None;
    }
    let return_address = (call.next as i32).into();
    Some(Step::Set(to, Sum { base: None, offset: return_address, ..sum }))
}

/// The register that a call or jump really goes through, if it goes to a retpoline. That is
/// `call past; (a loop); past: mov [rsp], reg; ret`.
fn retpoline_target(space: &AddressSpace, transfer: &Instruction) -> Option<Sum> {
    const CALL_OPCODE: u64 = 0xe8;
    let thunk = transfer.destination().filter(|_| space.arch().cpu != Cpu::Aarch64)?;
    if space.unsigned(thunk, 1) != Ok(CALL_OPCODE) {
        return None;
    }
    let past = Instruction::as_encoded(space, thunk).ok()?.destination()?;
    let store = Instruction::as_encoded(space, past).ok()?;
    let [Step::Store { to, value: Some(target), .. }] = store.steps[..] else { return None };
    let stack_pointer = Convention::of(space.arch().cpu)?.stack_pointer;
    let returns = Instruction::as_encoded(space, store.next).ok()?.flow == Flow::Return;
    (to == Sum::of(stack_pointer, 0) && returns).then_some(target)
}
