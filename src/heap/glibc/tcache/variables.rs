//! malloc's two thread-local variables, `thread_arena` and `tcache`, found without symbols.
//!
//! A thread's control block points at its DTV, the loader's table of each module's thread-local
//! data. `thread_arena` is the only word in those that points at an arena, and malloc sets it
//! before it makes a cache. `tcache` is in the same module's data.

use std::ops::Range;

use tracing::debug;

use super::cache::{Tcache, least_size};
use crate::debuggee::Cpu;
use crate::heap::glibc::mapped;
use crate::heap::glibc::state::State;
use crate::image::Module;

/// `dtv_t` has two words: a count, or a module's data and the block to free with it.
const DTV_ENTRY_WORDS: u64 = 2;
/// The lengths that a DTV can have. It starts with `DTV_SURPLUS` entries to spare.
const DTV_LENGTHS: Range<u64> = 14..1 << 16;
/// The modules that are loaded at the start come first in it, and libc is among those.
const MAX_DTV_ENTRIES: u64 = 1024;

/// Bounds on the size of the thread-local data of the module that has malloc.
const LEAST_DATA_SIZE: u64 = 256;
const MAX_DATA_SIZE: u64 = 16 << 20;

/// Up to glibc 2.42, malloc's only thread-local variables are these two and a flag, and all start
/// as zero. So they lie side by side, in an order that the compiler picks. In words:
const NEIGHBOURS: [i64; 4] = [-2, -1, 1, 2];

/// Where one thread has them.
#[derive(Clone, Copy)]
pub struct Variables {
    /// The start of the thread-local data of their module.
    pub data: u64,
    /// The address of `thread_arena`.
    pub thread_arena: u64,
}

/// What a thread's variables say of its cache.
pub enum Cache {
    Found(Tcache),
    Absent,
    /// It may have one, which is damaged, not dumped, or of a layout that is not known.
    Unknown,
}

impl Variables {
    /// `None` if this is no thread pointer, or if its thread has no arena.
    pub fn of_thread(state: &State, thread_pointer: u64) -> Option<Self> {
        let size = state.home?.thread_local_size().clamp(LEAST_DATA_SIZE, MAX_DATA_SIZE);
        let starts = data_of_modules(state, thread_pointer)?;

        for (index, &data) in starts.iter().enumerate() {
            let next = starts.get(index + 1).copied().unwrap_or(u64::MAX);
            let range = data..next.min(data.saturating_add(size));
            if let Some(&thread_arena) = pointers_to_arenas(state, range).first() {
                return Some(Self { data, thread_arena });
            }
        }
        None
    }

    /// The same variables in a thread whose pointer is this much higher.
    pub fn moved(self, distance: u64) -> Self {
        Self {
            data: self.data.wrapping_add(distance),
            thread_arena: self.thread_arena.wrapping_add(distance),
        }
    }

    pub fn cache(self, state: &State) -> Cache {
        let cache = if state.has_fast_bins() {
            self.cache_among_neighbours(state)
        } else {
            self.cache_in_initialised_data(state)
        };
        let place = self.thread_arena;
        match &cache {
            Cache::Found(Tcache { range, layout, .. }) => {
                debug!(glibc = layout.versions, "accepted the tcache at {:#x}", range.start);
            }
            Cache::Absent => debug!("no tcache goes with the thread_arena at {place:#x}"),
            Cache::Unknown => debug!("cannot read the tcache of the thread_arena at {place:#x}"),
        }
        cache
    }

    fn cache_among_neighbours(self, state: &State) -> Cache {
        let chunks = &state.chunks;
        let mut otherwise = Cache::Absent;
        for distance in NEIGHBOURS {
            let place = self.thread_arena.wrapping_add_signed(distance * chunks.word as i64);
            let Ok(pointer) = chunks.space.pointer(place) else { return Cache::Unknown };
            if let Some(tcache) = Tcache::read(chunks, pointer) {
                return Cache::Found(tcache);
            }
            if may_be_cache(state, pointer) {
                otherwise = Cache::Unknown;
            }
        }
        otherwise
    }

