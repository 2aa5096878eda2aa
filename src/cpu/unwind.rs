//! Walking a stack , frame by frame.

use std::ops::Range;

use super::Convention;
use crate::debuggee::{Cpu, Registers};
use crate::image::AddressSpace;
use crate::image::Restored;

const MAX_FRAMES: usize = 512;
/// `mov x8, #139; svc #0`, which returns from a signal handler on AArch64.
const AARCH64_SIGRETURN: u64 = 0xd400_0001_d280_1168;
/// Where the interrupted registers are in that handler's frame.
const AARCH64_SAVED_REGISTERS: u64 = 128 + 176 + 8;

#[derive(Clone)]
pub struct Frame {
    pub registers: Registers,
    /// It stopped at `pc`, with every register known. Otherwise `pc` follows a call.
    pub is_interrupted: bool,
}

impl Frame {
    /// An address within the instruction that is running.
    pub fn inside(&self) -> u64 {
        self.registers.pc.wrapping_sub(u64::from(!self.is_interrupted))
    }
}

/// Innermost first, for as far as they can be followed.
pub fn frames(space: &AddressSpace, registers: &Registers) -> Vec<Frame> {
    let first = Frame { registers: registers.clone(), is_interrupted: true };
    let next =
        |frame: &Frame| caller(space, frame).filter(|it| it.registers.pc != 0 || it.is_interrupted);
    std::iter::successors(Some(first), next).take(MAX_FRAMES).collect()
}

/// The function around an address. Stripping leaves this information in place.
pub fn function_range(space: &AddressSpace, address: u64) -> Option<Range<u64>> {
    let module = space.module_at(address)?;
    module
        .described_function(address)
        .or_else(|| module.symbols_containing(address).first().map(|it| it.address..it.end()))
}

fn caller(space: &AddressSpace, frame: &Frame) -> Option<Frame> {
    let (arch, own) = (space.arch(), &frame.registers);
    let convention = Convention::of(arch.cpu)?;
    let stack = own.general[convention.stack_pointer]?;
    if arch.cpu == Cpu::Aarch64 && space.word(own.pc) == Ok(AARCH64_SIGRETURN) {
        let saved = space.read_up_to(stack.wrapping_add(AARCH64_SAVED_REGISTERS), 33 * 8);
        return Some(Frame {
            registers: Registers::from_kernel(arch, &saved),
            is_interrupted: true,
        });
    }
    // After a jump to nowhere, and in a PLT stub that has no description, everything is as the
    // call left it.
    let is_stub = || {
        space.module_at(own.pc).is_some_and(|it| {
            it.is_in_plt(own.pc) == Some(true) && it.described_function(own.pc).is_none()
        })
    };
    if frame.is_interrupted && (!space.is_code(own.pc) || is_stub()) {
        let mut registers = own.clone();
        registers.pc = arch.untagged(
            convention.link.map_or_else(|| space.word(stack).ok(), |link| own.general[link])?,
        );
        registers.general[convention.stack_pointer] =
            Some(stack.wrapping_add(if convention.link.is_some() { 0 } else { arch.word }));
        return Some(Frame { registers, is_interrupted: false });
    }
    let module = space.module_at(frame.inside())?;
    let step = module.unwind_step(frame.inside(), own, &|address| space.word(address).ok())?;
    let value_of = |restored: Restored| match restored {
        Restored::Value(value) => Some(value),
        Restored::Untouched(number)
            if convention.preserved.contains(&number)
                || (convention.link == Some(number) && frame.is_interrupted) =>
        {
            own.general[number]
        }
        Restored::Untouched(_) | Restored::Lost => None,
    };
    let count = Registers::names(arch.cpu).len();
    let mut registers = Registers {
        pc: arch.untagged(value_of(step.return_address)?),
        general: std::array::from_fn(|number| {
            value_of(step.general[number]).filter(|_| number < count)
        }),
        thread_pointer: own.thread_pointer,
    };
    registers.general[convention.stack_pointer] = Some(step.stack_pointer);
    Some(Frame { registers, is_interrupted: step.is_signal_frame })
}
