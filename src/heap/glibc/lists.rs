//! Following one free list, which the program may have damaged.

use super::arena::Arena;
use super::chunk::{Chunks, Field, IS_MAPPED};
use crate::heap::{FreeBlock, List};

/// What follows the last chunk of a tcache or a fast bin.
const END_OF_LIST: u64 = 0;

/// Chunks on one list. A heap of 4 GB has room for about this many.
const MAX_LENGTH: u64 = 1 << 27;

/// `PROTECT_PTR`: since glibc 2.32, a single link is XORed with its own address, shifted this far.
const MANGLING_SHIFT: u32 = 12;

/// A free list that leads nowhere, goes round in a circle, or is too long to follow.
#[derive(Clone, Copy, Debug)]
pub struct Broken;

/// Why a search that has not found an address on the lists cannot say that it is on none.
#[derive(Clone, Copy, Debug)]
pub enum Unsettled {
    Broken,
    /// It has reached [`Chunks::link_limit`].
    TooLong,
}

pub type Step = Result<FreeBlock, Broken>;

/// A way along a bin, which is a ring with links in both directions.
#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    fn link(self) -> Field {
        match self {
            Self::Forward => Field::Forward,
            Self::Backward => Field::Backward,
        }
    }

    fn link_back(self) -> Field {
        match self {
            Self::Forward => Field::Backward,
            Self::Backward => Field::Forward,
        }
    }
}

#[derive(Clone, Copy)]
enum Links {
    /// Single links that point at blocks of one size.
    Tcache,
    /// Single links that point at blocks in ascending order of size.
    LargeTcache,
    /// Single links that point at chunks of one size.
    FastBin,
    Bin(Direction),
}

/// How single links are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// The first link will tell: its wrong reading is neither null nor a chunk of the same size.
    Unknown,
    Plain,
    Mangled,
}

/// The blocks of one list. After a [`Broken`] it ends.
#[derive(Clone)]
pub struct Walk<'a> {
    chunks: &'a Chunks<'a>,
    links: Links,
    encoding: Encoding,
    /// `None` if the link to it is broken.
    next: Option<u64>,
    /// What the last chunk links to.
    end: u64,
    length: u64,
    /// What malloc says the length is, or zero.
    counted_length: u64,
    /// A chunk that has been passed. A double free makes a cycle, which soon comes back to it.
    checkpoint: u64,
}

impl<'a> Walk<'a> {
    /// A class of a tcache up to glibc 2.41. `entry` is its first block, or null.
    pub fn counted_tcache(chunks: &'a Chunks, entry: u64, counted_length: u64) -> Self {
        Self { counted_length, ..Self::from_entry(chunks, Links::Tcache, entry) }
    }

    /// A small class of a later tcache.
    pub fn mangled_tcache(chunks: &'a Chunks, entry: u64) -> Self {
        Self { encoding: Encoding::Mangled, ..Self::from_entry(chunks, Links::Tcache, entry) }
    }

    pub fn large_tcache(chunks: &'a Chunks, entry: u64) -> Self {
        Self { encoding: Encoding::Mangled, ..Self::from_entry(chunks, Links::LargeTcache, entry) }
    }

    /// `head` is the address of an entry of `fastbinsY`, which is never mangled.
    pub fn fast_bin(chunks: &'a Chunks, head: u64) -> Self {
        Self::new(chunks, Links::FastBin, chunks.word_in(head, 0), END_OF_LIST)
    }

    pub fn bin(chunks: &'a Chunks, bin: u64, direction: Direction) -> Self {
        Self::new(chunks, Links::Bin(direction), chunks.field(bin, direction.link()), bin)
    }

    fn from_entry(chunks: &'a Chunks, links: Links, entry: u64) -> Self {
        let first = if entry == 0 { END_OF_LIST } else { chunks.of_block(entry) };
        Self::new(chunks, links, Some(first), END_OF_LIST)
    }