    /// Since glibc 2.43 `tcache` starts as a pointer to a dummy, and so comes before all the
    /// variables that start as zero. In a static executable the program's own are there too, and
    /// if one of those points at something just like a cache, there is no telling which is which.
    fn cache_in_initialised_data(self, state: &State) -> Cache {
        let space = state.chunks.space;
        let bytes = space.bytes(self.data..self.thread_arena);
        let mut pointers: Vec<_> = space.arch().words(&bytes).collect();
        pointers.sort_unstable();
        pointers.dedup();

        let mut candidates = Vec::new();
        let mut otherwise = Cache::Absent;
        for pointer in pointers.into_iter().map(|pointer| space.arch().untagged(pointer)) {
            if let Some(tcache) = Tcache::read(&state.chunks, pointer)
                && tcache.has_equal_room()
            {
                candidates.push(Cache::Found(tcache));
            } else if is_dummy(state, pointer) {
                candidates.push(Cache::Absent);
            } else if may_be_cache(state, pointer) {
                otherwise = Cache::Unknown;
            }
        }
        if candidates.len() > 1 { Cache::Unknown } else { candidates.pop().unwrap_or(otherwise) }
    }
}

/// The addresses of the words in a range that point at an arena.
pub fn pointers_to_arenas(state: &State, range: Range<u64>) -> Vec<u64> {
    let chunks = &state.chunks;
    let Some(start) = range.start.checked_next_multiple_of(chunks.word) else { return Vec::new() };
    let bytes = chunks.space.bytes(start..range.end);

    let words = (0..).zip(chunks.space.arch().words(&bytes));
    let pointers = words.filter(|(_, word)| state.is_arena(*word));
    pointers.map(|(index, _)| start + index * chunks.word).collect()
}

/// Where each module's data starts, in ascending order, for the modules that every thread gets
/// along with its control block. `None` if no DTV is here.
fn data_of_modules(state: &State, thread_pointer: u64) -> Option<Vec<u64>> {
    let chunks = &state.chunks;
    let arch = chunks.space.arch();
    let entry_size = DTV_ENTRY_WORDS * chunks.word;

    // `tcbhead_t.dtv` points at entry 0, the generation. Entry -1 has the length.
    let index_of_dtv = if has_data_above_pointer(arch.cpu) { 0 } else { 1 };
    let dtv = chunks.word_in(thread_pointer, index_of_dtv)?;
    let length = chunks.word_in(dtv.checked_sub(entry_size)?, 0)?;
    if !DTV_LENGTHS.contains(&length) {
        return None;
    }

    let first = dtv.checked_add(entry_size)?;
    let end = first.checked_add(length.min(MAX_DTV_ENTRIES) * entry_size)?;
    let words: Vec<_> = arch.words(&chunks.space.bytes(first..end)).collect();
    let is_static = |entry: &&[u64]| entry[1] == 0;
    let entries = words.chunks_exact(DTV_ENTRY_WORDS as usize).filter(is_static);

    let is_near = |start: &u64| start.abs_diff(thread_pointer) <= state.thread_local_reach;
    let mut starts: Vec<_> = entries.map(|entry| entry[0]).filter(is_near).collect();
    starts.sort_unstable();
    Some(starts)
}

/// Variant I of the ELF TLS ABI. x86 and s390x have variant II, with the data below.
pub fn has_data_above_pointer(cpu: Cpu) -> bool {
    !matches!(cpu, Cpu::X86_64 | Cpu::X86 | Cpu::S390x)
}

/// `__tcache_dummy` is a constant that is all zeros.
fn is_dummy(state: &State, pointer: u64) -> bool {
    let size = least_size(&state.chunks);
    let is_constant =
        |home: &Module| home.range().contains(&pointer) && home.may_be_constant(pointer);
    if !state.home.is_some_and(is_constant) {
        return false;
    }
    let bytes = state.chunks.space.bytes(pointer..pointer.saturating_add(size));
    bytes.len() as u64 == size && bytes.iter().all(|byte| *byte == 0)
}

/// Whether malloc may have returned this pointer for a cache. The other blocks that libc keeps in
/// thread-local variables are smaller.
fn may_be_cache(state: &State, pointer: u64) -> bool {
    let chunks = &state.chunks;
    if state.heap_at(pointer).is_none() {
        return mapped::starts_block(chunks, pointer);
    }
    let chunk = chunks.of_block(pointer);
    chunks.is_aligned(chunk) && chunks.size(chunk).is_none_or(|size| size >= least_size(chunks))
}
