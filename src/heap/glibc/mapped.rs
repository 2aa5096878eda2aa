//! Large blocks, to which malloc gives pages of their own. Nothing lists them.

use std::ops::Range;

use super::chunk::{Chunks, Field, IS_MAPPED};
use crate::debuggee::headers::PAGE;

/// `DEFAULT_MMAP_MAX`: malloc maps no more chunks than this.
const MAX_CHUNKS: usize = 1 << 16;

/// How many pages back from an address its chunk is sought.
const MAX_PAGES_BACK: usize = 256;

/// `MMAP_HP`: since glibc 2.43, this bit of `mchunk_prev_size` marks huge pages.
const HAS_HUGE_PAGES: u64 = 1;

pub fn block_at(chunks: &Chunks, address: u64) -> Option<Range<u64>> {
    let mapping = chunks.space.mapping_at(address).filter(|mapping| mapping.file.is_none())?;
    let Range { start, end } = mapping.range;
    let block_on = |page: u64| block_on_page(chunks, page).filter(|block| block.end <= end);

    // The kernel joins neighbouring mappings, so one can be a row of such chunks.
    let next = |previous: &Range<u64>| block_on(previous.end.checked_next_multiple_of(PAGE)?);
    let row = std::iter::successors(block_on(start), next);
    if let Some(block) = row.take(MAX_CHUNKS).find(|block| block.contains(&address)) {
        return Some(block);
    }

    // It can also start with something else.
    let pages_back = (start / PAGE..=address / PAGE).rev().take(MAX_PAGES_BACK);
    let nearest = pages_back.map(|number| number * PAGE).find_map(block_on)?;
    nearest.contains(&address).then_some(nearest)
}

/// Whether malloc seems to have returned this address for a block with pages of its own.
pub fn starts_block(chunks: &Chunks, address: u64) -> bool {
    let page = address - address % PAGE;
    chunks.block_start(chunks.aligned(page)) == address && block_on_page(chunks, page).is_some()
}

/// A mapped chunk has `IS_MMAPPED` as its only flag, and its `mchunk_prev_size` is the padding
/// before it. It ends with a page. Since glibc 2.43 it ends a header short of that, and its block
/// takes one word of the rest, as in a heap.
pub fn block_on_page(chunks: &Chunks, page: u64) -> Option<Range<u64>> {
    let chunk = chunks.aligned(page);
    let size = chunks.field(chunk, Field::Size)?.checked_sub(IS_MAPPED)?;
    let end = chunk.checked_add(size)?;
    let padding = chunks.field(chunk, Field::PreviousSize)? & !HAS_HUGE_PAGES;

    if size == 0 || padding != chunk.wrapping_sub(page) {
        None
    } else if end.is_multiple_of(PAGE) {
        Some(chunks.block_start(chunk)..end)
    } else if chunks.block_start(end).is_multiple_of(PAGE) {
        Some(chunks.block(chunk, size))
    } else {
        None
    }
}
