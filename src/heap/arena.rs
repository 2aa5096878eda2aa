//! Finding malloc's arenas and the memory that each one manages.

use std::ops::Range;

use super::chunk::Chunks;
use crate::image::{AddressSpace, Module};

pub const BINS: u64 = 127;
const MAX_ARENAS: usize = 1 << 12;
const MAX_HEAPS: usize = 1 << 16;
const NOT_CONTIGUOUS: u64 = 2;

pub struct Arena {
    /// Where each fast bin's first link is stored, smallest size first.
    pub fast_bins: Vec<u64>,
    /// The unsorted bin, posing as a chunk. The others follow, two words apart.
    pub bins: u64,
    pub top: u64,
    pub top_end: u64,
    /// Each starts at its first chunk.
    pub heaps: Vec<Range<u64>>,
    pub is_scattered: bool,
}

impl Arena {
    pub fn heap_at(&self, address: u64) -> Option<&Range<u64>> {
        self.heaps.iter().find(|heap| heap.contains(&address))
    }
}

/// The main arena first. Empty if there is none, or malloc was never called.
pub fn find(space: &AddressSpace, chunks: &Chunks) -> Vec<Arena> {
    let is_libc =
        |module: &&Module| ["libc.so", "libc-2."].iter().any(|it| module.name().starts_with(it));
    let modules = space.modules();
    let home = modules.iter().find(is_libc).or_else(|| modules.iter().find(|it| it.is_executable));
    let writable = home.into_iter().flat_map(Module::writable_segments).take(4);
    let word = chunks.word;
    let in_segment = |range: Range<u64>| {
        let start = range.start.checked_next_multiple_of(word)?;
        let bytes = space.bytes(start..range.end.min(start.saturating_add(16 << 20)));
        let words: Vec<_> = space.arch().words(&bytes).collect();
        // The last bin is never used, so both of its links point at itself.
        let last_bins = (0..).zip(words.windows(2)).filter_map(|(index, links)| {
            let bin = chunks.of_user(start + index * word);
            (links == [bin, bin]).then_some(bin)
        });
        last_bins.take(1024).find_map(|last| ring(chunks, last.wrapping_sub((BINS - 1) * 2 * word)))
    };
    writable.into_iter().find_map(in_segment).unwrap_or_default()
}

/// Arenas form a ring, which closes at the main one's start, and so tells their layout.
fn ring(chunks: &Chunks, main_bins: u64) -> Option<Vec<Arena>> {
    let word = chunks.word;
    // After the bins come a bitmap of 16 bytes, `next`, two more words and `system_mem`.
    let tail =
        |bins: u64, index: u64| chunks.field(bins.wrapping_add((2 + 2 * BINS) * word + 16), index);
    // Before `top`: a lock, flags, perhaps another flag, and fast bins in all but the newest.
    let fast_count = if word == 4 && chunks.alignment == 16 { 11 } else { 10 };
    let layouts = [(12u64.next_multiple_of(word), fast_count), (8, fast_count), (8, 10), (8, 0)];
    layouts.into_iter().find_map(|(fast_at, fast_count)| {
        let bins_at = fast_at + fast_count * word;
        let main = main_bins.wrapping_sub(bins_at);
        let mut starts = vec![main];
        loop {
            match tail(starts.last()?.wrapping_add(bins_at), 0)? {
                next if next == main => break,
                next if starts.len() < MAX_ARENAS && !starts.contains(&next) => starts.push(next),
                _ => return None,
            }
        }
        let arena = |start: u64| {
            let bins = start.wrapping_add(bins_at);
            let top = chunks.field(bins, 0)?;
            let top_end = top.checked_add(chunks.top_size(top).unwrap_or(0))?;
            let fast_bins =
                (0..fast_count).map(|index| start.wrapping_add(fast_at + index * word)).collect();
            let is_scattered = start == main && chunks.flags_of_arena(start)? & NOT_CONTIGUOUS != 0;
            let heaps = match start == main {
                true if is_scattered || top_end == top => Vec::new(),
                true => Vec::from_iter(
                    top_end.checked_sub(tail(bins, 3)?).map(|start| chunks.aligned(start)..top_end),
                ),
                false => mapped_heaps(chunks, start, top, (2 + 2 * BINS + 5) * word + 16 + bins_at),
            };
            Some(Arena { fast_bins, bins, top, top_end, heaps, is_scattered })
        };
        starts.into_iter().map(arena).collect()
    })
}

/// Other arenas have aligned heaps, each headed by its arena, the heap before, and two sizes.
fn mapped_heaps(chunks: &Chunks, arena: u64, top: u64, arena_size: u64) -> Vec<Range<u64>> {
    let alignments = if chunks.word == 8 { [64 << 20, 8 << 20] } else { [1 << 20, 8 << 20] };
    let is_own = |heap: &u64| chunks.field(*heap, 0) == Some(arena);
    let newest = alignments.into_iter().map(|size: u64| top & !(size - 1)).find(is_own);
    let heaps = std::iter::successors(newest, |heap| chunks.field(*heap, 1).filter(is_own));
    let header = arena % 4096;
    let range = |heap: u64| {
        let first =
            if heap + header == arena { arena.checked_add(arena_size)? } else { heap + header };
        Some(chunks.aligned(first)..heap.checked_add(chunks.field(heap, 3)?)?)
    };
    heaps.take(MAX_HEAPS).map_while(range).collect()
}
