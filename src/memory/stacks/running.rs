//! The stack of a running thread, from its registers.

use super::Stack;
use crate::debuggee::{Cpu, Thread};
use crate::heap::Heap;
use crate::image::AddressSpace;

/// Leaf functions may use this much below the stack pointer (x86-64 psABI 3.2.2).
const RED_ZONE: u64 = 128;
/// A stack that lies in a larger block, as a coroutine's may, is taken to be no deeper.
const MAX_SHARED_DEPTH: u64 = 64 << 10;

pub fn stack_of(
    space: &AddressSpace,
    heap: &Heap,
    thread: &Thread,
    thread_local_size: u64,
) -> Option<Stack> {
    let cpu = space.arch().cpu;
    let stack_pointer = thread.registers.stack_pointer(cpu)?;
    let mapping = &space.mapping_at(stack_pointer)?.range;
    let live_from = stack_pointer.saturating_sub(RED_ZONE);

    // A stack in a heap or in a global shares its mapping with other things.
    if heap.manages(stack_pointer) || space.module_at(stack_pointer).is_some() {
        let end = match heap.block_at(stack_pointer) {
            Some(block) => block.end,
            None => stack_pointer.saturating_add(MAX_SHARED_DEPTH),
        };
        return Some(Stack { thread: Some(thread.id), range: live_from..end, live_from });
    }

    // Thread-local data lies above the stack: after the thread pointer on Arm, and else before it.
    let mut end = mapping.end;
    if let Some(thread_pointer) = thread.registers.thread_pointer
        && (stack_pointer..end).contains(&thread_pointer)
    {
        end = match cpu {
            Cpu::Aarch64 | Cpu::Arm => thread_pointer,
            _ => thread_pointer.saturating_sub(thread_local_size).max(stack_pointer),
        };
    }

    // The kernel may have joined a heap to the stack's mapping.
    for region in heap.regions() {
        if region.start > stack_pointer {
            end = end.min(region.start);
        }
    }
    Some(Stack { thread: Some(thread.id), range: mapping.start..end, live_from })
}
