//! How much of the heap is in use, and how much of that the counted objects take.

use std::ops::Range;

use super::coverage::is_freed_memory_unknown;
use super::judge::LEAST_LARGE_BLOCK;
use super::nesting::Weighed;
use crate::debuggee::headers::PAGE;
use crate::debuggee::ranges;
use crate::heap::{Heap, Piece};
use crate::image::AddressSpace;

/// The low bits of a size in a header, which an allocator may use for flags.
const SIZE_FLAGS: u64 = 7;

/// How many objects of one class, in no other object, lie in each page outside the heap's regions.
/// Only after the scan is it known which of those pages belong to large blocks.
#[derive(Default)]
pub(super) struct OutsideRegions(Vec<(u64, i64)>);

impl OutsideRegions {
    /// A change of -1 takes back an object that has turned out to lie in another.
    pub fn note(&mut self, address: u64, change: i64) {
        match self.0.last_mut() {
            Some((known, count)) if *known / PAGE == address / PAGE => *count += change,
            _ => self.0.push((address, change)),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    fn count_outside(&self, blocks: &[Range<u64>]) -> u64 {
        let outside = self.0.iter().filter(|(address, _)| !ranges::covers(blocks, *address));
        outside.map(|(_, count)| count).sum::<i64>().max(0) as u64
    }
}

/// The blocks with pages of their own that start in a piece. The second word of their first page
/// is the size of those pages, which spares asking the allocator about every page.
pub(super) fn large_blocks_in(
    space: &AddressSpace,
    heap: &Heap,
    piece: &Piece,
) -> impl Iterator<Item = Range<u64>> {
    let range = piece.range();
    let room = space.mapping_at(range.start).map_or(0, |mapping| mapping.range.end);
    let first_page = range.start.checked_next_multiple_of(PAGE).unwrap_or(range.end);
    (first_page..range.end).step_by(PAGE as usize).filter_map(move |page| {
        let size = piece.word(page + piece.arch().word).unwrap_or(0) & !SIZE_FLAGS;
        let may_be_header = size.is_multiple_of(PAGE)
            && (LEAST_LARGE_BLOCK..=room.saturating_sub(page)).contains(&size);
        // A header and its padding take up to two pages.
        let block = may_be_header.then(|| heap.block_at(page + 2 * PAGE))??;
        (!heap.free_blocks().contains(block.start)).then_some(block)
    })
}

/// The bytes of the blocks in use, with their headers. `None` if the allocator is not read.
pub(super) fn bytes_in_use(
    space: &AddressSpace,
    heap: &Heap,
    large_blocks: &[Range<u64>],
) -> Option<u64> {
    if is_freed_memory_unknown(heap) {
        return None;
    }
    let free = heap.free_blocks().ranges();
    let in_use = |region: &Range<u64>| {
        let free_bytes: u64 = ranges::inside(region, free).map(|part| ranges::size(&part)).sum();
        ranges::size(region).saturating_sub(free_bytes)
    };
    // A region may take in addresses that are only reserved.
    let mappings = space.debuggee().mappings().iter();
    let reserved: Vec<_> =
        mappings.filter(|mapping| !mapping.writable).map(|mapping| mapping.range.clone()).collect();
    let regions = ranges::joined(heap.block_areas().collect());
    let usable = regions.iter().flat_map(|region| ranges::outside(region, &reserved));
    let in_regions = usable.map(|region| in_use(&region)).fold(0, u64::saturating_add);
    (!regions.is_empty()).then(|| in_regions.saturating_add(ranges::total_size(large_blocks)))
}

/// The bytes of the objects that are in globals, or in memory that the program has mapped itself.
pub(super) fn bytes_outside_heap(classes: &[Weighed], large_blocks: &[Range<u64>]) -> u64 {
    let bytes = |class: &Weighed| {
        class.row.counts.outside_regions.count_outside(large_blocks).saturating_mul(class.size)
    };
    classes.iter().map(bytes).fold(0, u64::saturating_add)
}
