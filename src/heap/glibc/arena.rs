//! Finding malloc's arenas and the memory that each one manages.

use std::collections::BTreeMap;
use std::ops::Range;

use tracing::debug;

use super::chunk::Chunks;
use super::layout::{ArenaLayout, BINS, FLAGS_OFFSET, INT_SIZE};
use crate::debuggee::headers::PAGE;
use crate::image::{AddressSpace, Module};

/// How libc's file name starts: `libc.so.6`, or before glibc 2.34 as in `libc-2.31.so`.
const LIBC_NAMES: [&str; 2] = ["libc.so", "libc-2."];

/// Limits on the search for `main_arena`, and on what it leads to. Real programs stay far below.
const MAX_SEGMENTS: usize = 4;
const MAX_SEGMENT_SIZE: u64 = 16 << 20;
const MAX_CANDIDATES: usize = 1024;
const MAX_ARENAS: usize = 1 << 12;
const MAX_HEAPS: usize = 1 << 16;

/// `NONCONTIGUOUS_BIT` of `malloc_state.flags`.
const NOT_CONTIGUOUS: u64 = 2;

/// `HEAP_MAX_SIZE`, to which the heaps of the other arenas are aligned.
const HEAP_ALIGNMENT_64_BIT: u64 = 64 << 20;
const HEAP_ALIGNMENT_32_BIT: u64 = 1 << 20;
/// Four huge pages, with the tunable `glibc.malloc.hugetlb` of glibc 2.35.
const HEAP_ALIGNMENT_HUGE_PAGES: u64 = 8 << 20;

/// The indices of the words `ar_ptr`, `prev` and `mprotect_size` in a `heap_info`.
const HEAP_ARENA: u64 = 0;
const HEAP_PREVIOUS: u64 = 1;
const HEAP_ACCESSIBLE_SIZE: u64 = 3;

pub struct Arena {
    /// Of its `malloc_state`.
    address: u64,
    layout: ArenaLayout,
    /// The top chunk. It is empty if its size is damaged or unreadable.
    pub top: Range<u64>,
    /// The newest first. Each starts at its first chunk.
    pub heaps: Vec<Range<u64>>,
    /// `brk` has failed, so the main arena has gone on in mappings that nothing lists.
    pub is_scattered: bool,
}

impl Arena {
    pub fn heap_at(&self, address: u64) -> Option<&Range<u64>> {
        self.heaps.iter().find(|heap| heap.contains(&address))
    }

    /// Where the first link of each fast bin is stored, smallest size first.
    pub fn fast_bins(&self, chunks: &Chunks) -> impl Iterator<Item = u64> {
        let first = self.address.wrapping_add(self.layout.fast_bins);
        (0..self.layout.fast_bin_count).map(move |index| first.wrapping_add(index * chunks.word))
    }

    /// The chunk that each bin poses as.
    pub fn bins(&self) -> impl Iterator<Item = u64> {
        (0..BINS).map(|index| self.address.wrapping_add(self.layout.bin(index)))
    }

    /// The fields that point at chunks, from `fastbinsY` to `bins`.
    pub fn links(&self) -> Range<u64> {
        let start = self.address.wrapping_add(self.layout.fast_bins);
        start..self.address.wrapping_add(self.layout.binmap())
    }
}

/// Why something is not a `malloc_state` of some layout.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Refusal {
    Unreadable,
    /// The `next` fields do not lead back to it.
    RingNotClosed,
    TopOverflows,
}

/// The main arena first. Empty if there is none, or malloc was never called.
pub fn find(space: &AddressSpace, chunks: &Chunks) -> Vec<Arena> {
    let Some(home) = home_of_malloc(space) else {
        debug!("no glibc arena: there is neither a libc nor an executable");
        return Vec::new();
    };

    // Every empty bin but the last is refused, so the log gets only a count for each reason.
    let mut refusals: BTreeMap<Refusal, usize> = BTreeMap::new();
    let segments = home.writable_segments().take(MAX_SEGMENTS);
    for last_bin in segments.flat_map(|segment| empty_bins(space, chunks, segment)) {
        // The arenas form a ring that closes at the main one's start, which tells their layout.
        for layout in ArenaLayout::candidates(chunks) {
            let main = last_bin.wrapping_sub(layout.bin(BINS - 1));
            match (Reader { space, chunks, layout, main }).arenas() {
                Ok(arenas) => {
                    debug!(glibc = layout.versions, ?refusals, "accepted main_arena at {main:#x}");
                    return arenas;
                }
                Err(refusal) => *refusals.entry(refusal).or_default() += 1,
            }
        }
    }
    debug!(module = ?home.name(), ?refusals, "no glibc arena: no guess at main_arena holds");
    Vec::new()
}

/// The module that has `main_arena`: libc, or else a static executable.
fn home_of_malloc(space: &AddressSpace) -> Option<&Module> {
    let is_libc = |module: &&Module| LIBC_NAMES.iter().any(|name| module.name().starts_with(name));
    let modules = space.modules();
    modules.iter().find(is_libc).or_else(|| modules.iter().find(|module| module.is_executable))
}

