//! Finding the free chunk around one address without following every list.

use super::Glibc;
use super::arena::Arena;
use super::chunk::{Chunks, Field, PREVIOUS_IN_USE};
use super::lists::{self, Broken, Direction, Step, Walk};
use super::tcache;
use crate::heap::{FreeBlock, List};

/// How many places before the nearest a chunk of a tcache or a fast bin can start: the largest
/// has the smallest size, of at most two alignments, and one more for each further class.
const MAX_PLACES_BACK: u64 = tcache::CLASSES + 1;

/// A fast bin is followed this far even for a chunk whose link does not look like a free one's.
const FAST_BIN_GLANCE: usize = 1024;

/// The two searches for a binned chunk take turns of these lengths, which cost about the same.
const LINKS_PER_TURN: usize = 256;
const PLACES_PER_TURN: usize = 4096;

/// The free block of an arena that has this address in it. It is an error if there is none, but
/// a list that it could be on is broken.
pub fn free_block_at(
    glibc: &Glibc,
    arena: &Arena,
    address: u64,
) -> Result<Option<FreeBlock>, Broken> {
    let chunks = &glibc.chunks;
    let nearest_chunk = chunks.aligned(chunks.of_block(address).wrapping_sub(chunks.alignment - 1));
    let mut search = Search { glibc, arena, address, nearest_chunk, met_damage: false };

    let found = search
        .among([lists::top(chunks, arena)])
        .or_else(|| search.in_single_lists())
        .or_else(|| search.in_bins());
    if found.is_none() && search.met_damage { Err(Broken) } else { Ok(found) }
}

struct Search<'a> {
    glibc: &'a Glibc<'a>,
    arena: &'a Arena,
    address: u64,
    /// The last place where a chunk can start and have the address in its block.
    nearest_chunk: u64,
    met_damage: bool,
}

impl Search<'_> {
    fn among(&mut self, steps: impl IntoIterator<Item = Step>) -> Option<FreeBlock> {
        for step in steps {
            match step {
                Ok(block) if block.range.contains(&self.address) => return Some(block),
                Ok(_) => {}
                Err(Broken) => self.met_damage = true,
            }
        }
        None
    }

    /// A chunk in a tcache or a fast bin keeps its size field, which says which list it can be on.
    fn in_single_lists(&mut self) -> Option<FreeBlock> {
        let chunks = &self.glibc.chunks;
        for places_back in 0..=MAX_PLACES_BACK {
            let chunk = self.nearest_chunk.wrapping_sub(places_back * chunks.alignment);
            let Some(size) = chunks.size(chunk) else { continue };
            if !chunks.block(chunk, size).contains(&self.address) {
                continue;
            }
            if let Some(block) = self.in_tcaches(size).or_else(|| self.in_fast_bin(chunk, size)) {
                return Some(block);
            }
        }
        None
    }

    fn in_tcaches(&mut self, size: u64) -> Option<FreeBlock> {
        let glibc = self.glibc;
        let class = tcache::class_of(&glibc.chunks, size)?;
        let first_chunks = glibc.tcaches().iter().map(|tcache| tcache.first_chunks[class]);
        self.among(first_chunks.flat_map(|first| Walk::tcache(&glibc.chunks, first)))
    }

    fn in_fast_bin(&mut self, chunk: u64, size: u64) -> Option<FreeBlock> {
        let chunks = &self.glibc.chunks;
        // `fastbin_index`
        let index = (size - chunks.smallest()) / (2 * chunks.word);
        let head = self.arena.fast_bins(chunks).nth(index as usize)?;

        let looks_free = lists::next_in_fast_bin(chunks, chunk, size).is_some();
        let limit = if looks_free { usize::MAX } else { FAST_BIN_GLANCE };
        self.among(Walk::fast_bin(chunks, head).take(limit))
    }

    /// Follows the bins, and by turns looks back from the address for the nearest binned chunk.
    /// Both searches are exact, and one ends soon: either the bins are short, or a chunk is near.
    fn in_bins(&mut self) -> Option<FreeBlock> {
        let chunks = &self.glibc.chunks;
        let arena = self.arena;
        let mut binned =
            arena.bins().flat_map(|bin| Walk::bin(chunks, bin, Direction::Forward)).peekable();
        let Some(heap) = arena.heap_at(self.address) else {
            return self.among(binned);
        };
        let mut places =
            (heap.start..=self.nearest_chunk).rev().step_by(chunks.alignment as usize).peekable();

        loop {
            let found = self.among(binned.by_ref().take(LINKS_PER_TURN));
            if found.is_some() || binned.peek().is_none() {
                return found;
            }

            let mut turn = places.by_ref().take(PLACES_PER_TURN);
            let nearest = turn.find_map(|chunk| binned_block(chunks, chunk));
            if nearest.is_some() || places.peek().is_none() {
                return nearest.filter(|block| block.range.contains(&self.address));
            }
        }
    }
}

/// A chunk is in a bin if the next chunk says so and repeats its size, and a neighbour in the bin
/// links back to it. One neighbour is enough, as use after free may have spoilt the other link.
fn binned_block(chunks: &Chunks, chunk: u64) -> Option<FreeBlock> {
    let size = chunks.size(chunk)?;
    let after = chunk.checked_add(size)?;
    let is_marked_free = chunks.field(after, Field::PreviousSize) == Some(size)
        && chunks.field(after, Field::Size)? & PREVIOUS_IN_USE == 0;
    let is_linked = |direction| lists::next_in_bin(chunks, chunk, direction).is_some();

    if is_marked_free && (is_linked(Direction::Forward) || is_linked(Direction::Backward)) {
        Some(FreeBlock { range: chunks.block(chunk, size), list: List::Bin })
    } else {
        None
    }
}
