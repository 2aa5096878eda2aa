//! All blocks in use, numbered in address order, and a quick way from a pointer to its block.

use std::ops::Range;

/// Blocks that are further apart than this get separate tables.
const LEAST_GAP: u64 = 16 << 20;
/// About so many blocks share an entry of a table. They then fill one cache line.
const BLOCKS_PER_ENTRY: u64 = 4;

/// The number of a block. There may be hundreds of millions, so it is kept small.
pub type BlockId = u32;

pub struct Blocks {
    /// Sorted and disjoint.
    ranges: Vec<Range<u64>>,
    clusters: Vec<Cluster>,
}

/// Blocks that lie close together. Their span is cut into equal steps.
struct Cluster {
    span: Range<u64>,
    /// A step has 2 to the power of this many bytes.
    step_bits: u32,
    /// For the start of each step, and the end of the last: the first block that ends after it.
    first_blocks: Vec<BlockId>,
}

impl Blocks {
    /// There are fewer ranges than `BlockId::MAX`. Of those that overlap, the first is kept.
    pub(super) fn new(mut ranges: Vec<Range<u64>>) -> Self {
        if !ranges.is_sorted_by_key(|range| range.start) {
            ranges.sort_by_key(|range| range.start);
        }
        ranges.retain(|range| !range.is_empty());
        ranges.dedup_by(|next, kept| next.start < kept.end);

        let mut first = 0;
        let mut clusters = Vec::new();
        for near in ranges.chunk_by(|earlier, later| later.start - earlier.end < LEAST_GAP) {
            clusters.push(Cluster::new(near, first));
            first += near.len() as BlockId;
        }
        Self { ranges, clusters }
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.ranges
    }

    pub fn range(&self, block: BlockId) -> &Range<u64> {
        &self.ranges[block as usize]
    }

    pub fn size(&self, block: BlockId) -> u64 {
        let range = self.range(block);
        range.end - range.start
    }

    /// From the start of the first to the end of the last.
    pub fn span(&self) -> Range<u64> {
        match (self.ranges.first(), self.ranges.last()) {
            (Some(first), Some(last)) => first.start..last.end,
            _ => 0..0,
        }
    }

    #[inline]
    pub fn around(&self, address: u64) -> Option<BlockId> {
        let after = self.clusters.partition_point(|cluster| cluster.span.start <= address);
        let cluster = self.clusters[..after].last().filter(|last| address < last.span.end)?;
        let step = ((address - cluster.span.start) >> cluster.step_bits) as usize;
        let (first, last) = (cluster.first_blocks[step], cluster.first_blocks[step + 1]);

        let candidates = &self.ranges[first as usize..last as usize];
        let block = first + candidates.partition_point(|range| range.end <= address) as BlockId;
        self.ranges.get(block as usize)?.contains(&address).then_some(block)
    }

    /// Like [`Self::around`], for addresses that ascend from `start`.
    pub fn ascending(&self, start: u64) -> impl FnMut(u64) -> Option<BlockId> {
        let mut next = self.ranges.partition_point(|range| range.end <= start);
        move |address| {
            while self.ranges.get(next)?.end <= address {
                next += 1;
            }
            (self.ranges[next].start <= address).then_some(next as BlockId)
        }
    }
}

impl Cluster {
    /// `ranges` are not empty, and `first` is the number of the first of them.
    fn new(ranges: &[Range<u64>], first: BlockId) -> Self {
        let span = ranges[0].start..ranges[ranges.len() - 1].end;
        let size = span.end - span.start;
        let step_bits = (size / (ranges.len() as u64).div_ceil(BLOCKS_PER_ENTRY)).max(1).ilog2();

        let mut passed = 0;
        let first_after = |step: u64| {
            let start = span.start.saturating_add(step.saturating_mul(1 << step_bits));
            passed += ranges[passed..].iter().take_while(|range| range.end <= start).count();
            first + passed as BlockId
        };
        let first_blocks = (0..=(size >> step_bits) + 1).map(first_after).collect();
        Self { span, step_bits, first_blocks }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edge_of_every_block_is_found_as_a_plain_search_finds_it() {
        let sizes = [8, 16, 16, 4096, 24, 3 << 20, 8, 8, 8, 8, 8, 200, 40 << 20];
        let gaps = [0, 0, 8, 0, 1 << 30, 16, 0];
        let mut ranges = Vec::new();
        let mut end = 0x1000;
        for (size, gap) in sizes.iter().cycle().zip(gaps.iter().cycle()).take(500) {
            ranges.push(end + gap..end + gap + size);
            end += gap + size;
        }

        let blocks = Blocks::new(ranges.iter().rev().cloned().collect());
        for range in &ranges {
            for address in [range.start - 1, range.start, range.end - 1, range.end] {
                let wanted = ranges.iter().position(|range| range.contains(&address));
                assert_eq!(blocks.around(address).map(|block| block as usize), wanted);
            }
        }
    }
}