/// What looks like an empty bin in a segment: both of its links point at itself. An arena's last
/// bin is never used, so it is among these.
fn empty_bins(space: &AddressSpace, chunks: &Chunks, segment: Range<u64>) -> Vec<u64> {
    let Some(start) = segment.start.checked_next_multiple_of(chunks.word) else {
        return Vec::new();
    };
    let bytes = space.bytes(start..segment.end.min(start.saturating_add(MAX_SEGMENT_SIZE)));
    let words: Vec<_> = space.arch().words(&bytes).collect();

    let bins = (0..).zip(words.windows(2)).filter_map(|(index, links)| {
        let bin = chunks.of_block(start + index * chunks.word);
        (links == [bin, bin]).then_some(bin)
    });
    bins.take(MAX_CANDIDATES).collect()
}

/// Reads arenas on one guess at their layout and at the address of the main one.
struct Reader<'a> {
    space: &'a AddressSpace,
    chunks: &'a Chunks<'a>,
    layout: ArenaLayout,
    main: u64,
}

impl Reader<'_> {
    fn arenas(&self) -> Result<Vec<Arena>, Refusal> {
        self.ring()?.into_iter().map(|address| self.arena(address)).collect()
    }

    fn field(&self, arena: u64, offset: u64) -> Result<u64, Refusal> {
        self.space.word(arena.wrapping_add(offset)).map_err(|_| Refusal::Unreadable)
    }

    fn ring(&self) -> Result<Vec<u64>, Refusal> {
        let mut addresses = vec![self.main];
        let mut next = self.field(self.main, self.layout.next())?;
        while next != self.main {
            if addresses.len() >= MAX_ARENAS || addresses.contains(&next) {
                return Err(Refusal::RingNotClosed);
            }
            addresses.push(next);
            next = self.field(next, self.layout.next()).map_err(|_| Refusal::RingNotClosed)?;
        }
        Ok(addresses)
    }

    fn arena(&self, address: u64) -> Result<Arena, Refusal> {
        let top_start = self.field(address, self.layout.top())?;
        let top = match self.chunks.top_size(top_start) {
            Some(size) => top_start..top_start.checked_add(size).ok_or(Refusal::TopOverflows)?,
            None => top_start..top_start,
        };

        let is_main = address == self.main;
        let is_scattered = is_main && self.main_flags()? & NOT_CONTIGUOUS != 0;
        let heaps = if !is_main {
            self.mapped_heaps(address, top.start)
        } else if is_scattered || top.is_empty() {
            Vec::new()
        } else {
            Vec::from_iter(self.main_heap(top.end)?)
        };

        debug!(is_scattered, "arena at {address:#x} has top {top:x?} and heaps {heaps:x?}");
        Ok(Arena { address, layout: self.layout, top, heaps, is_scattered })
    }

    fn main_flags(&self) -> Result<u64, Refusal> {
        let flags = self.space.unsigned(self.main.wrapping_add(FLAGS_OFFSET), INT_SIZE);
        flags.map_err(|_| Refusal::Unreadable)
    }

    /// The main arena's heap grows by `brk`, so it is the `system_mem` bytes that end with top.
    fn main_heap(&self, end: u64) -> Result<Option<Range<u64>>, Refusal> {
        let size = self.field(self.main, self.layout.system_mem())?;
        Ok(end.checked_sub(size).map(|start| self.chunks.aligned(start)..end))
    }

    /// The other arenas have aligned heaps, each of which starts with a `heap_info`.
    fn mapped_heaps(&self, arena: u64, top: u64) -> Vec<Range<u64>> {
        let chunks = self.chunks;
        let is_own = |heap: &u64| chunks.word_in(*heap, HEAP_ARENA) == Some(arena);

        let usual = if chunks.word == 8 { HEAP_ALIGNMENT_64_BIT } else { HEAP_ALIGNMENT_32_BIT };
        let newest = [usual, HEAP_ALIGNMENT_HUGE_PAGES]
            .into_iter()
            .map(|alignment| top & !(alignment - 1))
            .find(is_own);

        std::iter::successors(newest, |heap| chunks.word_in(*heap, HEAP_PREVIOUS).filter(is_own))
            .take(MAX_HEAPS)
            .map_while(|heap| self.chunks_of_heap(arena, heap))
            .collect()
    }

    fn chunks_of_heap(&self, arena: u64, heap: u64) -> Option<Range<u64>> {
        // An arena follows the `heap_info` of its oldest heap, which gives that struct's size.
        let mut first = heap.checked_add(arena % PAGE)?;
        if first == arena {
            first = arena.checked_add(self.layout.size())?;
        }
        let end = heap.checked_add(self.chunks.word_in(heap, HEAP_ACCESSIBLE_SIZE)?)?;
        Some(self.chunks.aligned(first)..end)
    }
}
