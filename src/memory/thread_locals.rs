//! Where each thread's thread-local variables are, roughly.

use std::ops::Range;

use super::{stacks, threads};
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Cpu, Thread};
use crate::image::AddressSpace;

/// A program with more thread-local data than this is taken to have this much.
pub const MAX_SIZE: u64 = 1 << 20;
/// Room for the padding between the thread pointer and the first variable.
const PADDING: u64 = 64;
/// How deep a thread's stack usually is at most.
const USUAL_STACK_DEPTH: u64 = 64 << 10;
/// Keeps the reading of words from a stack pointer on their boundaries, on any target.
const WORD_ALIGNMENT: u64 = 8;

/// `DTV_SURPLUS`
const LEAST_TABLE_LENGTH: u64 = 14;

/// At least the size of one thread's thread-local data.
pub fn size(space: &AddressSpace) -> u64 {
    let sizes = space.modules().iter().map(|module| module.thread_local_size().min(MAX_SIZE));
    (sizes.sum::<u64>() + PADDING).min(MAX_SIZE).next_multiple_of(PADDING)
}

/// Memory that covers the thread-local data of all threads.
pub fn areas(space: &AddressSpace) -> Vec<Range<u64>> {
    let size = size(space);
    let mut areas = Vec::new();
    for thread in threads(space) {
        match thread.registers.thread_pointer {
            Some(pointer) if pointer != 0 => areas.extend(around(space, pointer, size)),
            _ => areas.extend(above_stack(space, &thread, size)),
        }
    }

    // lldb leaves some threads out of a minidump, but the C library's own lists have them all.
    for block in stacks::blocks_of_running_threads(space) {
        areas.push(block.end.saturating_sub(size + PAGE).max(block.start)..block.end);
    }
    areas
}

/// The thread whose static thread-local variables an address is among.
pub fn thread_with_local_at(space: &AddressSpace, address: u64) -> Option<u64> {
    let size = size(space);
    let is_above = matches!(space.arch().cpu, Cpu::Aarch64 | Cpu::Arm);
    let has_it = |thread: &Thread| {
        let pointer = thread.registers.thread_pointer.filter(|pointer| *pointer != 0);
        pointer.is_some_and(|pointer| {
            let [below, above] = around(space, pointer, size);
            if is_above { above } else { below }.contains(&address)
        })
    };
    threads(space).into_iter().find(has_it).map(|thread| thread.id)
}

/// The data is below the thread pointer on x86 and s390x, and above it on Arm.
pub fn around(space: &AddressSpace, thread_pointer: u64, size: u64) -> [Range<u64>; 2] {
    let mapping_below = space.mapping_at(thread_pointer - 1);
    let floor = mapping_below.map_or(0, |mapping| mapping.range.start);
    [
        thread_pointer.saturating_sub(size).max(floor)..thread_pointer,
        thread_pointer..thread_pointer.saturating_add(size),
    ]
}

/// For a dump with no thread pointers. Every thread but the first has its data and its control
/// block at the top of its stack. That is at the end of the mapping, unless the kernel has joined
/// another to it; then it is most likely not far above the stack pointer.
fn above_stack(space: &AddressSpace, thread: &Thread, size: u64) -> Vec<Range<u64>> {
    let Some(stack_pointer) = thread.registers.stack_pointer(space.arch().cpu) else {
        return Vec::new();
    };
    let Some(mapping) = space.mapping_at(stack_pointer) else {
        return Vec::new();
    };

    let start = stack_pointer - stack_pointer % WORD_ALIGNMENT;
    let near = start.saturating_add(size + USUAL_STACK_DEPTH);
    let end = mapping.range.end;
    vec![start..near.min(end), end.saturating_sub(size + PAGE).max(near)..end]
}

/// Whether a pointer is to a DTV, the loader's table of one thread's thread-local data. That is
/// kept with the stack of a thread that has ended, for the next one.
///
/// Its entries have two words. The pointer is to the second, and the first says how many follow it.
pub fn is_loaders_table(space: &AddressSpace, pointer: u64, block: &Range<u64>) -> bool {
    let entry = 2 * space.arch().word;
    let room = ((block.end - block.start) / entry).saturating_sub(2);
    let fits = |length: u64| length >= LEAST_TABLE_LENGTH && (room / 2..=room).contains(&length);
    pointer == block.start.wrapping_add(entry) && space.word(block.start).is_ok_and(fits)
}
