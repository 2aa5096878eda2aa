//! Finding every stack, and its thread.
//!
//! The first thread's stack is the mapping in which the kernel left the program's arguments. The
//! C library's descriptors give the others. Neither depends on a stack pointer, which is elsewhere
//! after an overflow, in a signal handler that has its own stack, and on a fibre.

use std::ops::Range;
use std::sync::OnceLock;

use tracing::debug;

use super::descriptors::{self, Descriptor};
use super::{Record, State, borrowed};
use crate::debuggee::Thread;
use crate::debuggee::headers::PAGE;
use crate::heap::Heap;
use crate::image::AddressSpace;
use crate::memory::{thread_locals, threads};

/// The key in the auxiliary vector of the random bytes that the kernel puts on the first stack.
pub const AT_RANDOM: u64 = 25;
/// How far below its stack a thread is sought that has overflowed it. The kernel keeps this much
/// free below the first stack (`stack_guard_gap`).
const MAX_OVERFLOW: u64 = 1 << 20;

pub fn find(space: &AddressSpace, heap: &Heap) -> Vec<Record> {
    let threads = threads(space);
    let descriptors = descriptors::find(space);
    let thread_local_size = thread_locals::size(space);

    let mut stacks = Vec::new();
    let mut unplaced: Vec<_> = threads.iter().collect();
    for descriptor in &descriptors {
        let Some(block) = &descriptor.block else { continue };
        let thread = take_owner(space, &mut unplaced, descriptor, block);
        stacks.push(stack_in_block(descriptor, block, thread, thread_local_size));
    }
    stacks.extend(first_stack(space, &unplaced, &descriptors));

    for thread in &threads {
        let Some(stack_pointer) = thread.registers.stack_pointer(space.arch().cpu) else {
            continue;
        };
        let is_placed = |stack: &Record| {
            stack.range.contains(&stack_pointer)
                || (stack.thread == Some(thread.id)
                    && has_overflowed(space, stack_pointer, &stack.range))
        };
        if !stacks.iter().any(is_placed)
            && let Some(range) = borrowed::around(space, heap, &thread.registers)
        {
            stacks.push(Record {
                thread: Some(thread.id),
                range,
                state: State::Borrowed { stack_pointer },
            });
        }
    }

    for stack in &stacks {
        debug!(
            thread = stack.thread,
            has_ended = matches!(stack.state, State::Ended),
            "a stack is at {:x?}",
            stack.range
        );
    }
    stacks
}

impl Record {
    fn of_thread(thread: &Thread, range: Range<u64>) -> Self {
        let registers = Box::new(thread.registers.clone());
        let state = State::Running { registers, lowest_in_use: OnceLock::new() };
        Self { thread: Some(thread.id), range, state }
    }
}

/// Whether a stack pointer has run off the low end of a stack, into its guard or into nothing.
pub fn has_overflowed(space: &AddressSpace, stack_pointer: u64, stack: &Range<u64>) -> bool {
    let is_just_below =
        (stack.start.saturating_sub(MAX_OVERFLOW)..stack.start).contains(&stack_pointer);
    // A guard that is no mapping of its own can be told only by being next to the stack.
    let is_in_first_guard_page = is_just_below && stack.start - stack_pointer <= PAGE;
    is_in_first_guard_page
        || (is_just_below
            && space.mapping_at(stack_pointer).is_none_or(|mapping| !mapping.writable))
}

/// Takes the thread that a descriptor belongs to out of the list. Its registers tell better than
/// its id, which is another inside a container.
fn take_owner<'a>(
    space: &AddressSpace,
    threads: &mut Vec<&'a Thread>,
    descriptor: &Descriptor,
    block: &Range<u64>,
) -> Option<&'a Thread> {
    let is_in_block = |register: Option<u64>| register.is_some_and(|value| block.contains(&value));
    let by_registers = threads.iter().position(|thread| {
        is_in_block(thread.registers.thread_pointer)
            || is_in_block(thread.registers.stack_pointer(space.arch().cpu))
    });
    let by_id = || threads.iter().position(|thread| Some(thread.id) == descriptor.thread);
    Some(threads.remove(by_registers.or_else(by_id)?))
}

fn stack_in_block(
    descriptor: &Descriptor,
    block: &Range<u64>,
    thread: Option<&Thread>,
    thread_local_size: u64,
) -> Record {
    // Thread-local data lies below the thread pointer on x86 and s390x, and above the record on Arm.
    let end = match descriptor.thread_pointer {
        Some(pointer) => pointer.saturating_sub(thread_local_size).max(block.start),
        None => descriptor.links,
    };
    match (thread, descriptor.thread) {
        (Some(thread), _) => Record::of_thread(thread, block.start..end),
        (None, Some(id)) => {
            Record { thread: Some(id), range: block.start..end, state: State::Opaque }
        }
        (None, None) => Record { thread: None, range: block.clone(), state: State::Ended },
    }
}

/// The stack that the kernel made. `threads` are those that have none of the C library's.
fn first_stack(
    space: &AddressSpace,
    threads: &[&Thread],
    descriptors: &[Descriptor],
) -> Option<Record> {
    let range = space.mapping_at(space.debuggee().auxv(AT_RANDOM)?)?.range.clone();
    let is_on_it = |thread: &&&Thread| {
        let stack_pointer = thread.registers.stack_pointer(space.arch().cpu);
        stack_pointer.is_some_and(|pointer| {
            range.contains(&pointer) || has_overflowed(space, pointer, &range)
        })
    };
    let first_id = descriptors
        .iter()
        .find(|descriptor| descriptor.block.is_none())
        .and_then(|descriptor| descriptor.thread);
    let has_first_id = |thread: &&&Thread| Some(thread.id) == first_id;

    let owner = match threads {
        [only] if !descriptors.is_empty() => Some(only),
        _ => threads.iter().find(is_on_it).or_else(|| threads.iter().find(has_first_id)),
    };
    Some(match owner {
        Some(thread) => Record::of_thread(thread, range),
        None => Record { thread: first_id, range, state: State::Opaque },
    })
}
