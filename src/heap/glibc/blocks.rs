//! The bounds of the block around an address.
//!
//! Any word can look like a size field, so only a walk from a chunk that is known to be one is
//! sure. Two kinds are known: the first of a heap, and those on the free lists.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;

use super::{Glibc, mapped};
use crate::heap::Allocator;
use crate::locked;

/// Up to here, a walk from the start of a heap is short whatever the heap holds. Following all
/// free lists may take far longer.
const SHORT_WALK: u64 = 16 << 20;

/// A walk leaves a landmark each time that it has gone this far.
const LANDMARK_DISTANCE: u64 = 64 << 10;

/// Chunks that walks have passed. A walk goes on from one only if it has the same origin, and so
/// would get there by itself: landmarks save time, and never change an answer.
#[derive(Default)]
pub struct Landmarks(Mutex<BTreeSet<Landmark>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Landmark {
    origin: u64,
    chunk: u64,
}

impl Landmarks {
    /// The furthest chunk up to `limit` that a walk from `origin` is known to reach.
    fn furthest(&self, origin: u64, limit: u64) -> u64 {
        let landmarks = locked(&self.0);
        match landmarks.range(..=Landmark { origin, chunk: limit }).next_back() {
            Some(landmark) if landmark.origin == origin => landmark.chunk,
            _ => origin,
        }
    }

    fn add(&self, landmark: Landmark) {
        locked(&self.0).insert(landmark);
    }
}

/// Which walk answers depends only on the address and on the memory. None does where that would
/// keep a live process waiting.
pub fn block_at(glibc: &Glibc, address: u64) -> Option<Range<u64>> {
    if let Some(heap) = glibc.heap_at(address)
        && address - heap.start < SHORT_WALK
        && let Some(block) = walk(glibc, heap.start, address)
        && is_followed_by_chunk(glibc, heap, &block)
    {
        return Some(block);
    }
    if glibc.manages(address) && glibc.is_too_slow_to_list() {
        return None;
    }
    block_by_free_lists(glibc, address)
}

/// Walks from the last free block before the address, which also gets past any damage before
/// that. This is the quicker way for a scan, which has followed the free lists anyway.
pub fn block_by_free_lists(glibc: &Glibc, address: u64) -> Option<Range<u64>> {
    let Some(heap) = glibc.heap_at(address) else {
        return mapped::block_at(glibc.chunks(), address);
    };
    let origin = match glibc.free_blocks().last_starting_by(address) {
        Some(free) => heap.start.max(glibc.chunks().of_block(free.start)),
        None => heap.start,
    };
    walk(glibc, origin, address)
}

/// An overwritten size field can look sound, but hardly ever leads to another that does.
fn is_followed_by_chunk(glibc: &Glibc, heap: &Range<u64>, block: &Range<u64>) -> bool {
    let next = block.end - glibc.chunks().word;
    next == heap.end
        || glibc.chunks().size(next).is_some()
        || glibc.arenas().iter().any(|arena| arena.top.start == next)
}

/// `None` if the address is in a size field, or the walk meets a damaged one.
fn walk(glibc: &Glibc, origin: u64, address: u64) -> Option<Range<u64>> {
    let chunks = glibc.chunks();
    let mut chunk = glibc.landmarks.furthest(origin, chunks.of_block(address));
    loop {
        let size = chunks.size(chunk)?;
        let next = chunk.checked_add(size)?;
        let block = chunks.block(chunk, size);
        if address < block.end {
            return (block.start <= address).then_some(block);
        }

        if chunk / LANDMARK_DISTANCE != next / LANDMARK_DISTANCE {
            glibc.landmarks.add(Landmark { origin, chunk: next });
        }
        chunk = next;
    }
}
