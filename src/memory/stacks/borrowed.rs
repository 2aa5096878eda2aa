//! A stack that the C library did not make: a fibre's, a signal handler's, or that of a thread
//! whose descriptor cannot be found.

use std::ops::Range;

use super::find::AT_RANDOM;
use crate::cpu;
use crate::debuggee::{Mapping, Registers};
use crate::heap::Heap;
use crate::image::AddressSpace;

/// A guard is one page by default, and the largest pages have this size.
const MAX_GUARD: u64 = 64 << 10;
/// How far a stack that shares its storage is taken to go on above the last frame that is known.
/// That covers the registers that the kernel saves for a signal handler.
const ABOVE_KNOWN_FRAMES: u64 = 16 << 10;
/// x86-64's red zone, which is the most that any target uses below the stack pointer.
const BELOW_STACK_POINTER: u64 = 128;

/// The stack that a thread is running on. Only its frames are sure to be part of it, since a pool
/// or a global can hold other things beside.
pub fn around(space: &AddressSpace, heap: &Heap, registers: &Registers) -> Option<Range<u64>> {
    let cpu = space.arch().cpu;
    let stack_pointer = registers.stack_pointer(cpu)?;
    let mapping = space.mapping_at(stack_pointer)?;

    let variable =
        space.symbols_containing(stack_pointer).first().map(|symbol| symbol.address..symbol.end());
    let storage =
        variable.or_else(|| heap.block_at(stack_pointer)).unwrap_or(mapping.range.clone());

    let frames = cpu::frames(space, registers);
    let pointers = frames.iter().filter_map(|frame| frame.registers.stack_pointer(cpu));
    let highest = pointers
        .take_while(|pointer| (stack_pointer..storage.end).contains(pointer))
        .max()
        .unwrap_or(stack_pointer);

    let is_whole_mapping = storage == mapping.range && starts_like_stack(space, mapping);
    let start = if is_whole_mapping {
        storage.start
    } else {
        stack_pointer.saturating_sub(BELOW_STACK_POINTER).max(storage.start)
    };
    Some(start..storage.end.min(highest.saturating_add(ABOVE_KNOWN_FRAMES)))
}

fn starts_like_stack(space: &AddressSpace, mapping: &Mapping) -> bool {
    match space.mapping_at(mapping.range.start.wrapping_sub(1)) {
        Some(below) => !below.readable && below.range.end - below.range.start <= MAX_GUARD,
        // A remote debugger gives no auxiliary vector, so the first stack is known only by the gap
        // that the kernel keeps below it.
        None => space.debuggee().auxv(AT_RANDOM).is_none(),
    }
}
