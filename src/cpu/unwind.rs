//! Walking a stack, frame by frame.

mod frame_pointer;
mod signal;

use std::ops::Range;

use tracing::debug;

use super::convention::Convention;
use crate::debuggee::{AT_SYSINFO, Cpu, Fault, Registers};
use crate::image::{AddressSpace, Module, Restored};

/// A stack that has overflowed, or that loops, is cut here.
const MAX_FRAMES: usize = 512;

/// The length of `int 0x80`.
const I386_INT_LENGTH: u64 = 2;

#[derive(Clone)]
pub struct Frame {
    pub registers: Registers,
    /// It stopped at `pc`, with every register known. Otherwise `pc` follows a call.
    pub is_interrupted: bool,
}

impl Frame {
    /// An address within the instruction that is running.
    pub fn inside(&self) -> u64 {
        if self.is_interrupted { self.registers.pc } else { self.registers.pc.wrapping_sub(1) }
    }
}

/// The frame that has an address of its stack in it, and its end: its caller's stack pointer.
pub fn frame_around<'a>(
    space: &AddressSpace,
    frames: &'a [Frame],
    address: u64,
) -> Option<(&'a Frame, u64)> {
    frames.array_windows().find_map(|[frame, caller]| {
        let end = caller.registers.stack_pointer(space.arch().cpu)?;
        (address < end).then_some((frame, end))
    })
}

/// Why a walk up a stack ended.
#[derive(Debug, PartialEq, Eq)]
enum End {
    /// The return address is null, which marks the outermost frame.
    Outermost,
    /// The return address is lost, or is undefined, as it is in a thread's first function.
    NoReturnAddress,
    UnreadableStack(Fault),
    /// The function's rules for this address cannot be followed.
    UnusableUnwindInfo,
    /// No rules for the code are at hand, and it is not shown to keep a frame pointer.
    NoUnwindInfo,
    UnsupportedCpu,
    TooDeep,
}

/// Innermost first, for as far as they can be followed.
pub fn frames(space: &AddressSpace, registers: &Registers) -> Vec<Frame> {
    let mut frames = Vec::new();
    let mut frame = Frame { registers: registers.clone(), is_interrupted: true };
    let reason = loop {
        let next = caller(space, &frame);
        frames.push(frame);
        frame = match next {
            Err(reason) => break reason,
            Ok(next) if next.registers.pc == 0 && !next.is_interrupted => break End::Outermost,
            Ok(_) if frames.len() == MAX_FRAMES => break End::TooDeep,
            Ok(next) => next,
        };
    };
    debug!(?reason, "the stack from {:#x} ends after {} frames", registers.pc, frames.len());
    frames
}

/// The function around an address. Stripping leaves this information in place.
pub fn function_range(space: &AddressSpace, address: u64) -> Option<Range<u64>> {
    let module = space.code_module_at(address)?;
    module.described_function(address).or_else(|| {
        module.symbols_containing(address).first().map(|symbol| symbol.address..symbol.end())
    })
}

fn caller(space: &AddressSpace, frame: &Frame) -> Result<Frame, End> {
    let cpu = space.arch().cpu;
    let convention = Convention::of(cpu).ok_or(End::UnsupportedCpu)?;
    let own = &frame.registers;

    if let Some(stack) = own.general[convention.stack_pointer] {
        if let Some(interrupted) = signal::interrupted(space, own, stack) {
            return Ok(interrupted);
        }
        if frame.is_interrupted && has_no_frame(space, own.pc) {
            return caller_as_left(space, convention, own, stack);
        }
    }
    match space.code_module_at(frame.inside()) {
        Some(module) if module.described_function(frame.inside()).is_some() => {
            caller_by_unwind_info(space, module, convention, frame)
        }
        _ => frame_pointer::caller(space, convention, frame).ok_or(End::NoUnwindInfo),
    }
}

/// After a jump to nowhere, and in a PLT stub that has no unwind information, everything is as
/// the call left it.
fn has_no_frame(space: &AddressSpace, pc: u64) -> bool {
    if space.is_in_vdso(pc) && space.arch().cpu == Cpu::X86 && space.word(pc).is_err() {
        // The vDSO of qemu-user, which is not in its cores. A system call there pushes nothing.
        return space.debuggee().auxv(AT_SYSINFO).map(|entry| entry.wrapping_add(I386_INT_LENGTH))
            == Some(pc);
    }
    if !space.is_code(pc) {
        return true;
    }
    space.module_at(pc).is_some_and(|module| {
        module.is_in_plt(pc) == Some(true) && module.described_function(pc).is_none()
    })
}

/// Undoes a call after which nothing has run.
fn caller_as_left(
    space: &AddressSpace,
    convention: &Convention,
    own: &Registers,
    stack: u64,
) -> Result<Frame, End> {
    let arch = space.arch();
    let mut registers = own.clone();
    let return_address = match convention.link {
        Some(link) => own.general[link].ok_or(End::NoReturnAddress)?,
        None => {
            registers.general[convention.stack_pointer] = Some(stack.wrapping_add(arch.word));
            space.word(stack).map_err(End::UnreadableStack)?
        }
    };
    registers.pc = arch.untagged(return_address);
    Ok(Frame { registers, is_interrupted: false })
}

fn caller_by_unwind_info(
    space: &AddressSpace,
    module: &Module,
    convention: &Convention,
    frame: &Frame,
) -> Result<Frame, End> {
    let arch = space.arch();
    // A register that was saved in a word that cannot be read comes back as lost.
    let read_word = |address| space.word(address).ok();
    let step = module
        .unwind_step(frame.inside(), &frame.registers, &read_word)
        .ok_or(End::UnusableUnwindInfo)?;

    let return_address =
        value_in_caller(convention, frame, step.return_address).ok_or(End::NoReturnAddress)?;
    let mut registers = Registers {
        pc: arch.untagged(return_address),
        thread_pointer: frame.registers.thread_pointer,
        ..Registers::default()
    };
    for register in 0..Registers::names(arch.cpu).len() {
        registers.general[register] = value_in_caller(convention, frame, step.general[register]);
    }
    registers.general[convention.stack_pointer] = Some(step.stack_pointer);
    Ok(Frame { registers, is_interrupted: step.is_signal_frame })
}

fn value_in_caller(convention: &Convention, frame: &Frame, restored: Restored) -> Option<u64> {
    match restored {
        Restored::Value(value) => Some(value),
        Restored::Lost => None,
        Restored::Untouched(register) => {
            // The link register holds the return address until the function makes a call itself.
            let is_intact = convention.preserved.contains(&register)
                || (convention.link == Some(register) && frame.is_interrupted);
            if is_intact { frame.registers.general[register] } else { None }
        }
    }
}