    fn new(chunks: &'a Chunks, links: Links, first: Option<u64>, end: u64) -> Self {
        Self {
            chunks,
            links,
            encoding: Encoding::Unknown,
            next: first,
            end,
            length: 0,
            counted_length: 0,
            checkpoint: end,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.next == Some(self.end)
    }

    /// Whether a chunk's first word could be a link of this list, which has single links.
    pub fn could_hold(&self, chunk: u64, size: u64) -> bool {
        let mut probe = self.clone();
        // The first step learns the encoding. An empty list has none to show, and then a null is
        // far more likely to be the program's own.
        probe.next();
        let is_null = self.chunks.field(chunk, Field::Forward) == Some(0);
        (probe.encoding == Encoding::Plain || !is_null) && probe.single_link(chunk, size).is_some()
    }

    /// Gives a chunk's block even if its own link is spoilt, as use after free leaves it.
    #[inline]
    fn step(&mut self) -> Step {
        let chunks = self.chunks;
        let chunk = self.next.ok_or(Broken)?;
        self.length += 1;
        if chunk == self.checkpoint || self.length >= MAX_LENGTH {
            return Err(Broken);
        }
        let size = self.size(chunk).ok_or(Broken)?;

        // Brent's method: moving the checkpoint ever more rarely finds a cycle of any length.
        if self.length.is_power_of_two() {
            self.checkpoint = chunk;
        }

        let (list, next) = match self.links {
            Links::Tcache | Links::LargeTcache => (List::Tcache, self.single_link(chunk, size)),
            Links::FastBin => (List::FastBin, self.single_link(chunk, size)),
            Links::Bin(direction) => (List::Bin, next_in_bin(chunks, chunk, direction)),
        };
        self.next = next;
        Ok(FreeBlock { range: chunks.block(chunk, size), list })
    }

    #[inline]
    fn size(&self, chunk: u64) -> Option<u64> {
        if !self.chunks.is_aligned(chunk) {
            return None;
        }
        let field = self.chunks.listed_field(chunk, Field::Size)?;
        match self.links {
            Links::LargeTcache => self.chunks.size_in(field & !IS_MAPPED),
            _ => self.chunks.size_in(field),
        }
    }

    #[inline]
    fn single_link(&mut self, chunk: u64, size: u64) -> Option<u64> {
        let stored = self.chunks.listed_field(chunk, Field::Forward)?;
        if self.encoding != Encoding::Plain
            && let Some(next) = self.target(mangled(self.chunks, chunk, stored), size)
        {
            self.encoding = Encoding::Mangled;
            return Some(next);
        }

        // A link that the program has zeroed must not pass for the end of the list.
        let ends_early = stored == 0 && self.length < self.counted_length;
        if self.encoding == Encoding::Mangled || ends_early {
            return None;
        }
        let next = self.target(stored, size)?;
        self.encoding = Encoding::Plain;
        Some(next)
    }

    /// Where a plain link leads, if that can follow a chunk of this size.
    #[inline]
    fn target(&self, link: u64, size: u64) -> Option<u64> {
        if link == 0 {
            return Some(END_OF_LIST);
        }
        let next = match self.links {
            Links::FastBin => link,
            _ => self.chunks.of_block(link),
        };
        let next_size = self.size(next)?;
        let can_follow = match self.links {
            Links::LargeTcache => next_size >= size,
            _ => next_size == size,
        };
        can_follow.then_some(next)
    }
}

impl Iterator for Walk<'_> {
    type Item = Step;

    #[inline]
    fn next(&mut self) -> Option<Step> {
        if self.has_ended() {
            return None;
        }
        let step = self.step();
        if step.is_err() {
            self.next = Some(self.end);
        }
        Some(step)
    }
}

/// The free space at the end of an arena's newest heap, if it is known where that ends.
pub fn top(chunks: &Chunks, arena: &Arena) -> Option<FreeBlock> {
    // A heap that has shrunk keeps accessible pages beyond its top chunk.
    let end = arena.heap_at(arena.top.start).map_or(arena.top.end, |heap| heap.end);
    let range = chunks.block_start(arena.top.start)..end;
    (!range.is_empty()).then_some(FreeBlock { range, list: List::Top })
}

/// A chunk's neighbour in a bin, if that links back to it.
#[inline]
pub fn next_in_bin(chunks: &Chunks, chunk: u64, direction: Direction) -> Option<u64> {
    let next = chunks.listed_field(chunk, direction.link())?;
    (chunks.listed_field(next, direction.link_back()) == Some(chunk)).then_some(next)
}

/// Mangles a chunk's single link, or undoes that.
#[inline]
pub fn mangled(chunks: &Chunks, chunk: u64, link: u64) -> u64 {
    link ^ (chunks.block_start(chunk) >> MANGLING_SHIFT)
}
