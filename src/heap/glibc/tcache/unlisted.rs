//! Finding the caches of threads whose thread pointers are not known.

use std::ops::Range;

use super::cache::Tcache;
use super::variables::{Variables, has_data_above_pointer, pointers_to_arenas};
use crate::debuggee::Mapping;
use crate::debuggee::headers::PAGE;
use crate::heap::glibc::arena::Arena;
use crate::heap::glibc::chunk::Field;
use crate::heap::glibc::state::State;

/// How far from an end of a mapping a control block is sought, beyond the thread-local data.
const MARGIN: u64 = 64 << 10;
/// `struct pthread` is smaller.
const CONTROL_BLOCK_ROOM: u64 = PAGE;
/// Bounds the time that goes on threads which are most likely not there.
const MAX_STACKS: usize = 128;
/// The most words that are tried as a thread pointer, in all.
const MAX_GUESSES: u64 = 1 << 20;
/// A random key is hardly ever this small, and a program's own numbers mostly are.
const LEAST_KEY: u64 = 1 << 24;

/// Looks for words that point at an arena. Stacks have stale ones, so a word counts only if a DTV
/// near it says that it is thread-local.
pub struct Seeker<'a> {
    state: &'a State<'a>,
    /// From `thread_arena` to the thread pointer, which is the same in all threads.
    distance: Option<u64>,
    guesses: u64,
}

impl<'a> Seeker<'a> {
    pub fn new(state: &'a State) -> Self {
        Self { state, distance: None, guesses: 0 }
    }

    pub fn variables_in(&mut self, range: Range<u64>) -> Vec<Variables> {
        let mut found = Vec::new();
        for part in self.state.chunks.space.debuggee().held(range) {
            for place in pointers_to_arenas(self.state, part) {
                found.extend(self.confirm(place));
            }
        }
        found
    }

    fn confirm(&mut self, place: u64) -> Option<Variables> {
        let state = self.state;
        let seen_from = |thread_pointer| {
            Variables::of_thread(state, thread_pointer).filter(|found| found.thread_arena == place)
        };
        if let Some(distance) = self.distance {
            return seen_from(place.wrapping_add(distance));
        }

        let word = state.chunks.word;
        let is_above = has_data_above_pointer(state.chunks.space.arch().cpu);
        let words = (state.thread_local_reach / word).min(MAX_GUESSES - self.guesses);
        for offset in (1..=words).map(|index| index * word) {
            self.guesses += 1;
            let distance = if is_above { offset.wrapping_neg() } else { offset };
            if let Some(variables) = seen_from(place.wrapping_add(distance)) {
                self.distance = Some(distance);
                return Some(variables);
            }
        }
        None
    }
}

/// Both ends of each writable mapping, less its heaps. A thread's control block is at the top of
/// its stack. The first thread's is in a small mapping of the loader's, or in a static executable
/// just before the main heap. The kernel and qemu may join any of these to a neighbour.
pub fn likely_places(state: &State) -> Vec<Range<u64>> {
    let space = state.chunks.space;
    let size = state.thread_local_reach + MARGIN;
    let mut places = Vec::new();

    // From the top down, as the loader's mappings are among the highest.
    for mapping in space.debuggee().mappings().iter().rev() {
        let Range { start, end } = mapping.range;
        if mapping.writable && mapping.file.is_none() {
            let head_end = end.min(start.saturating_add(size));
            if state.heap_at(end - 1).is_none() {
                places.push(end.saturating_sub(size).max(head_end)..end);
            }
            if state.heap_at(start.saturating_add(PAGE)).is_none() {
                places.push(start..head_end);
            }
        }
    }
    for heap in state.heaps() {
        if let Some(mapping) = space.mapping_at(heap.start) {
            places.push(heap.start.saturating_sub(size).max(mapping.range.start)..heap.start);
        }
    }
    places.retain(|place| !place.is_empty());
    places
}

/// The ends of the mappings that may be stacks.
pub fn tops_of_stacks(state: &State) -> impl Iterator<Item = Range<u64>> {
    let size = state.thread_local_reach + CONTROL_BLOCK_ROOM;
    let may_be_stack = move |mapping: &&Mapping| {
        let Range { start, end } = mapping.range;
        let is_large = end - start > size;
        is_large && mapping.writable && mapping.file.is_none() && state.heap_at(end - 1).is_none()
    };
    let stacks = state.chunks.space.debuggee().mappings().iter().rev().filter(may_be_stack);
    stacks.take(MAX_STACKS).map(move |stack| stack.range.end - size..stack.range.end)
}

/// An arena's first block, read as a cache. Up to glibc 2.41 the thread that makes an arena puts
/// its cache there, but once that thread has ended, the program may get the block.
pub fn first_block(state: &State, arena: &Arena) -> Option<Tcache> {
    Tcache::read(&state.chunks, state.chunks.block_start(arena.heaps.last()?.start))
}

/// Whether a block that no thread points at is the cache of a thread that `fork` left behind.
/// malloc stamps each chunk that it caches with a key, and wipes that when it takes the chunk out.
/// From glibc 2.29 the key is the cache's address, and from 2.34 a random number in libc's data.
pub fn is_stamped(state: &State, tcache: &Tcache) -> bool {
    let chunks = &state.chunks;
    let mut keys = tcache.filled_classes().map(|class| {
        let first = tcache.list(chunks, class).next()?.ok()?;
        chunks.field(chunks.of_block(first.range.start), Field::Backward)
    });
    let Some(Some(key)) = keys.next() else { return false };
    keys.all(|other| other == Some(key)) && (key == tcache.range.start || is_random_key(state, key))
}

fn is_random_key(state: &State, key: u64) -> bool {
    let space = state.chunks.space;
    let is_in = |segment| space.arch().words(&space.bytes(segment)).any(|word| word == key);
    let is_small = key.min(key.wrapping_neg()) < LEAST_KEY;
    !is_small && space.mapping_at(key).is_none() && state.data_of_home().into_iter().any(is_in)
}
