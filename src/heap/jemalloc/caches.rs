//! `tcache_t`: a stack of free blocks for each size class.
//!
//! Each arena has a ring of the caches that use it, be they a thread's or made by `tcache.create`.
//! A thread that ends empties its cache and takes it out.

use std::collections::BTreeSet;
use std::ops::Range;

use super::arenas::Arenas;
use super::layout::{Layout, WORD};
use crate::heap::Unchecked;
use crate::heap::runs::Found;
use crate::image::AddressSpace;

// `cache_bin_array_descriptor_t` starts with the link to the next.
const PREVIOUS: u64 = WORD;
const BINS: u64 = 2 * WORD;
const MAX_CACHES: usize = 1 << 16;

// `cache_bin_t` starts with the top of its stack. Of the stack's ends it has only the low 16 bits.
const BIN_SIZE: usize = 24;
const LOW_BITS_WHEN_FULL: usize = 18;
const LOW_BITS_WHEN_EMPTY: usize = 20;

pub struct Cache {
    /// The address of its first `cache_bin_t`.
    pub bins: u64,
    /// The filled part of each stack.
    pub stacks: Vec<Range<u64>>,
}

impl Cache {
    /// The `tsd_t` around it, if it is a thread's.
    pub fn thread_state(&self, layout: &Layout) -> Range<u64> {
        let end = self.bins.saturating_add(layout.cache_bins * BIN_SIZE as u64);
        self.bins.saturating_sub(layout.cache_bins_in_thread)..end
    }
}

pub fn all(space: &AddressSpace, arenas: &Arenas) -> Found<Cache> {
    let mut found = Found { items: Vec::new(), gap: None };
    let mut seen = BTreeSet::new();
    for arena in &arenas.addresses {
        if add_ring(space, arenas.layout, *arena, &mut seen, &mut found.items).is_none() {
            found.gap = Some(Unchecked::CacheNotFound);
        }
    }
    found
}

/// `None` if the ring, or a cache in it, is damaged or not at hand.
fn add_ring(
    space: &AddressSpace,
    layout: &Layout,
    arena: u64,
    seen: &mut BTreeSet<u64>,
    caches: &mut Vec<Cache>,
) -> Option<()> {
    let first = space.word(arena + layout.caches).ok()?;
    if first == 0 {
        return Some(());
    }
    let mut link = first;
    while seen.len() < MAX_CACHES && seen.insert(link) {
        let next = space.word(link).ok()?;
        if space.word(next.checked_add(PREVIOUS)?) != Ok(link) {
            return None;
        }
        caches.push(read(space, layout, space.word(link.checked_add(BINS)?).ok()?)?);
        if next == first {
            return Some(());
        }
        link = next;
    }
    None
}

fn read(space: &AddressSpace, layout: &Layout, bins: u64) -> Option<Cache> {
    let mut bytes = vec![0; layout.cache_bins as usize * BIN_SIZE];
    space.read(bins, &mut bytes).ok()?;

    let mut stacks = Vec::new();
    for bin in bytes.as_chunks::<BIN_SIZE>().0 {
        let top = u64::from_le_bytes(*bin.first_chunk()?);
        let low_bits = |offset: usize| u16::from_le_bytes([bin[offset], bin[offset + 1]]);
        let capacity = low_bits(LOW_BITS_WHEN_EMPTY).wrapping_sub(low_bits(LOW_BITS_WHEN_FULL));
        let filled = low_bits(LOW_BITS_WHEN_EMPTY).wrapping_sub(top as u16);
        if filled > capacity || !u64::from(filled).is_multiple_of(WORD) {
            return None;
        }
        // A class that is not cached has no stack.
        if capacity > 0 {
            stacks.push(top..top.checked_add(filled.into())?);
        }
    }
    Some(Cache { bins, stacks })
}
