//! Reading malloc's arenas and the memory that each one manages.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use tracing::debug;

use super::chunk::Chunks;
use super::layout::{ArenaLayout, BINS, FLAGS_OFFSET, INT_SIZE, MUTEX_OFFSET};
use crate::debuggee::headers::PAGE;
use crate::image::AddressSpace;

/// Limits on what `main_arena` leads to. Real programs stay far below.
const MAX_ARENAS: usize = 1 << 12;
const MAX_HEAPS: usize = 1 << 16;

/// `NONCONTIGUOUS_BIT` of `malloc_state.flags`.
const NOT_CONTIGUOUS: u64 = 2;

/// `HEAP_MAX_SIZE`, to which the heaps of the other arenas are aligned.
const HEAP_ALIGNMENT_64_BIT: u64 = 64 << 20;
const HEAP_ALIGNMENT_32_BIT: u64 = 1 << 20;
/// From glibc 2.35 to 2.41, the tunable `glibc.malloc.hugetlb` makes it four huge pages, which
/// have from 64 kB to 16 GB. These are its logarithms.
const HEAP_ALIGNMENT_BITS_HUGE_PAGES: RangeInclusive<u32> = 18..=36;

/// The indices of the words `ar_ptr`, `prev`, `size` and `mprotect_size` in a `heap_info`.
const HEAP_ARENA: u64 = 0;
const HEAP_PREVIOUS: u64 = 1;
const HEAP_SIZE: u64 = 2;
const HEAP_ACCESSIBLE_SIZE: u64 = 3;

pub struct Arena {
    /// Of its `malloc_state`.
    pub address: u64,
    pub layout: ArenaLayout,
    /// The top chunk. It is empty if its size is damaged or unreadable.
    pub top: Range<u64>,
    /// The newest first. Each starts at its first chunk.
    pub heaps: Vec<Range<u64>>,
    /// `brk` has failed, so the main arena has gone on in mappings that nothing lists.
    pub is_scattered: bool,
    /// It has no memory yet. From glibc 2.42 the main arena is set up even if malloc is never used.
    pub is_unused: bool,
    /// A thread is in the middle of changing it.
    pub is_locked: bool,
    /// How many threads have it as their `thread_arena`. Zero where the layout does not say.
    pub attached_threads: u64,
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
    /// They lead to something that is in no heap of its own, as an empty bin's links do.
    NoHeapInfo,
    TopOverflows,
}

/// The main arena first. `empty_bins` are the guesses at its last bin.
pub fn read_arenas(chunks: &Chunks, empty_bins: &[u64]) -> Option<Vec<Arena>> {
    let space = chunks.space;
    // Every empty bin but the last is refused, so the log gets only a count for each reason.
    let mut refusals: BTreeMap<Refusal, usize> = BTreeMap::new();
    for last_bin in empty_bins {
        // The arenas form a ring that closes at the main one's start, which tells their layout.
        for layout in ArenaLayout::candidates(chunks) {
            let main = last_bin.wrapping_sub(layout.bin(BINS - 1));
            let chunks = Chunks { alignment: layout.alignment, ..Chunks::new(space) };
            match (Reader { space, chunks, layout, main }).arenas() {
                Ok(arenas) => {
                    debug!(glibc = layout.versions, ?refusals, "accepted main_arena at {main:#x}");
                    return Some(arenas);
                }
                Err(refusal) => *refusals.entry(refusal).or_default() += 1,
            }
        }
    }
    debug!(?refusals, "no glibc arena: no guess at main_arena holds");
    None
}

/// Reads arenas on one guess at their layout and at the address of the main one.
struct Reader<'a> {
    space: &'a AddressSpace,
    chunks: Chunks<'a>,
    layout: ArenaLayout,
    main: u64,
}

