//! The small form to which every instruction set is lowered. It keeps what moves pointers about,
//! and forgets the rest.

use super::{aarch64, x86};
use crate::debuggee::{Cpu, Registers};
use crate::image::AddressSpace;

/// A DWARF register number, or [`SCRATCH`].
pub type Register = usize;
/// Carries a value from one step of an instruction to the next.
pub const SCRATCH: Register = 32;

/// `base + index * scale + offset`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub base: Option<Register>,
    pub index: Option<(Register, i64)>,
    pub offset: i64,
}

impl Sum {
    pub fn constant(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }

    pub fn of(base: Register, offset: i64) -> Self {
        Self { base: Some(base), index: None, offset }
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
    pub next: u64,
    pub steps: Vec<Step>,
    /// Takes effect after the steps.
    pub flow: Flow,
}

impl Instruction {
    pub fn at(space: &AddressSpace, address: u64) -> Option<Self> {
        let arch = space.arch();
        match arch.cpu {
            Cpu::X86 | Cpu::X86_64 => {
                x86::lower(&space.read_up_to(address, 15), address, arch.word)
            }
            Cpu::Aarch64 => aarch64::lower(&space.read_up_to(address, 4), address),
            _ => None,
        }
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

/// The roles that the calling convention gives to registers.
#[derive(Clone, Copy)]
pub struct Convention {
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    /// Empty where arguments go on the stack.
    pub arguments: &'static [Register],
    /// The first one holds a returned pointer.
    pub results: &'static [Register],
    pub preserved: &'static [Register],
    /// Holds the return address, where a call does not push it.
    pub link: Option<Register>,
    /// How many arguments may be `this`: two where the address for a returned class comes first.
    pub this_positions: usize,
}

impl Convention {
    pub fn of(cpu: Cpu) -> Option<Self> {
        let (frame_pointer, arguments, results, preserved): (_, &[_], &[_], &[_]) = match cpu {
            Cpu::X86_64 => (6, &[5, 4, 1, 2, 8, 9], &[0, 1], &[3, 6, 7, 12, 13, 14, 15]),
            Cpu::X86 => (5, &[], &[0, 2], &[3, 4, 5, 6, 7]),
            Cpu::Aarch64 => (
                29,
                &[0, 1, 2, 3, 4, 5, 6, 7],
                &[0, 1, 30],
                &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 31],
            ),
            _ => return None,
        };
        let link = (cpu == Cpu::Aarch64).then_some(30);
        Some(Self {
            stack_pointer: Registers::stack_pointer_number(cpu)?,
            frame_pointer,
            arguments,
            results,
            preserved,
            link,
            this_positions: if link.is_some() { 1 } else { 2 },
        })
    }
}
