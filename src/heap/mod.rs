//! What glibc's malloc knows about an address, read without libc's symbols.

mod arena;
mod blocks;
mod chunk;
mod lists;
mod tcache;

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use arena::Arena;
pub use blocks::FreeBlocks;
use chunk::Chunks;

use crate::image::AddressSpace;

/// Libraries that replace malloc, by a part of their file name.
const ALLOCATORS: [&str; 8] =
    ["jemalloc", "tcmalloc", "mimalloc", "snmalloc", "tbbmalloc", "scudo", "asan", "hoard"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    Free(FreeBlock),
    InUse,
    /// Why it is not known.
    Unchecked(Unchecked),
}

/// Why it is not known whether some storage is free.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unchecked {
    /// The program uses this allocator, whose state cannot be read.
    OtherAllocator(&'static str),
    /// No allocator's state was found.
    NoState,
    /// A free list is damaged, or leads into memory that is not at hand.
    BrokenLists,
    /// No allocator manages this address.
    OutsideHeaps,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FreeBlock {
    /// From what malloc would return to the end of what it could use.
    pub range: Range<u64>,
    pub list: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Tcache,
    FastBin,
    Bin,
    Top,
}

/// A free list that leads nowhere, or is too long to follow.
#[derive(Clone, Copy, Debug)]
struct Broken;

pub struct Heap<'a> {
    space: &'a AddressSpace,
    chunks: Chunks<'a>,
    arenas: OnceLock<Vec<Arena>>,
    tcaches: OnceLock<Vec<Vec<u64>>>,
    free: OnceLock<FreeBlocks>,
    /// Chunks that walks have passed, from which later ones start.
    landmarks: Mutex<std::collections::BTreeSet<u64>>,
}

impl<'a> Heap<'a> {
    /// Reads nothing until it is asked.
    pub fn new(space: &'a AddressSpace) -> Self {
        let (arenas, tcaches, free, landmarks) = Default::default();
        Self { space, chunks: Chunks::new(space), arenas, tcaches, free, landmarks }
    }

    fn arenas(&self) -> &[Arena] {
        self.arenas.get_or_init(|| arena::find(self.space, &self.chunks))
    }

    fn arena_at(&self, address: u64) -> Option<&Arena> {
        self.arenas().iter().find(|arena| arena.heap_at(address).is_some())
    }

    /// Whether an address is in one of the arenas' heaps.
    pub fn manages(&self, address: u64) -> bool {
        self.arena_at(address).is_some()
    }

    pub fn is_top(&self, chunk: u64) -> bool {
        self.arenas().iter().any(|arena| arena.top == chunk)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.arenas().iter().flat_map(|arena| arena.heaps.iter().cloned())
    }

    /// Whether an address is one of an arena's own links, which point into the last word of blocks.
    pub fn is_own_state(&self, address: u64) -> bool {
        let links = |arena: &Arena| {
            *arena.fast_bins.first().unwrap_or(&arena.bins)
                ..arena.bins + (2 + 2 * arena::BINS) * self.chunks.word
        };
        self.arenas().iter().any(|arena| links(arena).contains(&address))
    }

    /// Why no object's storage can be checked, if that is so.
    pub fn unreadable(&self) -> Option<Unchecked> {
        let names = || self.space.modules().iter().map(|module| module.name());
        let is_loaded = |wanted: &&str| names().any(|name| name.contains(&format!("lib{wanted}")));
        match ALLOCATORS.into_iter().find(is_loaded) {
            Some(other) => Some(Unchecked::OtherAllocator(other)),
            None => self.arenas().is_empty().then_some(Unchecked::NoState),
        }
    }

    pub fn storage(&self, address: u64) -> Storage {
        let known = self.arena_at(address);
        // Where brk has failed, the main arena's heaps are scattered and only its lists tell.
        let arena = known.or(self.arenas().first().filter(|main| main.is_scattered));
        match arena.map(|arena| self.free_block_at(arena, address)) {
            Some(Ok(Some(block))) => Storage::Free(block),
            Some(Err(Broken)) => Storage::Unchecked(Unchecked::BrokenLists),
            _ if known.is_some() => Storage::InUse,
            _ => match self.unreadable() {
                None if self.mapped_block(address).is_some() => Storage::InUse,
                reason => Storage::Unchecked(reason.unwrap_or(Unchecked::OutsideHeaps)),
            },
        }
    }
}
