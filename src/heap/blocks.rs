//! All free blocks at once, and the bounds of blocks that are in use.

use std::ops::Range;

use rayon::prelude::*;

use super::Heap;
use super::arena::BINS;
use super::chunk::{IS_MAPPED, OTHER_ARENA, PREVIOUS_IN_USE};
use super::tcache::CLASSES;
use crate::debuggee::headers::PAGE;
use crate::locked;

/// A walk leaves a landmark this often.
const STRIDE: u64 = 1 << 16;

/// malloc gives a larger block pages of its own.
const MAX_CLAIM: u64 = 32 << 20;

pub struct FreeBlocks {
    /// Sorted.
    ranges: Vec<Range<u64>>,
    /// Some list could not be followed to its end.
    pub is_partial: bool,
}

impl FreeBlocks {
    /// The blocks that end after an address.
    pub fn from(&self, address: u64) -> &[Range<u64>] {
        &self.ranges[self.ranges.partition_point(|range| range.end <= address)..]
    }

    pub fn contains(&self, address: u64) -> bool {
        self.from(address).first().is_some_and(|range| range.start <= address)
    }

    fn before(&self, address: u64) -> Option<&Range<u64>> {
        self.ranges[..self.ranges.partition_point(|range| range.start <= address)].last()
    }
}

impl Heap<'_> {
    pub fn free_blocks(&self) -> &FreeBlocks {
        self.free.get_or_init(|| {
            let mut lists: Vec<Box<dyn Iterator<Item = super::lists::Link> + Send>> = Vec::new();
            lists.push(Box::new((0..CLASSES).flat_map(|class| self.cached(class))));
            for arena in self.arenas() {
                lists.push(Box::new(std::iter::once(self.top(arena))));
                lists
                    .extend(arena.fast_bins.iter().map(|head| Box::new(self.fast_bin(*head)) as _));
                lists.extend((0..BINS).map(|index| {
                    Box::new(std::iter::once(index).flat_map(|index| self.whole_bin(arena, index)))
                        as _
                }));
            }
            // An empty range marks a list that is broken.
            let range = |link: super::lists::Link| link.map_or(0..0, |block| block.range);
            let mut ranges: Vec<_> =
                lists.into_par_iter().flat_map_iter(|list| list.map(range)).collect();
            let is_partial = ranges.iter().any(|range| range.end == 0);
            ranges.retain(|range| !range.is_empty());
            // Lists are often in order already, which the stable sort makes use of.
            ranges.sort_by_key(|range| range.start);
            ranges.dedup_by(|next, kept| next.start < kept.end);
            FreeBlocks { ranges, is_partial }
        })
    }

    /// The user's bytes of the block around an address. Only a walk from a known chunk is sure.
    pub fn block_at(&self, address: u64) -> Option<Range<u64>> {
        let chunks = &self.chunks;
        let Some(heap) = self.arena_at(address).and_then(|arena| arena.heap_at(address)) else {
            return self.mapped_block(address);
        };
        let free = self
            .free
            .get()
            .and_then(|free| free.before(address))
            .map(|it| chunks.of_user(it.start));
        let passed = locked(&self.landmarks).range(..=chunks.of_user(address)).next_back().copied();
        let mut chunk = heap.start.max(free.max(passed).unwrap_or(0));
        loop {
            let size = chunks.size(chunk)?;
            let (range, next) = (chunks.user_range(chunk, size), chunk.checked_add(size)?);
            if address < range.end {
                return (range.start <= address).then_some(range);
            }
            if chunk / STRIDE != next / STRIDE {
                locked(&self.landmarks).insert(next);
            }
            chunk = next;
        }
    }

    /// A large block has pages of its own. The kernel joins neighbouring ones into one mapping.
    pub(super) fn mapped_block(&self, address: u64) -> Option<Range<u64>> {
        let chunks = &self.chunks;
        let mapping = self.space.mapping_at(address).filter(|it| it.file.is_none())?;
        let block = |page: u64| {
            let chunk = chunks.aligned(page);
            let size = chunks.field(chunk, 1)?.checked_sub(IS_MAPPED)?;
            let end = chunk.checked_add(size).filter(|end| end % PAGE == 0 && size > PAGE)?;
            (chunks.field(chunk, 0)? == chunk - page && end <= mapping.range.end)
                .then(|| chunks.user_start(chunk)..end)
        };
        let chain = std::iter::successors(block(mapping.range.start), |last| block(last.end));
        let nearby = (mapping.range.start / PAGE..=address / PAGE)
            .rev()
            .take(256)
            .filter_map(|it| block(it * PAGE));
        chain.take(1 << 16).chain(nearby.take(1)).find(|range| range.contains(&address))
    }

    /// The usable size of a block that starts here, if the word before it can be its size field.
    #[inline]
    pub fn claimed_size(&self, start: u64, field: u64) -> Option<u64> {
        let size =
            self.chunks.size_in(field).filter(|_| start & (self.chunks.alignment - 1) == 0)?;
        (size < MAX_CLAIM).then(|| size - self.chunks.word)
    }

    /// Whether something that starts at `start` is left from a block that was freed, merged into
    /// a neighbour, and then handed out as part of a larger one. Its old header, the two words
    /// before it, tells; but so could members that happen to hold such numbers, so all must fit.
    #[inline]
    pub fn is_in_former_block(&self, start: u64, field: u64, own_size: Option<u64>) -> bool {
        let (chunks, chunk) = (&self.chunks, self.chunks.of_user(start));
        let Some(size) = chunks.size_in(field).filter(|_| chunks.aligned(chunk) == chunk) else {
            return false;
        };
        let end = chunk.wrapping_add(size);
        let is_stale = if field & PREVIOUS_IN_USE != 0 {
            end % PAGE == 0 && self.arenas().iter().any(|arena| arena.top_end == end)
        } else {
            let previous = chunks.field(chunk, 0).unwrap_or(0);
            let fits = match own_size {
                Some(own) => {
                    (own + chunks.word..own + chunks.word + chunks.smallest()).contains(&size)
                }
                None => chunks.size(chunk.wrapping_sub(previous)).is_some(),
            };
            chunks.size_in(previous) == Some(previous) && fits && chunks.size(end).is_some()
        };
        is_stale && self.block_at(start).is_some_and(|block| block.start != start)
    }

    /// Whether this is the size field of a block with so many usable bytes, and agrees with
    /// whether a free block comes before it.
    #[inline(always)]
    pub fn heads_block(&self, field: u64, usable: u64, follows_free: bool) -> bool {
        field & !(OTHER_ARENA | PREVIOUS_IN_USE) == usable + self.chunks.word
            && (follows_free || field & PREVIOUS_IN_USE != 0)
    }

    /// Whether these bytes run past the end of their block. `inside` is their first few words,
    /// each with its address, among which the next size field would be.
    #[inline]
    pub fn overruns(
        &self,
        range: Range<u64>,
        mut inside: impl Iterator<Item = (u64, u64)>,
    ) -> bool {
        let chunks = &self.chunks;
        let is_header = |(address, field): (u64, u64)| {
            let chunk = address.wrapping_sub(chunks.word);
            let size = chunks
                .size_in(field)
                .filter(|_| field & PREVIOUS_IN_USE != 0 && chunks.aligned(chunk) == chunk);
            let next = size.and_then(|size| chunk.checked_add(size));
            next.is_some_and(|next| self.is_top(chunk) || chunks.size(next).is_some())
        };
        inside.any(is_header)
            && self.block_at(range.start).is_some_and(|block| block.end < range.end)
    }
}
