//! One step up a stack from a function that has no unwind information, where that can be checked.

use std::ops::RangeInclusive;

use super::{Frame, function_range, signal};
use crate::cpu::Convention;
use crate::cpu::instruction::{Flow, Instruction, Step, Sum};
use crate::debuggee::Registers;
use crate::image::AddressSpace;

/// The lengths that a call can have: 4 on AArch64, and any of these on x86.
const CALL_LENGTHS: RangeInclusive<u64> = 2..=8;
/// A function that keeps a frame pointer sets it within this many instructions.
const MAX_PROLOGUE: usize = 16;
/// The largest frame that is searched for the return address of another.
const MAX_SEARCHED_FRAME: u64 = 4096;

/// A frame pointer points at the caller's, and the
/// return address follows that. Where the other registers were saved is not known.
pub(super) fn caller(
    space: &AddressSpace,
    convention: &Convention,
    frame: &Frame,
) -> Option<Frame> {
    let word = space.arch().word;
    let own = &frame.registers;
    let record = own.general[convention.frame_pointer]?;
    let is_below_stack = own.general[convention.stack_pointer].is_some_and(|stack| record < stack);
    if is_below_stack || !record.is_multiple_of(word) {
        return None;
    }
    let callers_record = space.word(record).ok()?;
    let pc = space.pointer(record.checked_add(word)?).ok()?;
    if !is_return_address(space, pc) || callers_record == record {
        return None;
    }
    // A function that keeps no frame pointer leaves that of some caller in the register.
    if !has_set_frame_pointer(space, convention, frame)
        && !is_nearest_return(space, convention, frame, record, pc)
    {
        return None;
    }

    let mut registers =
        Registers { pc, thread_pointer: own.thread_pointer, ..Registers::default() };
    registers.general[convention.frame_pointer] = Some(callers_record);
    // Only a return address that the call has pushed marks the end of the frame.
    if convention.link.is_none() {
        registers.general[convention.stack_pointer] = record.checked_add(2 * word);
    }
    Some(Frame { registers, is_interrupted: false })
}

/// Whether it follows a call, or is where the kernel makes a signal handler return to.
fn is_return_address(space: &AddressSpace, address: u64) -> bool {
    let is_call_of_length = |length| {
        Instruction::at(space, address.wrapping_sub(length))
            .is_ok_and(|instruction| instruction.is_call() && instruction.next == address)
    };
    (space.is_code(address.wrapping_sub(1)) && CALL_LENGTHS.into_iter().any(is_call_of_length))
        || (space.is_code(address) && signal::is_handlers_return(space, address))
}

/// Whether a function that has a symbol is past a prologue that sets the frame pointer.
fn has_set_frame_pointer(space: &AddressSpace, convention: &Convention, frame: &Frame) -> bool {
    let pc = frame.registers.pc;
    let Some(function) = function_range(space, frame.inside()) else { return false };
    // An epilogue has restored the caller's by the time that it leaves.
    let is_leaving =
        |instruction: Instruction| instruction.flow != Flow::Next && !instruction.is_call();
    if frame.is_interrupted && Instruction::at(space, pc).is_ok_and(is_leaving) {
        return false;
    }

    let is_frame_pointer = |value: &Sum| *value == Sum::of(convention.frame_pointer, 0);
    let mut has_just_saved = false;
    let mut address = function.start;
    for _ in 0..MAX_PROLOGUE {
        let Ok(instruction) = Instruction::at(space, address) else { return false };
        // After a branch, the function may be on a path that needs no frame.
        if address >= pc || instruction.flow != Flow::Next {
            return false;
        }
        for step in &instruction.steps {
            match step {
                // On x86, any other value from the stack pointer is the address of a local.
                Step::Set(to, from) if *to == convention.frame_pointer => {
                    return from.base == Some(convention.stack_pointer)
                        && (convention.link.is_some() || (has_just_saved && from.offset == 0));
                }
                Step::Store { value, .. } => {
                    has_just_saved = value.as_ref().is_some_and(is_frame_pointer);
                }
                _ => {}
            }
        }
        address = instruction.next;
    }
    false
}

/// Whether no frame can lie between this one and `record`, which returns to `caller`. Such a frame
/// would have left a return address of its own.
fn is_nearest_return(
    space: &AddressSpace,
    convention: &Convention,
    frame: &Frame,
    record: u64,
    caller: u64,
) -> bool {
    let arch = space.arch();
    let own = &frame.registers;
    let Some(stack) = own.general[convention.stack_pointer] else { return false };
    if let Some(link) = convention.link
        && frame.is_interrupted
        && own.general[link].map(|address| arch.untagged(address)) != Some(caller)
    {
        return false;
    }
    // Code that cannot be read may have a call anywhere.
    let may_be_return = |address: u64| {
        is_return_address(space, address)
            || (space.is_code(address) && space.word(address).is_err())
    };
    let mut places = (stack..record).step_by(arch.word as usize);
    record - stack <= MAX_SEARCHED_FRAME
        && places.all(|place| space.pointer(place).is_ok_and(|word| !may_be_return(word)))
}
