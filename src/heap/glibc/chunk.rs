//! `struct malloc_chunk`: the size of the chunk before, its own size and flags, and then the
//! block. A free chunk has the links of its list at the start of its block.

use std::ops::Range;

use super::bulk::Bulk;
use crate::debuggee::Cpu;
use crate::debuggee::headers::PAGE;
use crate::image::AddressSpace;

/// `PREV_INUSE`: the chunk before is in no bin. It may still be in a tcache or a fast bin.
pub const PREVIOUS_IN_USE: u64 = 1;
/// `IS_MMAPPED`: the chunk has pages of its own.
pub const IS_MAPPED: u64 = 2;
/// `NON_MAIN_ARENA`
pub const OTHER_ARENA: u64 = 4;
/// `SIZE_BITS`
const FLAGS: u64 = PREVIOUS_IN_USE | IS_MAPPED | OTHER_ARENA;

/// Half of the address space of an x86-64 program. No chunk is that large.
const MAX_SIZE: u64 = 1 << 46;
/// `MALLOC_ALIGNMENT` on i386 since glibc 2.26. Elsewhere it is two words.
const I386_ALIGNMENT: u64 = 16;

/// A live process waits while its lists are followed, and this many links take about 0.1 s.
const MAX_LINKS_WHILE_LIVE: usize = 1 << 19;

/// The words of a `malloc_chunk`, by their index.
#[derive(Clone, Copy)]
pub enum Field {
    /// `mchunk_prev_size`. It is the last word of the block before, unless that is in a bin.
    PreviousSize = 0,
    /// `mchunk_size`, with the flags.
    Size = 1,
    /// `fd`, and also `tcache_entry.next`.
    Forward = 2,
    /// `bk`
    Backward = 3,
}

/// Reads chunks, and knows the target's sizes.
///
/// Most addresses that come here are guesses, so `None` means "no sound chunk is here", whether
/// the bytes are wrong or unreadable. A caller that was promised a chunk reports that as damage.
pub struct Chunks<'a> {
    pub space: &'a AddressSpace,
    /// `SIZE_SZ`
    pub word: u64,
    /// `MALLOC_ALIGNMENT`: that of blocks, and of the sizes of chunks.
    pub alignment: u64,
    /// Set where reading single words is slow.
    pub bulk: Option<Bulk>,
}

impl<'a> Chunks<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        let arch = space.arch();
        let alignment = if arch.cpu == Cpu::X86 { I386_ALIGNMENT } else { 2 * arch.word };
        Self { space, word: arch.word, alignment, bulk: None }
    }

    /// How many links may be followed for a question about one address. `None` for any number.
    pub fn link_limit(&self) -> Option<usize> {
        if self.space.debuggee().is_dump() { None } else { Some(MAX_LINKS_WHILE_LIVE) }
    }

    /// The word with this index in a struct or an array.
    #[inline]
    pub fn word_in(&self, start: u64, index: u64) -> Option<u64> {
        self.space.word(start.wrapping_add(index * self.word)).ok()
    }

    #[inline]
    pub fn field(&self, chunk: u64, field: Field) -> Option<u64> {
        self.word_in(chunk, field as u64)
    }

    /// The size field or a link of a chunk that a free list leads to.
    #[inline]
    pub fn listed_field(&self, chunk: u64, field: Field) -> Option<u64> {
        if let Some(bulk) = &self.bulk
            && let Some(value) = bulk.field(self, chunk, field)
        {
            return Some(value);
        }
        self.field(chunk, field)
    }

    /// `MINSIZE`: room for all four fields.
    pub fn smallest(&self) -> u64 {
        4 * self.word
    }

    /// `chunk2mem`
    pub fn block_start(&self, chunk: u64) -> u64 {
        chunk.wrapping_add(2 * self.word)
    }

    /// `mem2chunk`
    pub fn of_block(&self, start: u64) -> u64 {
        start.wrapping_sub(2 * self.word)
    }

    /// A block includes the first word of the next chunk.
    pub fn block(&self, chunk: u64, size: u64) -> Range<u64> {
        self.block_start(chunk)..chunk.saturating_add(size).saturating_add(self.word)
    }

    /// Whether a chunk can start here.
    pub fn is_aligned(&self, chunk: u64) -> bool {
        self.block_start(chunk) & (self.alignment - 1) == 0
    }

    /// The first place at or after an address where a chunk can start.
    pub fn aligned(&self, address: u64) -> u64 {
        let mask = self.alignment - 1;
        self.of_block(self.block_start(address).wrapping_add(mask) & !mask)
    }

    /// The last place where a chunk can start and have an address in its block.
    pub fn last_place_for(&self, address: u64) -> u64 {
        self.aligned(self.of_block(address).wrapping_sub(self.alignment - 1))
    }

    /// The size in a size field, if it can be that of a chunk in a heap.
    #[inline]
    pub fn size_in(&self, field: u64) -> Option<u64> {
        let size = field & !FLAGS;
        let is_sound = field & IS_MAPPED == 0
            && (self.smallest()..MAX_SIZE).contains(&size)
            && size & (self.alignment - 1) == 0;
        is_sound.then_some(size)
    }

    /// The size of the chunk at an address, if there can be one.
    #[inline]
    pub fn size(&self, chunk: u64) -> Option<u64> {
        if !self.is_aligned(chunk) {
            return None;
        }
        self.size_in(self.field(chunk, Field::Size)?)
    }

    /// The top chunk ends with a page, which on i386 leaves its size unaligned.
    pub fn top_size(&self, top: u64) -> Option<u64> {
        let size = self.field(top, Field::Size)? & !FLAGS;
        let is_sound = (1..MAX_SIZE).contains(&size) && top.wrapping_add(size).is_multiple_of(PAGE);
        is_sound.then_some(size)
    }
}
