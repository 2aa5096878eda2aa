//! Walking a stack, frame by frame.

use std::ops::Range;

use tracing::debug;

use super::convention::Convention;
use crate::debuggee::{Cpu, Fault, Registers};
use crate::image::{AddressSpace, Restored};

/// A stack that has overflowed, or that loops, is cut here.
const MAX_FRAMES: usize = 512;

/// `mov x8, #139`, the number of `rt_sigreturn`.
const AARCH64_MOV_X8_SIGRETURN: u64 = 0xd280_1168;
/// `svc #0`
const AARCH64_SVC: u64 = 0xd400_0001;
/// The two instructions to which a signal handler returns, read as one word.
const AARCH64_SIGRETURN: u64 = (AARCH64_SVC << 32) | AARCH64_MOV_X8_SIGRETURN;

// Linux's `struct rt_sigframe` on AArch64 is a `siginfo_t` and then a `ucontext_t`. In that,
// `uc_mcontext` has the address that faulted, and then x0 to x30, sp and pc.
const SIGINFO_SIZE: u64 = 128;
const AARCH64_MCONTEXT_OFFSET: u64 = 176;
const AARCH64_FAULT_ADDRESS_SIZE: u64 = 8;
const AARCH64_SAVED_REGISTERS_OFFSET: u64 =
    SIGINFO_SIZE + AARCH64_MCONTEXT_OFFSET + AARCH64_FAULT_ADDRESS_SIZE;
const AARCH64_SAVED_REGISTERS_SIZE: usize = size_of::<[u64; 33]>();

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

/// Why a walk up a stack ended.
#[derive(Debug, PartialEq, Eq)]
enum End {
    /// The return address is null, which marks the outermost frame.
    Outermost,
    /// The return address is lost, or is undefined, as it is in a thread's first function.
    NoReturnAddress,
    UnreadableStack(Fault),
    UnknownStackPointer,
    /// The code is in no module: it was generated, or the stack is damaged.
    NoModule,
    /// The module's file is not at hand, or has no rule for this address that can be followed.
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
    let module = space.module_at(address)?;
    module.described_function(address).or_else(|| {
        module.symbols_containing(address).first().map(|symbol| symbol.address..symbol.end())
    })
}

fn caller(space: &AddressSpace, frame: &Frame) -> Result<Frame, End> {
    let cpu = space.arch().cpu;
    let convention = Convention::of(cpu).ok_or(End::UnsupportedCpu)?;
    let own = &frame.registers;
    let stack = own.general[convention.stack_pointer].ok_or(End::UnknownStackPointer)?;

    if cpu == Cpu::Aarch64 && space.word(own.pc) == Ok(AARCH64_SIGRETURN) {
        Ok(interrupted_by_aarch64_signal(space, stack))
    } else if frame.is_interrupted && has_no_frame(space, own.pc) {
        caller_as_left(space, convention, own, stack)
    } else {
        caller_by_unwind_info(space, convention, frame)
    }
}

/// The frame that a signal interrupted. `stack` is where the kernel saved it.
fn interrupted_by_aarch64_signal(space: &AddressSpace, stack: u64) -> Frame {
    let address = stack.wrapping_add(AARCH64_SAVED_REGISTERS_OFFSET);
    let saved = space.read_up_to(address, AARCH64_SAVED_REGISTERS_SIZE);
    Frame { registers: Registers::from_kernel(space.arch(), &saved), is_interrupted: true }
}

/// After a jump to nowhere, and in a PLT stub that has no unwind information, everything is as
/// the call left it.
fn has_no_frame(space: &AddressSpace, pc: u64) -> bool {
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
    convention: &Convention,
    frame: &Frame,
) -> Result<Frame, End> {
    let arch = space.arch();
    let module = space.module_at(frame.inside()).ok_or(End::NoModule)?;
    // A register that was saved in a word that cannot be read comes back as lost.
    let read_word = |address| space.word(address).ok();
    let step = module
        .unwind_step(frame.inside(), &frame.registers, &read_word)
        .ok_or(End::NoUnwindInfo)?;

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
