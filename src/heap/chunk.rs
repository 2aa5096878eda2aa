//! The layout of a chunk: the previous one's size, its own size and flags, then the user's bytes.

use std::ops::Range;

use crate::debuggee::Cpu;
use crate::image::AddressSpace;

pub const PREVIOUS_IN_USE: u64 = 1;
pub const IS_MAPPED: u64 = 2;
pub const OTHER_ARENA: u64 = 4;
const FLAGS: u64 = 7;

pub struct Chunks<'a> {
    space: &'a AddressSpace,
    pub word: u64,
    /// Of what malloc returns.
    pub alignment: u64,
}

impl<'a> Chunks<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        let arch = space.arch();
        let alignment = if arch.cpu == Cpu::X86 { 16 } else { 2 * arch.word };
        Self { space, word: arch.word, alignment }
    }

    pub fn field(&self, record: u64, index: u64) -> Option<u64> {
        self.space.word(record.wrapping_add(index * self.word)).ok()
    }

    /// The second `int` of a `malloc_state`.
    pub fn flags_of_arena(&self, arena: u64) -> Option<u64> {
        self.space.unsigned(arena.wrapping_add(4), 4).ok()
    }

    pub fn smallest(&self) -> u64 {
        4 * self.word
    }

    pub fn user_start(&self, chunk: u64) -> u64 {
        chunk.wrapping_add(2 * self.word)
    }

    pub fn of_user(&self, start: u64) -> u64 {
        start.wrapping_sub(2 * self.word)
    }

    /// The user's bytes include the first word of the next chunk.
    pub fn user_range(&self, chunk: u64, size: u64) -> Range<u64> {
        self.user_start(chunk)..chunk.saturating_add(size).saturating_add(self.word)
    }

    /// The first place at or after an address where a chunk can start.
    pub fn aligned(&self, address: u64) -> u64 {
        self.of_user(
            self.user_start(address).wrapping_add(self.alignment - 1) & !(self.alignment - 1),
        )
    }

    /// The size in a size field, if it can be one.
    pub fn size_in(&self, field: u64) -> Option<u64> {
        let size = field & !FLAGS;
        (field & IS_MAPPED == 0
            && size >= self.smallest()
            && size & (self.alignment - 1) == 0
            && size < 1 << 46)
            .then_some(size)
    }

    pub fn size(&self, chunk: u64) -> Option<u64> {
        self.size_in(self.field(chunk, 1).filter(|_| self.aligned(chunk) == chunk)?)
    }

    /// The top chunk ends with a page, which on i386 leaves its size unaligned.
    pub fn top_size(&self, top: u64) -> Option<u64> {
        Some(self.field(top, 1)? & !FLAGS)
            .filter(|size| *size < 1 << 46 && top.wrapping_add(*size) % 8 == 0)
    }

    /// Follows a link of a tcache or fast bin. Since glibc 2.32 it is mixed with its own address.
    /// The wrong reading is never null or a chunk of the same size, so both can be tried.
    pub fn next_cached(&self, chunk: u64, size: u64, points_at_user: bool) -> Option<u64> {
        let (place, stored) = (self.user_start(chunk), self.field(chunk, 2)?);
        let as_chunk = |link: u64| match link {
            0 => Some(0),
            _ => Some(if points_at_user { self.of_user(link) } else { link })
                .filter(|it| self.size(*it) == Some(size)),
        };
        as_chunk(stored ^ place >> 12).or_else(|| as_chunk(stored))
    }
}
