//! `base_t`: the memory that one arena's records are cut from.

use std::ops::Range;

use super::layout::WORD;
use crate::image::AddressSpace;

/// Each block of a base starts on such a boundary, with its size and the address of the one before.
const BLOCK_ALIGNMENT: u64 = 2 << 20;
/// The base itself follows the header of its first block.
const BASE_IN_BLOCK: u64 = 0xc0;
/// The arena follows the base, and starts before this.
const MAX_ARENA_IN_BLOCK: u64 = 64 << 10;
const ARENA_ALIGNMENT: u64 = 64;
/// Where `base_t` has its newest block.
const NEWEST_BLOCK: u64 = 160;
/// Each block is larger than the last, so there are few.
const MAX_BLOCKS: usize = 256;

/// Where the base would be, if there is an arena at this address. It reads nothing.
pub fn of_arena(arena: u64) -> Option<u64> {
    let offset = arena % BLOCK_ALIGNMENT;
    let fits = offset > BASE_IN_BLOCK && offset < MAX_ARENA_IN_BLOCK && arena > offset;
    (fits && arena.is_multiple_of(ARENA_ALIGNMENT)).then(|| arena - offset + BASE_IN_BLOCK)
}

/// `None` unless this is the base of the arena with this index, and its list of blocks is whole.
pub fn blocks(space: &AddressSpace, base: u64, index: u64) -> Option<Vec<Range<u64>>> {
    if space.unsigned(base, size_of::<u32>() as u64) != Ok(index) {
        return None;
    }
    let mut blocks = Vec::new();
    let mut block = space.word(base + NEWEST_BLOCK).ok()?;
    while block != 0 {
        if blocks.len() == MAX_BLOCKS || !block.is_multiple_of(BLOCK_ALIGNMENT) {
            return None;
        }
        blocks.push(block..block.checked_add(space.word(block).ok()?)?);
        block = space.word(block + WORD).ok()?;
    }
    blocks.last()?.contains(&base).then_some(blocks)
}
