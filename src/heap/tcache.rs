//! Finding each thread's cache of freed chunks.

use std::ops::Range;

use super::Heap;
use crate::debuggee::Thread;

/// Size classes with one size each. Newer versions add others after them.
pub const CLASSES: u64 = 64;
const USUAL_DEPTH: u64 = 64 << 10;
const MAX_TLS: u64 = 1 << 20;

impl Heap<'_> {
    /// For each cache, the first chunk of each size class, or 0.
    pub(super) fn tcaches(&self) -> &[Vec<u64>] {
        self.tcaches.get_or_init(|| {
            let arch = self.space.arch();
            // An arena's first chunk is the cache of the thread that made it.
            let firsts = self.arenas().iter().filter_map(|arena| arena.heaps.last());
            let mut pointers: Vec<_> =
                firsts.map(|heap| self.chunks.user_start(heap.start)).collect();
            let size = self.tls_size();
            for thread in self.space.debuggee().threads().unwrap_or_default() {
                for range in self.around_tls(&thread, size) {
                    pointers.extend(arch.words(&self.space.bytes(range)));
                }
            }
            pointers.sort_unstable();
            pointers.dedup();
            let is_scattered = self.arenas().iter().any(|arena| arena.is_scattered);
            pointers.retain(|pointer| is_scattered || self.arena_at(*pointer).is_some());
            pointers.into_iter().filter_map(|pointer| self.tcache_at(pointer)).collect()
        })
    }

    /// At least the size of one thread's thread-local data.
    pub fn tls_size(&self) -> u64 {
        let sizes =
            self.space.modules().iter().map(|module| module.thread_local_size().min(MAX_TLS));
        (sizes.sum::<u64>() + 64).min(MAX_TLS).next_multiple_of(64)
    }

    /// Thread-local data is next to the thread pointer, and mostly at the top of the stack.
    fn around_tls(&self, thread: &Thread, size: u64) -> Vec<Range<u64>> {
        let stack = thread.registers.stack_pointer(self.space.arch().cpu);
        let Some(pointer) = thread.registers.thread_pointer.filter(|it| *it != 0) else {
            let Some((top, mapping)) =
                stack.and_then(|it| Some((it & !7, self.space.mapping_at(it)?)))
            else {
                return Vec::new();
            };
            // The mapping may go on past the stack.
            let (near, end) = (top.saturating_add(size + USUAL_DEPTH), mapping.range.end);
            return vec![top..near.min(end), end.saturating_sub(size + 4096).max(near)..end];
        };
        let floor = self.space.mapping_at(pointer.wrapping_sub(1)).map_or(0, |it| it.range.start);
        vec![
            pointer.saturating_sub(size).max(floor)..pointer,
            pointer..pointer.saturating_add(size),
        ]
    }

    /// A cache is counts and then links, with a known size, and each link leads to its own class.
    fn tcache_at(&self, pointer: u64) -> Option<Vec<u64>> {
        let chunks = &self.chunks;
        let size = chunks.size(chunks.of_user(pointer))?;
        let fits = |(classes, count_size): &(u64, u64)| {
            (classes * (count_size + chunks.word) + chunks.word).next_multiple_of(chunks.alignment)
                == size
        };
        let (classes, count_size) = [(64, 2), (64, 1), (76, 2)].into_iter().find(fits)?;
        let links = (0..CLASSES).map(|class| chunks.field(pointer + classes * count_size, class));
        let firsts: Vec<_> = links
            .map(|link| link.map(|it| if it == 0 { 0 } else { chunks.of_user(it) }))
            .collect::<Option<_>>()?;
        // The newest layout counts the room that is left instead.
        let is_counted = |class| {
            classes > CLASSES
                || self.space.unsigned(pointer + class * count_size, count_size) != Ok(0)
        };
        let filled = || (0..).zip(&firsts).filter(|(_, first)| **first != 0);
        let right = filled().filter(|(class, first)| {
            chunks.size(**first) == Some(self.tcache_size(*class)) && is_counted(*class)
        });
        // Use after free can spoil a link, which must show as damage and not hide the cache.
        (2 * right.count() >= filled().count()).then_some(firsts)
    }

    pub(super) fn tcache_size(&self, class: u64) -> u64 {
        self.chunks.smallest() + class * self.chunks.alignment
    }
}
