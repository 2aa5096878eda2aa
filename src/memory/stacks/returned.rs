//! Proving that the part of a stack below its frames is unused.
//!
//! The stack pointer alone does not prove it. A program can run a fibre or a signal handler on an
//! array in one of its own frames, and the frames below that array are then only suspended. So the
//! chain of callers must be followed all the way to the start of the stack.

use std::ops::Range;

use tracing::debug;

use super::find::has_overflowed;
use crate::cpu::{self, Frame};
use crate::debuggee::headers::PAGE;
use crate::debuggee::{AT_ENTRY, Cpu, Registers};
use crate::image::AddressSpace;

/// A function that calls nothing may use this much below the stack pointer (x86-64 psABI 3.2.2).
const RED_ZONE: u64 = 128;

/// How far above the outermost frame a return address is sought. The first thread has its
/// arguments' and environment's pointers there, and others a reserve for thread-local data.
const MAX_ABOVE_FRAMES: u64 = 1 << 20;
/// Every key of the auxiliary vector is below this.
const AUXILIARY_KEYS: u64 = 64;

/// The lowest address in `stack` that the thread's frames may use, if that can be proved.
pub fn lowest_in_use(
    space: &AddressSpace,
    registers: &Registers,
    stack: &Range<u64>,
) -> Option<u64> {
    let frames = cpu::frames(space, registers);
    if !is_first_frame(space, frames.last()?, stack) {
        debug!(
            "the frames from {:#x} do not lead to the start of the stack {stack:x?}",
            registers.pc
        );
        return None;
    }

    // A signal handler's frames may be elsewhere. Those of a stack that has overflowed are below it.
    let floors = frames.iter().filter_map(|frame| floor_of(space, frame));
    floors.filter(|floor| stack.contains(floor) || has_overflowed(space, *floor, stack)).min()
}

/// Whether a frame is the one with which the stack began.
fn is_first_frame(space: &AddressSpace, frame: &Frame, stack: &Range<u64>) -> bool {
    let Some(stack_pointer) = frame.registers.stack_pointer(space.arch().cpu) else { return false };
    // A stack may end a little below its first frames, which cannot be told from thread-local data.
    if !(stack.start..stack.end.saturating_add(PAGE)).contains(&stack_pointer) {
        return false;
    }
    let function = cpu::function_range(space, frame.inside());
    let is_entry_point =
        function.is_some_and(|function| Some(function.start) == space.debuggee().auxv(AT_ENTRY));
    is_entry_point || !has_callers_above(space, stack_pointer, stack.end)
}

/// The lowest address that a frame uses.
fn floor_of(space: &AddressSpace, frame: &Frame) -> Option<u64> {
    let cpu = space.arch().cpu;
    let stack_pointer = frame.registers.stack_pointer(cpu)?;
    let may_use_red_zone = cpu == Cpu::X86_64
        && frame.is_interrupted
        && !cpu::is_known_to_call(space, frame.registers.pc);
    Some(if may_use_red_zone { stack_pointer.saturating_sub(RED_ZONE) } else { stack_pointer })
}

/// Whether more frames may lie between the last one that was followed and the end of the stack.
fn has_callers_above(space: &AddressSpace, outermost: u64, end: u64) -> bool {
    let arch = space.arch();

    let mut previous = 0;
    for piece_start in (outermost..end).step_by(PAGE as usize) {
        let piece = piece_start..end.min(piece_start.saturating_add(PAGE));
        let bytes = space.bytes(piece.clone());
        if piece_start - outermost > MAX_ABOVE_FRAMES
            || (bytes.len() as u64) < piece.end - piece.start
        {
            return true;
        }
        for word in arch.words(&bytes) {
            // The first thread's frames end below its arguments, and the auxiliary vector follows.
            if is_auxiliary_entry(space, previous, word) {
                return false;
            }
            if space.is_code(word) {
                return true;
            }
            previous = word;
        }
    }
    false
}

/// Whether two words are a key of the auxiliary vector and the address that it has there.
fn is_auxiliary_entry(space: &AddressSpace, key: u64, value: u64) -> bool {
    key < AUXILIARY_KEYS && value >= PAGE && space.debuggee().auxv(key) == Some(value)
}
