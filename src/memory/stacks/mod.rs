//! Where each thread's stack is.

mod running;
mod spare;

use std::ops::Range;

use tracing::debug;

use super::{thread_locals, threads};
use crate::heap::Heap;
use crate::image::AddressSpace;

pub struct Stack {
    /// `None` if its thread has ended. glibc keeps such stacks for the next one.
    pub thread: Option<u64>,
    pub range: Range<u64>,
    /// Below this are only the remains of calls that have returned.
    pub live_from: u64,
}

impl Stack {
    /// Whether an address is among the remains of calls that have returned.
    pub fn is_unused_at(&self, address: u64) -> bool {
        (self.range.start..self.live_from).contains(&address)
    }
}

pub(super) fn find(space: &AddressSpace, heap: &Heap) -> Vec<Stack> {
    let thread_local_size = thread_locals::size(space);
    let mut stacks = Vec::new();
    for thread in threads(space) {
        match running::stack_of(space, heap, &thread, thread_local_size) {
            Some(stack) => {
                debug!("thread {} has the stack {:x?}", thread.id, stack.range);
                stacks.push(stack);
            }
            None => debug!("thread {} has no stack pointer into a known mapping", thread.id),
        }
    }

    for range in spare::guarded_stacks(space, heap) {
        if !stacks.iter().any(|stack| range.contains(&stack.live_from)) {
            debug!("an ended thread has left the stack {range:x?}");
            stacks.push(Stack { thread: None, live_from: range.end, range });
        }
    }
    stacks
}
