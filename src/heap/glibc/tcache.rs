//! Finding each thread's cache of freed chunks, which glibc has had since 2.26.
//!
//! A `tcache_perthread_struct` is a block of its own: an array of counts, and then `entries`, the
//! first link of each size class. A thread-local variable points at it.

use std::ops::Range;

use tracing::debug;

use super::arena::Arena;
use super::chunk::Chunks;
use super::lists::END_OF_LIST;
use crate::image::AddressSpace;

/// The size classes that have one size each: `TCACHE_SMALL_BINS`.
pub const CLASSES: u64 = 64;

struct TcacheLayout {
    /// The versions of glibc that have it, for the log.
    versions: &'static str,
    /// `TCACHE_MAX_BINS`
    classes: u64,
    count_size: u64,
    /// The counts are `num_slots`, the room that is left, and so say nothing of what is there.
    counts_room: bool,
}

const LAYOUTS: [TcacheLayout; 3] = [
    TcacheLayout { versions: "2.30 to 2.41", classes: CLASSES, count_size: 2, counts_room: false },
    TcacheLayout { versions: "2.26 to 2.29", classes: CLASSES, count_size: 1, counts_room: false },
    // Twelve classes of large chunks follow the small ones.
    TcacheLayout { versions: "since 2.42", classes: 76, count_size: 2, counts_room: true },
];

impl TcacheLayout {
    /// The size of the chunk that malloc gives the struct.
    fn chunk_size(&self, chunks: &Chunks) -> u64 {
        let struct_size = self.classes * (self.count_size + chunks.word);
        (struct_size + chunks.word).next_multiple_of(chunks.alignment)
    }
}

pub struct Tcache {
    /// The first chunk of each size class, or [`END_OF_LIST`].
    pub first_chunks: Vec<u64>,
}

/// Why a block of the right size is not a tcache.
#[derive(Debug)]
enum Refusal {
    Unreadable,
    /// Most of its links do not lead to a chunk of their own class.
    WrongLinks,
}

/// `csize2tidx`: the size class of a chunk, if it is one of the [`CLASSES`].
pub fn class_of(chunks: &Chunks, size: u64) -> Option<usize> {
    let class = (size - chunks.smallest()) / chunks.alignment;
    (class < CLASSES).then_some(class as usize)
}

pub fn find(
    space: &AddressSpace,
    chunks: &Chunks,
    arenas: &[Arena],
    thread_locals: &[Range<u64>],
) -> Vec<Tcache> {
    let mut tcaches = Vec::new();
    for pointer in candidates(space, chunks, arenas, thread_locals) {
        let size = chunks.size(chunks.of_block(pointer));
        let Some(layout) = LAYOUTS.iter().find(|layout| size == Some(layout.chunk_size(chunks)))
        else {
            continue;
        };
        match read(space, chunks, layout, pointer) {
            Ok(tcache) => {
                debug!(glibc = layout.versions, "accepted the tcache at {pointer:#x}");
                tcaches.push(tcache);
            }
            Err(refusal) => debug!(?refusal, "refused {pointer:#x} as a tcache"),
        }
    }
    debug!("found {} tcaches", tcaches.len());
    tcaches
}

/// Every pointer into a heap that may be one to a tcache.
fn candidates(
    space: &AddressSpace,
    chunks: &Chunks,
    arenas: &[Arena],
    thread_locals: &[Range<u64>],
) -> Vec<u64> {
    // Up to glibc 2.42, an arena's first chunk is the cache of the thread that made it.
    let oldest_heaps = arenas.iter().filter_map(|arena| arena.heaps.last());
    let mut pointers: Vec<_> = oldest_heaps.map(|heap| chunks.block_start(heap.start)).collect();
    for range in thread_locals {
        pointers.extend(space.arch().words(&space.bytes(range.clone())));
    }

    pointers.sort_unstable();
    pointers.dedup();
    pointers.retain(|pointer| {
        arenas.iter().any(|arena| arena.is_scattered || arena.heap_at(*pointer).is_some())
    });
    pointers
}

fn read(
    space: &AddressSpace,
    chunks: &Chunks,
    layout: &TcacheLayout,
    counts: u64,
) -> Result<Tcache, Refusal> {
    let entries = counts.wrapping_add(layout.classes * layout.count_size);
    let mut first_chunks = Vec::new();
    let mut filled = 0;
    let mut sound = 0;

    for class in 0..CLASSES {
        let entry = chunks.word_in(entries, class).ok_or(Refusal::Unreadable)?;
        let first = if entry == 0 { END_OF_LIST } else { chunks.of_block(entry) };
        first_chunks.push(first);
        if first == END_OF_LIST {
            continue;
        }

        filled += 1;
        let count = counts.wrapping_add(class * layout.count_size);
        let is_said_empty =
            !layout.counts_room && space.unsigned(count, layout.count_size) == Ok(0);
        let class_size = chunks.smallest() + class * chunks.alignment;
        if chunks.size(first) == Some(class_size) && !is_said_empty {
            sound += 1;
        }
    }

    // Use after free can spoil a link, which must show as damage and not hide the cache.
    if 2 * sound < filled {
        return Err(Refusal::WrongLinks);
    }
    Ok(Tcache { first_chunks })
}
