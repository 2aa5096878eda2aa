//! Finding malloc's state, in the data of the module that has it.

use std::ops::Range;

use tracing::debug;

use super::arena::{Arena, read_arenas};
use super::bulk::Bulk;
use super::chunk::Chunks;
use crate::image::{AddressSpace, Module};

/// How libc's file name starts: `libc.so.6`, or before glibc 2.34 as in `libc-2.31.so`.
const LIBC_NAMES: [&str; 2] = ["libc.so", "libc-2."];

/// Limits on the search for `main_arena`. Real programs stay far below.
const MAX_SEGMENTS: usize = 4;
const MAX_SEGMENT_SIZE: u64 = 16 << 20;
const MAX_CANDIDATES: usize = 1024;

/// So many empty bins are an arena's, whatever its layout. A list head of libc's looks like one.
const BINS_OF_ANY_ARENA: usize = 16;

/// Bounds on the distance of thread-local data from its thread pointer.
const LEAST_THREAD_LOCAL_REACH: u64 = 1024;
const MAX_THREAD_LOCAL_REACH: u64 = 64 << 20;

/// The arenas, and what their layout says about the rest of malloc.
pub struct State<'a> {
    pub chunks: Chunks<'a>,
    /// The module that has malloc.
    pub home: Option<&'a Module>,
    /// The main arena comes first. Empty if there is none, or malloc was never called.
    pub arenas: Vec<Arena>,
    /// There seems to be an arena, but no known layout fits it.
    pub has_unknown_layout: bool,
    /// No module's static thread-local data is further from the thread pointer.
    pub thread_local_reach: u64,
    /// Those of the arenas, sorted.
    addresses: Vec<u64>,
}

impl<'a> State<'a> {
    pub fn find(space: &'a AddressSpace) -> Self {
        let sizes = space.modules().iter().map(Module::thread_local_size);
        let reach = sizes.fold(LEAST_THREAD_LOCAL_REACH, u64::saturating_add);
        let mut state = Self {
            chunks: Chunks::new(space),
            home: home_of_malloc(space),
            arenas: Vec::new(),
            has_unknown_layout: false,
            thread_local_reach: reach.min(MAX_THREAD_LOCAL_REACH),
            addresses: Vec::new(),
        };

        let segments = state.data_of_home().into_iter();
        let bins: Vec<_> = segments.flat_map(|data| empty_bins(&state.chunks, data)).collect();
        match read_arenas(&state.chunks, &bins) {
            Some(arenas) if arenas.iter().all(|arena| arena.is_unused) => {
                debug!("glibc's malloc has never been called");
            }
            Some(arenas) => state.adopt(arenas),
            None => {
                // Another allocator's empty lists look alike, but do not lie side by side.
                let spacing = 2 * state.chunks.word;
                let adjacent =
                    bins.windows(2).filter(|pair| pair[1].wrapping_sub(pair[0]) == spacing);
                state.has_unknown_layout = adjacent.count() >= BINS_OF_ANY_ARENA;
            }
        }
        state
    }

    fn adopt(&mut self, arenas: Vec<Arena>) {
        self.chunks.alignment = arenas[0].layout.alignment;
        self.addresses = arenas.iter().map(|arena| arena.address).collect();
        self.addresses.sort_unstable();
        self.arenas = arenas;

        // A dump lends its bytes, and then there is nothing to save.
        if self.chunks.space.debuggee().borrow(self.arenas[0].address).is_none() {
            self.chunks.bulk = Some(Bulk::new(self.heaps()));
        }
    }

    /// The writable segments of the module that has malloc.
    pub fn data_of_home(&self) -> Vec<Range<u64>> {
        let Some(home) = self.home else { return Vec::new() };
        let searched_part = |segment: Range<u64>| {
            let start = segment.start.checked_next_multiple_of(self.chunks.word)?;
            Some(start..segment.end.min(start.saturating_add(MAX_SEGMENT_SIZE)))
        };
        home.writable_segments().take(MAX_SEGMENTS).filter_map(searched_part).collect()
    }

    /// True up to glibc 2.42.
    pub fn has_fast_bins(&self) -> bool {
        self.arenas.first().is_some_and(|main| main.layout.fast_bin_count > 0)
    }

    pub fn is_arena(&self, address: u64) -> bool {
        self.addresses.binary_search(&address).is_ok()
    }

    pub fn arena_at(&self, address: u64) -> Option<&Arena> {
        self.arenas.iter().find(|arena| arena.heap_at(address).is_some())
    }

    pub fn heap_at(&self, address: u64) -> Option<&Range<u64>> {
        self.arenas.iter().find_map(|arena| arena.heap_at(address))
    }

    pub fn heaps(&self) -> Vec<Range<u64>> {
        self.arenas.iter().flat_map(|arena| arena.heaps.iter().cloned()).collect()
    }
}

/// The module that has `main_arena`: libc, or else a static executable.
fn home_of_malloc(space: &AddressSpace) -> Option<&Module> {
    let is_libc = |module: &&Module| LIBC_NAMES.iter().any(|name| module.name().starts_with(name));
    let modules = space.modules();
    modules.iter().find(is_libc).or_else(|| modules.iter().find(|module| module.is_executable))
}

/// What looks like an empty bin in a segment: both of its links point at itself. An arena's last
/// bin is never used, so it is among these.
fn empty_bins(chunks: &Chunks, segment: Range<u64>) -> Vec<u64> {
    let start = segment.start;
    let words: Vec<_> = chunks.space.arch().words(&chunks.space.bytes(segment)).collect();

    let bins = (0..).zip(words.windows(2)).filter_map(|(index, links)| {
        let bin = chunks.of_block(start + index * chunks.word);
        (links == [bin, bin]).then_some(bin)
    });
    bins.take(MAX_CANDIDATES).collect()
}
