//! Every block that is in use.

use std::ops::Range;

use super::{Glibc, mapped};
use crate::debuggee::headers::PAGE;
use crate::debuggee::ranges;
use crate::heap::{Allocator, Piece, Unchecked};

pub fn add_blocks(glibc: &Glibc, blocks: &mut Vec<Range<u64>>) -> Result<(), Unchecked> {
    if glibc.arenas().iter().any(|arena| arena.is_scattered) {
        return Err(Unchecked::HeapsNotListed);
    }
    let mut heaps = glibc.regions();
    heaps.sort_by_key(|heap| heap.start);
    let mut mapped = mapped_blocks(glibc, &heaps).into_iter().peekable();

    for heap in &heaps {
        blocks.extend(std::iter::from_fn(|| mapped.next_if(|block| block.start < heap.start)));
        add_blocks_of_heap(glibc, heap, blocks)?;
    }
    blocks.extend(mapped);
    Ok(())
}

fn add_blocks_of_heap(
    glibc: &Glibc,
    heap: &Range<u64>,
    blocks: &mut Vec<Range<u64>>,
) -> Result<(), Unchecked> {
    let chunks = glibc.chunks();
    let mut tops = glibc.arenas().iter().map(|arena| arena.top.start);
    // A heap that its arena has left ends with two headers that are no chunks.
    let fence = heap.end.saturating_sub(chunks.smallest() + chunks.alignment);
    let top = tops.find(|top| heap.contains(top));
    let mut free = glibc.free_blocks().cursor(heap.start);

    // A dump lends its bytes, which spares a search for each chunk.
    let lent = glibc.space.debuggee().borrow(heap.start).unwrap_or_default();
    let piece = Piece::new(glibc.space, heap.start, lent);

    let mut chunk = heap.start;
    while chunk < top.unwrap_or(fence) {
        let field =
            piece.word(chunk.wrapping_add(chunks.word)).map_err(|_| Unchecked::BrokenLists)?;
        let size = chunks.size_in(field).ok_or(Unchecked::BrokenLists)?;
        let block = chunks.block(chunk, size);
        if !free.contains(block.start) && !glibc.tcaches().contains(block.start) {
            blocks.push(block);
        }
        chunk = chunk.saturating_add(size);
    }
    // Damaged sizes hardly ever add up.
    if top.map_or(chunk <= heap.end, |top| chunk == top) {
        Ok(())
    } else {
        Err(Unchecked::BrokenLists)
    }
}

/// Nothing lists these, so each page that the program has used is looked at. `heaps` are sorted.
fn mapped_blocks(glibc: &Glibc, heaps: &[Range<u64>]) -> Vec<Range<u64>> {
    let debuggee = glibc.space.debuggee();
    let mut blocks: Vec<Range<u64>> = Vec::new();
    let mappings = debuggee.mappings().iter();
    for mapping in mappings.filter(|mapping| mapping.writable && mapping.file.is_none()) {
        let others = ranges::outside(&mapping.range, heaps);
        for held in others.into_iter().flat_map(|range| debuggee.held(range)) {
            let pages = held.start.div_ceil(PAGE)..held.end.div_ceil(PAGE);
            for page in pages.map(|number| number * PAGE) {
                if blocks.last().is_none_or(|last| last.end <= page) {
                    let block = mapped::block_on_page(glibc.chunks(), page);
                    blocks.extend(block.filter(|block| block.end <= mapping.range.end));
                }
            }
        }
    }
    blocks.retain(|block| !glibc.free_blocks().contains(block.start));
    blocks
}