impl Reader<'_> {
    fn arenas(mut self) -> Result<Vec<Arena>, Refusal> {
        let ring = self.ring()?;
        if self.layout.may_be_old {
            // Either `system_mem`, which is at least a page, or the threads of just one arena.
            let value = self.field(self.main, self.layout.attached_threads())?;
            self.layout.has_attached_threads = value < PAGE;
        }
        ring.into_iter().map(|address| self.arena(address)).collect()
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

        // Every other arena follows the `heap_info` of its oldest heap, which points at it.
        let has_heap =
            |arena: &u64| self.chunks.word_in(arena - arena % PAGE, HEAP_ARENA) == Some(*arena);
        if !addresses[1..].iter().all(has_heap) {
            return Err(Refusal::NoHeapInfo);
        }
        Ok(addresses)
    }

    fn arena(&self, address: u64) -> Result<Arena, Refusal> {
        let top_start = self.field(address, self.layout.top())?;
        let top = match self.chunks.top_size(top_start) {
            Some(size) => top_start..top_start.checked_add(size).ok_or(Refusal::TopOverflows)?,
            None => top_start..top_start,
        };

        // `initial_top` is the unsorted bin, which poses as a chunk at the field `top` itself.
        let is_unused = top_start == address.wrapping_add(self.layout.top());
        let is_main = address == self.main;
        let is_scattered = is_main && self.int(address, FLAGS_OFFSET)? & NOT_CONTIGUOUS != 0;
        let heaps = if !is_main {
            self.mapped_heaps(address, top.start)
        } else if is_scattered || is_unused {
            Vec::new()
        } else {
            Vec::from_iter(self.main_heap(&top)?)
        };

        let is_locked = self.int(address, MUTEX_OFFSET)? != 0;
        let layout = self.layout;
        let attached_threads = if layout.has_attached_threads {
            self.field(address, layout.attached_threads())?
        } else {
            0
        };
        debug!(is_scattered, is_locked, "arena at {address:#x} has top {top:x?}, heaps {heaps:x?}");
        Ok(Arena {
            address,
            layout,
            top,
            heaps,
            is_scattered,
            is_unused,
            is_locked,
            attached_threads,
        })
    }

    fn int(&self, arena: u64, offset: u64) -> Result<u64, Refusal> {
        self.space.unsigned(arena.wrapping_add(offset), INT_SIZE).map_err(|_| Refusal::Unreadable)
    }

    /// The main arena's heap grows by `brk`, so it is the `system_mem` bytes that end with top.
    /// Where an overflow has spoilt top's size, the mapping says where the break is.
    fn main_heap(&self, top: &Range<u64>) -> Result<Option<Range<u64>>, Refusal> {
        let size = self.field(self.main, self.layout.system_mem())?;
        let end = match self.space.mapping_at(top.start) {
            _ if !top.is_empty() => top.end,
            Some(mapping) => mapping.range.end,
            None => return Ok(None),
        };
        let heap = end.checked_sub(size).map(|start| self.chunks.aligned(start)..end);
        Ok(heap.filter(|heap| heap.contains(&top.start)))
    }

    /// The other arenas have aligned heaps, each of which starts with a `heap_info`.
    fn mapped_heaps(&self, arena: u64, top: u64) -> Vec<Range<u64>> {
        let chunks = &self.chunks;
        let is_own = |heap: &u64| chunks.word_in(*heap, HEAP_ARENA) == Some(arena);
        let has_top =
            |heap: &u64| chunks.word_in(*heap, HEAP_SIZE).is_some_and(|size| top - heap < size);

        let usual = if chunks.word == 8 { HEAP_ALIGNMENT_64_BIT } else { HEAP_ALIGNMENT_32_BIT };
        let newest = std::iter::once(usual)
            .chain(HEAP_ALIGNMENT_BITS_HUGE_PAGES.map(|bits| 1 << bits))
            .map(|alignment| top & !(alignment - 1))
            .find(|heap| is_own(heap) && has_top(heap));

        std::iter::successors(newest, |heap| chunks.word_in(*heap, HEAP_PREVIOUS).filter(is_own))
            .take(MAX_HEAPS)
            .map_while(|heap| {
                // What the newest has given back still belongs to its top.
                let size = if Some(heap) == newest { HEAP_ACCESSIBLE_SIZE } else { HEAP_SIZE };
                self.chunks_of_heap(arena, heap, chunks.word_in(heap, size)?)
            })
            .collect()
    }

    fn chunks_of_heap(&self, arena: u64, heap: u64, size: u64) -> Option<Range<u64>> {
        // An arena follows the `heap_info` of its oldest heap, which gives that struct's size.
        let mut first = heap.checked_add(arena % PAGE)?;
        if first == arena {
            first = arena.checked_add(self.layout.size())?;
        }
        Some(self.chunks.aligned(first)..heap.checked_add(size)?)
    }
}
