//! Where each thread's stack is.

use std::ops::Range;

use super::Memory;
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Cpu, Mapping, Thread};

/// Leaf functions may use this much below the stack pointer.
const RED_ZONE: u64 = 128;
/// A stack that lies in a larger block, as a coroutine's may, is taken to be no deeper.
const MAX_SHARED_DEPTH: u64 = 64 << 10;
const MAX_GUARD: u64 = 64 << 10;
const USUAL_SIZE: u64 = 8 << 20;

pub struct Stack {
    /// `None` if its thread has ended. glibc keeps such stacks for the next one.
    pub thread: Option<u64>,
    pub range: Range<u64>,
    /// Below this are only the remains of calls that have returned.
    pub live_from: u64,
}

impl Memory<'_> {
    pub fn stacks(&self) -> &[Stack] {
        self.stacks.get_or_init(|| {
            let threads = self.space.debuggee().threads().unwrap_or_default();
            let tls_size = self.heap.tls_size();
            let mut stacks: Vec<_> =
                threads.iter().filter_map(|it| self.stack_of(it, tls_size)).collect();
            let mappings = self.space.debuggee().mappings();
            let spare: Vec<_> = mappings
                .windows(2)
                .filter_map(|pair| self.guarded_stack(&pair[0], &pair[1]))
                .collect();
            for range in spare {
                if !stacks.iter().any(|it| range.contains(&it.live_from)) {
                    stacks.push(Stack { thread: None, live_from: range.end, range });
                }
            }
            stacks
        })
    }

    fn stack_of(&self, thread: &Thread, tls_size: u64) -> Option<Stack> {
        let cpu = self.space.arch().cpu;
        let pointer = thread.registers.stack_pointer(cpu)?;
        let (mapping, live_from) =
            (self.space.mapping_at(pointer)?, pointer.saturating_sub(RED_ZONE));
        // Thread-local data lies above the stack, and the kernel may have joined more to it.
        let locals =
            thread.registers.thread_pointer.filter(|it| (pointer..mapping.range.end).contains(it));
        let locals = locals.map(|it| {
            if matches!(cpu, Cpu::Aarch64 | Cpu::Arm) {
                it
            } else {
                it.saturating_sub(tls_size).max(pointer)
            }
        });
        let range = match self.heap.manages(pointer) || self.space.module_at(pointer).is_some() {
            true => {
                live_from
                    ..self
                        .heap
                        .block_at(pointer)
                        .map_or(pointer.saturating_add(MAX_SHARED_DEPTH), |it| it.end)
            }
            false => {
                let joined =
                    self.heap.ranges().map(|heap| heap.start).filter(|start| *start > pointer);
                mapping.range.start..joined.fold(locals.unwrap_or(mapping.range.end), u64::min)
            }
        };
        Some(Stack { thread: Some(thread.id), range, live_from })
    }

    /// A thread's stack starts after a guard page, and ends in its control block.
    fn guarded_stack(&self, guard: &Mapping, mapping: &Mapping) -> Option<Range<u64>> {
        let (arch, Range { start, end }) = (self.space.arch(), mapping.range.clone());
        let is_guard =
            !guard.readable && guard.range.end == start && start - guard.range.start <= MAX_GUARD;
        if !is_guard
            || !mapping.writable
            || mapping.file.is_some()
            || self.heap.manages(start + PAGE)
        {
            return None;
        }
        if !matches!(arch.cpu, Cpu::X86 | Cpu::X86_64) {
            return (end - start == USUAL_SIZE).then_some(start..end);
        }
        // On x86 that block's first and third words are its own address.
        let has_control_block = |end: &u64| {
            let last = end.wrapping_sub(PAGE);
            let words: Vec<_> = arch.words(&self.space.bytes(last..*end)).collect();
            (0..)
                .zip(words.windows(3))
                .any(|(index, it)| [it[0], it[2]] == [last + index * arch.word; 2])
        };
        let sizes =
            (14..31).rev().map(|power| start.saturating_add(1 << power)).filter(|it| *it < end);
        [end].into_iter().chain(sizes).find(has_control_block).map(|end| start..end)
    }
}
