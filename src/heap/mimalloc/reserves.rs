//! Memory that mimalloc holds outside any segment: arenas, and the cache of free segments.
//!
//! No structure leads to either, so they are known by their looks among its globals.

use std::ops::Range;

use super::layout::{SEGMENT_SIZE, WORD, arena, cache_slot, word};
use super::segment::Header;
use super::state::State;
use crate::debuggee::headers::PAGE;
use crate::image::AddressSpace;
use crate::slices::slice;

/// `MI_MAX_ARENAS`
const MAX_ARENAS: usize = 64;
/// An arena of 2 TiB.
const MAX_ARENA_BLOCKS: u64 = 1 << 16;
/// `MI_CACHE_MAX`
const MAX_CACHED_SEGMENTS: usize = 1024;
const BITS_PER_WORD: u64 = 64;

#[derive(Default)]
pub struct Reserves {
    pub arenas: Vec<Arena>,
    /// Free segments whose memory, header and all, has gone back to the kernel.
    pub purged_segments: Vec<u64>,
}

pub struct Arena {
    pub record: Range<u64>,
    pub range: Range<u64>,
    pub free_blocks: Vec<u64>,
}

impl Reserves {
    pub fn find(space: &AddressSpace, state: &State) -> Self {
        let mut reserves = Self::default();
        for range in &state.globals {
            let globals = space.bytes(range.clone());
            for offset in (0..globals.len() as u64 / WORD).map(|index| index * WORD) {
                let pointer = word(&globals, offset);
                if pointer == 0 || !pointer.is_multiple_of(PAGE) {
                    continue;
                }
                if reserves.arenas.len() < MAX_ARENAS {
                    reserves.arenas.extend(Arena::at(space, pointer));
                }
                // A program's own pointer, with zeros after it, would look like a slot.
                if state.owns_globals && reserves.purged_segments.len() < MAX_CACHED_SEGMENTS {
                    let slot = slice(&globals, offset, cache_slot::SIZE);
                    reserves.purged_segments.extend(slot.and_then(|slot| purged_in(space, slot)));
                }
            }
        }
        reserves
    }
}

fn purged_in(space: &AddressSpace, slot: &[u8]) -> Option<u64> {
    let start = word(slot, cache_slot::SEGMENT);
    let committed = &slot[cache_slot::COMMIT_MASK as usize..cache_slot::DECOMMIT_MASK as usize];
    let is_purged = start.is_multiple_of(SEGMENT_SIZE)
        && committed.iter().all(|byte| *byte == 0)
        && space.mapping_at(start.checked_add(SEGMENT_SIZE)? - 1).is_some()
        && Header::read(space, start).is_ok_and(|header| header.is_blank);
    is_purged.then_some(start)
}

impl Arena {
    /// An arena's record points at the second of the bitmaps that follow it.
    fn at(space: &AddressSpace, address: u64) -> Option<Self> {
        let mut record = [0; arena::IN_USE_BITMAP as usize];
        let Ok(()) = space.read(address, &mut record) else { return None };
        let start = word(&record, arena::START);
        let blocks = word(&record, arena::BLOCK_COUNT);
        let words = blocks.div_ceil(BITS_PER_WORD);
        let bitmap = address.checked_add(arena::IN_USE_BITMAP)?;
        let bitmap = bitmap..bitmap.checked_add(words * WORD)?;
        let is_arena = (1..=MAX_ARENA_BLOCKS).contains(&blocks)
            && start.is_multiple_of(SEGMENT_SIZE)
            && word(&record, arena::BITMAP_WORDS) == words
            && word(&record, arena::DIRTY_BITMAP) == bitmap.end;
        if !is_arena {
            return None;
        }
        let range = start..start.checked_add(blocks * SEGMENT_SIZE)?;
        let in_use = space.bytes(bitmap.clone());
        let is_free = |block: &u64| {
            in_use.get((block / 8) as usize).is_some_and(|bits| bits & (1 << (block % 8)) == 0)
        };
        let free_blocks = (0..blocks).filter(is_free).map(|block| start + block * SEGMENT_SIZE);
        Some(Self { record: address..bitmap.end, range, free_blocks: free_blocks.collect() })
    }
}
