//! Following one free list, which the program may have damaged.

use super::arena::Arena;
use super::chunk::{Chunks, Field};
use crate::heap::{FreeBlock, List};

/// What follows the last chunk of a tcache or a fast bin.
pub const END_OF_LIST: u64 = 0;

/// Chunks on one list. A heap of 4 GB has room for about this many.
const MAX_LENGTH: u64 = 1 << 27;

/// `PROTECT_PTR`: since glibc 2.32, a single link is XORed with its own address, shifted this far.
const MANGLING_SHIFT: u32 = 12;

/// A free list that leads nowhere, goes round in a circle, or is too long to follow.
#[derive(Clone, Copy, Debug)]
pub struct Broken;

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
    /// Single links that point at blocks.
    Tcache,
    /// Single links that point at chunks.
    FastBin,
    Bin(Direction),
}

/// The blocks of one list. After a [`Broken`] it ends.
pub struct Walk<'a> {
    chunks: &'a Chunks<'a>,
    links: Links,
    /// `None` if the link to it is broken.
    next: Option<u64>,
    /// What the last chunk links to.
    end: u64,
    length: u64,
    /// A chunk that has been passed. A double free makes a cycle, which soon comes back to it.
    checkpoint: u64,
}

impl<'a> Walk<'a> {
    pub fn tcache(chunks: &'a Chunks, first_chunk: u64) -> Self {
        Self::new(chunks, Links::Tcache, Some(first_chunk), END_OF_LIST)
    }

    /// `head` is the address of an entry of `fastbinsY`, which is never mangled.
    pub fn fast_bin(chunks: &'a Chunks, head: u64) -> Self {
        Self::new(chunks, Links::FastBin, chunks.word_in(head, 0), END_OF_LIST)
    }

    pub fn bin(chunks: &'a Chunks, bin: u64, direction: Direction) -> Self {
        Self::new(chunks, Links::Bin(direction), chunks.field(bin, direction.link()), bin)
    }

    fn new(chunks: &'a Chunks, links: Links, first: Option<u64>, end: u64) -> Self {
        Self { chunks, links, next: first, end, length: 0, checkpoint: end }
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
        let size = chunks.size(chunk).ok_or(Broken)?;

        // Brent's method: moving the checkpoint ever more rarely finds a cycle of any length.
        if self.length.is_power_of_two() {
            self.checkpoint = chunk;
        }

        let (list, next) = match self.links {
            Links::Tcache => (List::Tcache, next_in_tcache(chunks, chunk, size)),
            Links::FastBin => (List::FastBin, next_in_fast_bin(chunks, chunk, size)),
            Links::Bin(direction) => (List::Bin, next_in_bin(chunks, chunk, direction)),
        };
        self.next = next;
        Ok(FreeBlock { range: chunks.block(chunk, size), list })
    }
}

impl Iterator for Walk<'_> {
    type Item = Step;

    #[inline]
    fn next(&mut self) -> Option<Step> {
        if self.next == Some(self.end) {
            return None;
        }
        let step = self.step();
        if step.is_err() {
            self.next = Some(self.end);
        }
        Some(step)
    }
}

/// The free space at the end of an arena's newest heap.
pub fn top(chunks: &Chunks, arena: &Arena) -> Step {
    if arena.top.is_empty() {
        return Err(Broken);
    }
    // A heap that has shrunk keeps accessible pages beyond its top chunk.
    let end = arena.heap_at(arena.top.start).map_or(arena.top.end, |heap| heap.end);
    Ok(FreeBlock { range: chunks.block_start(arena.top.start)..end, list: List::Top })
}

/// A chunk's neighbour in a bin, if that links back to it.
#[inline]
pub fn next_in_bin(chunks: &Chunks, chunk: u64, direction: Direction) -> Option<u64> {
    let next = chunks.field(chunk, direction.link())?;
    (chunks.field(next, direction.link_back()) == Some(chunk)).then_some(next)
}

pub fn next_in_fast_bin(chunks: &Chunks, chunk: u64, size: u64) -> Option<u64> {
    follow_single_link(chunks, chunk, size, |next_chunk| next_chunk)
}

fn next_in_tcache(chunks: &Chunks, chunk: u64, size: u64) -> Option<u64> {
    follow_single_link(chunks, chunk, size, |next_block| chunks.of_block(next_block))
}

/// Reads a link as mangled, and then as plain. The wrong reading is neither null nor a chunk of
/// the same size, so glibc's version need not be known.
#[inline]
fn follow_single_link(
    chunks: &Chunks,
    chunk: u64,
    size: u64,
    chunk_of_link: impl Fn(u64) -> u64,
) -> Option<u64> {
    let plain = chunks.field(chunk, Field::Forward)?;
    let unmangled = plain ^ (chunks.block_start(chunk) >> MANGLING_SHIFT);

    for link in [unmangled, plain] {
        if link == 0 {
            return Some(END_OF_LIST);
        }
        let next = chunk_of_link(link);
        if chunks.size(next) == Some(size) {
            return Some(next);
        }
    }
    None
}
