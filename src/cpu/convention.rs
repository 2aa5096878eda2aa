//! The roles that each processor's calling convention gives to its registers.

use super::registers::Register;
use crate::debuggee::{Arch, Cpu};

pub struct Convention {
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    /// In order. Empty where arguments go on the stack.
    pub arguments: &'static [Register],
    /// Holds a returned pointer.
    pub result: Register,
    /// Holds the second word of a result that has two.
    pub second_result: Register,
    /// A function hands these back to its caller as it found them.
    pub preserved: &'static [Register],
    /// Holds the return address, where a call does not push it.
    pub link: Option<Register>,
    /// How many arguments may be `this`: two where the address for a returned class comes first.
    pub this_positions: usize,
}

/// x86-64 psABI, "Function Calling Sequence".
const X86_64: Convention = {
    use super::registers::x86_64::*;
    Convention {
        stack_pointer: RSP,
        frame_pointer: RBP,
        arguments: &[RDI, RSI, RDX, RCX, R8, R9],
        result: RAX,
        second_result: RDX,
        preserved: &[RBX, RBP, RSP, R12, R13, R14, R15],
        link: None,
        this_positions: 2,
    }
};

/// i386 psABI, "Function Calling Sequence".
const I386: Convention = {
    use super::registers::i386::*;
    Convention {
        stack_pointer: ESP,
        frame_pointer: EBP,
        arguments: &[],
        result: EAX,
        second_result: EDX,
        preserved: &[EBX, ESP, EBP, ESI, EDI],
        link: None,
        this_positions: 2,
    }
};

/// AAPCS64, "General-purpose Registers".
const AARCH64: Convention = {
    use super::registers::aarch64::*;
    Convention {
        stack_pointer: SP,
        frame_pointer: FP,
        arguments: &[X0, X1, X2, X3, X4, X5, X6, X7],
        result: X0,
        second_result: X1,
        preserved: &[X19, X20, X21, X22, X23, X24, X25, X26, X27, X28, FP, SP],
        link: Some(LR),
        // The address for a returned class has a register of its own, x8.
        this_positions: 1,
    }
};

impl Convention {
    /// `None` for a processor whose code is not read.
    pub fn of(cpu: Cpu) -> Option<&'static Self> {
        match cpu {
            Cpu::X86_64 => Some(&X86_64),
            Cpu::X86 => Some(&I386),
            Cpu::Aarch64 => Some(&AARCH64),
            _ => None,
        }
    }

    /// The bytes that a call pushes.
    pub(super) fn pushed_by_call(&self, arch: Arch) -> u64 {
        if self.link.is_some() { 0 } else { arch.word }
    }

    /// The registers that hold something new after a call.
    pub(super) fn written_by_call(&self) -> impl Iterator<Item = Register> {
        [self.result, self.second_result].into_iter().chain(self.link)
    }
}
