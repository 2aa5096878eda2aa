//! Whether an address is in a chunk of a bin.
//!
//! A program's own data can look just like such a chunk, links and all. So there are only two
//! proofs, and they are sought by turns, since either can take long:
//!
//! - a bin leads to the chunk, or all bins end without it;
//! - a walk by size fields comes to the address from a chunk that is known to be one. Each chunk
//!   of a bin is such an origin, so the further the bins are followed, the shorter the walk gets.

use std::ops::Range;

use super::arena::Arena;
use super::chunk::{Chunks, Field, PREVIOUS_IN_USE};
use super::lists::{self, Direction, Unsettled, Walk};
use crate::heap::{FreeBlock, List};

/// The steps of one turn along each bin in each direction, and of one turn of the walk.
const LINKS_PER_TURN: usize = 8;
const CHUNKS_PER_TURN: usize = 32;

/// The turns that the walk gets once the bins have ended without an answer.
const MAX_LAST_TURNS: usize = 1 << 14;

/// A long bin whose chunks are no larger is followed only if one of them could have the address.
const MAX_LOOK_BACK: u64 = 64 << 10;

/// It is an error if there is no such chunk, but the bins may have lost it or are too long.
pub fn block_at(
    chunks: &Chunks,
    arena: &Arena,
    address: u64,
) -> Result<Option<FreeBlock>, Unsettled> {
    let mut search = BinSearch {
        chunks,
        address,
        bins: arena.bins().map(|bin| Bin::new(chunks, bin)).collect(),
        walk: arena.heap_at(address).map(|heap| ChunkWalk::new(heap, arena)),
        // Whoever holds the lock may have taken a free chunk out, to merge, split or sort it.
        may_have_lost_chunks: arena.is_locked,
    };

    let link_limit = chunks.link_limit();
    let mut links = 0;
    for turn in 0.. {
        links += search.bins.len() * 2 * LINKS_PER_TURN;
        if link_limit.is_some_and(|limit| links > limit) {
            return Err(Unsettled::TooLong);
        }

        let origin = search.origin();
        if let Some(block) = search.follow_bins() {
            return Ok(Some(block));
        }
        if turn == 0 {
            search.drop_bins_of_other_sizes(arena);
        }
        if search.bins.is_empty() {
            break;
        }
        // While a bin itself leads towards the address, walking ahead of it would be wasted.
        if search.origin() == origin
            && let Some(answer) = search.walk_on()
        {
            return Ok(answer);
        }
    }

    if !search.may_have_lost_chunks {
        return Ok(None);
    }
    (0..MAX_LAST_TURNS).find_map(|_| search.walk_on()).ok_or(Unsettled::Broken)
}

struct BinSearch<'a> {
    chunks: &'a Chunks<'a>,
    address: u64,
    /// Those that have not ended yet.
    bins: Vec<Bin<'a>>,
    /// `None` where the heap around the address is not known.
    walk: Option<ChunkWalk>,
    may_have_lost_chunks: bool,
}

/// A bin, as it is followed from both ends.
struct Bin<'a> {
    head: u64,
    ends: [Walk<'a>; 2],
    is_broken: bool,
    has_ended: bool,
}

impl<'a> Bin<'a> {
    fn new(chunks: &'a Chunks, head: u64) -> Self {
        let ends =
            [Direction::Forward, Direction::Backward].map(|way| Walk::bin(chunks, head, way));
        Self { head, ends, is_broken: false, has_ended: false }
    }

    /// All bins but the unsorted one have their largest chunk first, and their smallest last.
    fn sizes(&self, chunks: &Chunks) -> Option<Range<u64>> {
        let size_at = |link| chunks.size(chunks.field(self.head, link)?);
        Some(size_at(Field::Backward)?..size_at(Field::Forward)? + 1)
    }
}

