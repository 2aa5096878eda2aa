//! All free blocks at once, for a pass over all memory.

use std::ops::Range;

pub struct FreeBlocks {
    /// Sorted and disjoint.
    ranges: Vec<Range<u64>>,
    /// Some list could not be followed to its end.
    pub is_partial: bool,
}

/// Free blocks as they are met, in any order and perhaps more than once.
#[derive(Default)]
pub(super) struct Unsorted {
    pub ranges: Vec<Range<u64>>,
    pub is_partial: bool,
}

impl Unsorted {
    pub fn joined(mut self, other: Self) -> Self {
        if self.ranges.is_empty() {
            self.ranges = other.ranges;
        } else {
            self.ranges.extend(other.ranges);
        }
        self.is_partial |= other.is_partial;
        self
    }

    /// Of blocks that overlap, keeps the one that starts first.
    pub fn sorted(self) -> FreeBlocks {
        let Self { mut ranges, is_partial } = self;
        ranges.retain(|range| !range.is_empty());
        // Lists are often in order already, which the stable sort makes use of.
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| next.start < kept.end);
        FreeBlocks { ranges, is_partial }
    }
}

impl FreeBlocks {
    pub(super) fn merged<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Unsorted::default();
        for part in parts {
            all.ranges.extend_from_slice(&part.ranges);
            all.is_partial |= part.is_partial;
        }
        all.sorted()
    }

    /// Sorted and disjoint.
    pub fn ranges(&self) -> &[Range<u64>] {
        &self.ranges
    }

    pub fn contains(&self, address: u64) -> bool {
        self.last_starting_by(address).is_some_and(|block| address < block.end)
    }

    /// The last block that starts at or before an address.
    pub(super) fn last_starting_by(&self, address: u64) -> Option<&Range<u64>> {
        self.ranges[..self.ranges.partition_point(|block| block.start <= address)].last()
    }

    /// For questions about ascending addresses, from this one on.
    pub fn cursor(&self, address: u64) -> FreeCursor<'_> {
        let passed = self.ranges.partition_point(|block| block.end < address);
        let ahead = &self.ranges[passed..];
        FreeCursor { ahead, next_start: start_of_first(ahead) }
    }
}

/// Answers without a search, as long as no address is lower than the one before.
pub struct FreeCursor<'a> {
    ahead: &'a [Range<u64>],
    /// Where the first block of `ahead` starts. Most addresses are settled by this alone.
    next_start: u64,
}

impl FreeCursor<'_> {
    #[inline(always)]
    pub fn contains(&mut self, address: u64) -> bool {
        address >= self.next_start
            && self.first_ending_after(address).is_some_and(|block| block.start <= address)
    }

    /// Whether a free block ends exactly here.
    #[inline]
    pub(super) fn has_block_ending_at(&mut self, end: u64) -> bool {
        self.first_ending_after(end.wrapping_sub(1)).is_some_and(|block| block.end == end)
    }

    #[inline]
    fn first_ending_after(&mut self, address: u64) -> Option<&Range<u64>> {
        while let [block, rest @ ..] = self.ahead
            && block.end <= address
        {
            self.ahead = rest;
        }
        self.next_start = start_of_first(self.ahead);
        self.ahead.first()
    }
}

#[inline]
fn start_of_first(blocks: &[Range<u64>]) -> u64 {
    blocks.first().map_or(u64::MAX, |block| block.start)
}
