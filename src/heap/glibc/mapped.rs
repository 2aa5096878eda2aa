//! Large blocks, to which malloc gives pages of their own. Nothing lists them.

use std::ops::Range;

use super::chunk::{Chunks, Field, IS_MAPPED};
use crate::debuggee::headers::PAGE;
use crate::image::AddressSpace;

/// `DEFAULT_MMAP_MAX`: malloc maps no more chunks than this.
const MAX_CHUNKS: usize = 1 << 16;

/// How many pages back from an address its chunk is sought.
const MAX_PAGES_BACK: usize = 256;

pub fn block_at(space: &AddressSpace, chunks: &Chunks, address: u64) -> Option<Range<u64>> {
    let mapping = space.mapping_at(address).filter(|mapping| mapping.file.is_none())?;
    let Range { start, end } = mapping.range;
    let block_on = |page: u64| block_on_page(chunks, page).filter(|block| block.end <= end);

    // The kernel joins neighbouring mappings, so one can be a row of such chunks.
    let row = std::iter::successors(block_on(start), |previous| block_on(previous.end));
    if let Some(block) = row.take(MAX_CHUNKS).find(|block| block.contains(&address)) {
        return Some(block);
    }

    // It can also start with something else.
    let pages_back = (start / PAGE..=address / PAGE).rev().take(MAX_PAGES_BACK);
    let nearest = pages_back.map(|number| number * PAGE).find_map(block_on)?;
    nearest.contains(&address).then_some(nearest)
}

/// A mapped chunk has `IS_MMAPPED` as its only flag, and ends with a page. Its `mchunk_prev_size`
/// is the padding before it.
fn block_on_page(chunks: &Chunks, page: u64) -> Option<Range<u64>> {
    let chunk = chunks.aligned(page);
    let size = chunks.field(chunk, Field::Size)?.checked_sub(IS_MAPPED)?;
    let end = chunk.checked_add(size)?;

    let is_sound = size > PAGE
        && end.is_multiple_of(PAGE)
        && chunks.field(chunk, Field::PreviousSize)? == chunk.wrapping_sub(page);
    is_sound.then(|| chunks.block_start(chunk)..end)
}
