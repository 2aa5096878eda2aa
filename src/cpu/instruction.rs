//! The small form to which every instruction set is lowered. It keeps what moves pointers about,
//! and forgets the rest.

use super::registers::Register;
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
    /// Half a register, widened. Its value is not followed.
    Extended,
}

impl Sum {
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
        let read = |limit| {
            let bytes = space.read_up_to(address, limit);
            if bytes.is_empty() { Err(GaveUp::Unreadable) } else { Ok(bytes) }
        };
        let arch = space.arch();
        let lowered = match arch.cpu {
            Cpu::X86 | Cpu::X86_64 => x86::lower(&read(x86::MAX_LENGTH)?, address, arch.word),
            Cpu::Aarch64 => aarch64::lower(&read(aarch64::LENGTH)?, address),
            _ => return Err(GaveUp::UnsupportedCpu),
        };
        lowered.ok_or(GaveUp::Undecodable)
    }

    pub fn is_call(&self) -> bool {
        matches!(self.flow, Flow::Call(_))
    }

    /// Whether it always jumps.
    pub fn is_jump(&self) -> bool {
        matches!(self.flow, Flow::Jump(_))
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