impl BinSearch<'_> {
    fn follow_bins(&mut self) -> Option<FreeBlock> {
        for bin in &mut self.bins {
            for step in bin.ends.iter_mut().flat_map(|end| end.take(LINKS_PER_TURN)) {
                let Ok(block) = step else {
                    bin.is_broken = true;
                    continue;
                };
                if block.range.contains(&self.address) {
                    return Some(block);
                }
                if let Some(walk) = &mut self.walk
                    && block.range.start < self.address
                {
                    walk.skip_to(self.chunks.of_block(block.range.start));
                }
            }

            let [forward, backward] = &bin.ends;
            bin.has_ended = forward.has_ended() && backward.has_ended();
            self.may_have_lost_chunks |= bin.is_broken;
        }
        self.bins.retain(|bin| !bin.has_ended);
        None
    }

    /// What looks like a free chunk proves nothing. But where nothing of a bin's sizes even looks
    /// like one around the address, that bin does not have it.
    fn drop_bins_of_other_sizes(&mut self, arena: &Arena) {
        let chunks = self.chunks;
        let address = self.address;
        let unsorted = arena.bins().next();
        self.bins.retain(|bin| match bin.sizes(chunks) {
            Some(sizes) if Some(bin.head) != unsorted && sizes.end <= MAX_LOOK_BACK => {
                let nearest = chunks.last_place_for(address);
                let distances = (0..sizes.end).step_by(chunks.alignment as usize);
                let mut places = distances.map(|distance| nearest.wrapping_sub(distance));
                sizes.is_empty()
                    || places.any(|chunk| may_be_binned(chunks, chunk, &sizes, address))
            }
            _ => true,
        });
    }

    fn origin(&self) -> Option<u64> {
        self.walk.as_ref().map(|walk| walk.origin)
    }

    /// `Some` once the walk has an answer.
    fn walk_on(&mut self) -> Option<Option<FreeBlock>> {
        self.walk.as_mut()?.go_on(self.chunks, self.address)
    }
}

/// The next chunk says twice that this one is free. Use after free may have spoilt either word.
fn may_be_binned(chunks: &Chunks, chunk: u64, sizes: &Range<u64>, address: u64) -> bool {
    let Some(size) = chunks.size(chunk) else { return false };
    let after = chunk.wrapping_add(size);
    sizes.contains(&size)
        && chunks.block(chunk, size).contains(&address)
        && (chunks.field(after, Field::PreviousSize) == Some(size)
            || chunks.field(after, Field::Size).is_none_or(|field| field & PREVIOUS_IN_USE == 0))
}

/// A walk by size fields towards an address.
struct ChunkWalk {
    /// The known chunk that it set out from.
    origin: u64,
    /// `None` once it has met damage.
    chunk: Option<u64>,
    top: u64,
}

impl ChunkWalk {
    fn new(heap: &Range<u64>, arena: &Arena) -> Self {
        Self { origin: heap.start, chunk: Some(heap.start), top: arena.top.start }
    }

    /// Takes a known chunk before the address as its origin, if that is nearer.
    #[inline]
    fn skip_to(&mut self, known: u64) {
        if known > self.chunk.unwrap_or(self.origin) {
            self.origin = known;
            self.chunk = Some(known);
        }
    }

    fn go_on(&mut self, chunks: &Chunks, address: u64) -> Option<Option<FreeBlock>> {
        for _ in 0..CHUNKS_PER_TURN {
            let chunk = self.chunk.take()?;
            let size = chunks.size(chunk)?;
            let block = chunks.block(chunk, size);
            if address < block.end {
                let is_binned = self.is_binned(chunks, chunk, size)?;
                let is_free = is_binned && block.contains(&address);
                return Some(is_free.then_some(FreeBlock { range: block, list: List::Bin }));
            }
            self.chunk = chunk.checked_add(size);
        }
        None
    }

    /// `None` if the words that should say so disagree.
    fn is_binned(&self, chunks: &Chunks, chunk: u64, size: u64) -> Option<bool> {
        let after = chunk.checked_add(size)?;
        // A free chunk before the top would have become part of it.
        if after == self.top {
            return Some(false);
        }
        let field = chunks.field(after, Field::Size)?;
        chunks.size_in(field)?;

        // One neighbour is enough, as use after free may have spoilt the other link.
        let is_linked = |direction| lists::next_in_bin(chunks, chunk, direction).is_some();
        let seems_free = chunks.field(after, Field::PreviousSize)? == size
            && (is_linked(Direction::Forward) || is_linked(Direction::Backward));
        let is_said_free = field & PREVIOUS_IN_USE == 0;
        (is_said_free == seems_free).then_some(is_said_free)
    }
}
