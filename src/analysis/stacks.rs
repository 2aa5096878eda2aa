//! Where each thread's stack is.

use std::ops::Range;

use super::Inspector;

/// Leaf functions may use this much below the stack pointer.
const RED_ZONE: u64 = 128;
/// A stack that lies in a larger mapping, as a coroutine's may, is taken to be no deeper.
const MAX_SHARED_DEPTH: u64 = 64 << 10;

pub struct Stack {
    pub thread: u64,
    pub range: Range<u64>,
    /// Below this are only the remains of calls that have returned.
    pub live_from: u64,
}

impl Inspector<'_> {
    pub fn stacks(&self) -> &[Stack] {
        self.stacks.get_or_init(|| {
            let threads = self.space.target().threads().unwrap_or_default();
            let stack = |thread: crate::target::Thread| {
                let pointer = thread.registers.stack_pointer(self.space.arch().cpu)?;
                let (mapping, live_from) =
                    (self.space.mapping_at(pointer)?, pointer.saturating_sub(RED_ZONE));
                let is_shared =
                    self.heap.manages(pointer) || self.space.module_at(pointer).is_some();
                let range = match is_shared {
                    true => {
                        live_from
                            ..self
                                .heap
                                .block_at(pointer)
                                .map_or(pointer.saturating_add(MAX_SHARED_DEPTH), |it| it.end)
                    }
                    false => mapping.range.clone(),
                };
                Some(Stack { thread: thread.id, range, live_from })
            };
            threads.into_iter().filter_map(stack).collect()
        })
    }
}
