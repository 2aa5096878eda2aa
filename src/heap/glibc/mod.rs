//! glibc's malloc. The names of structs, fields and macros are those of its `malloc/malloc.c` and
//! `malloc/arena.c`.
//!
//! An *arena* owns one or more *heaps*, which are cut into *chunks*. A freed chunk goes to its
//! thread's *tcache*, to a *fast bin*, to a *bin*, or back into the *top* chunk at the heap's end.
//! The bytes of a chunk that the program may use are its *block*.

mod arena;
mod blocks;
mod chunk;
mod gather;
mod layout;
mod lists;
mod mapped;
mod placement;
mod search;
mod tcache;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::OnceLock;

use arena::Arena;
use blocks::Landmarks;
use chunk::Chunks;
use lists::Broken;
use tcache::Tcache;

use super::{Allocator, FindThreadLocals, FreeBlocks, Hit, Piece, Storage, Unchecked};
use crate::image::AddressSpace;

pub(super) struct Glibc<'a> {
    space: &'a AddressSpace,
    find_thread_locals: FindThreadLocals,
    chunks: Chunks<'a>,
    arenas: OnceLock<Vec<Arena>>,
    tcaches: OnceLock<Vec<Tcache>>,
    free_blocks: OnceLock<FreeBlocks>,
    landmarks: Landmarks,
}

impl<'a> Glibc<'a> {
    pub fn new(space: &'a AddressSpace, find_thread_locals: FindThreadLocals) -> Self {
        Self {
            space,
            find_thread_locals,
            chunks: Chunks::new(space),
            arenas: OnceLock::new(),
            tcaches: OnceLock::new(),
            free_blocks: OnceLock::new(),
            landmarks: Landmarks::default(),
        }
    }

    /// The main arena comes first.
    fn arenas(&self) -> &[Arena] {
        self.arenas.get_or_init(|| arena::find(self.space, &self.chunks))
    }

    fn tcaches(&self) -> &[Tcache] {
        self.tcaches.get_or_init(|| {
            let thread_locals = (self.find_thread_locals)(self.space);
            tcache::find(self.space, &self.chunks, self.arenas(), &thread_locals)
        })
    }

    fn arena_at(&self, address: u64) -> Option<&Arena> {
        self.arenas().iter().find(|arena| arena.heap_at(address).is_some())
    }

    fn heap_at(&self, address: u64) -> Option<&Range<u64>> {
        self.arenas().iter().find_map(|arena| arena.heap_at(address))
    }
}

impl Allocator for Glibc<'_> {
    fn is_present(&self) -> bool {
        !self.arenas().is_empty()
    }

    fn regions(&self) -> Vec<Range<u64>> {
        self.arenas().iter().flat_map(|arena| arena.heaps.iter().cloned()).collect()
    }

    fn manages(&self, address: u64) -> bool {
        self.heap_at(address).is_some()
    }

    fn storage(&self, address: u64) -> Option<Storage> {
        let owner = self.arena_at(address);
        // The heaps of a scattered main arena are not known, so only its lists can tell.
        let scattered = self.arenas().first().filter(|main| main.is_scattered);

        match search::free_block_at(self, owner.or(scattered)?, address) {
            Ok(Some(block)) => Some(Storage::Free(block)),
            Ok(None) if owner.is_some() => Some(Storage::InUse),
            Ok(None) => None,
            Err(Broken) => Some(Storage::Unchecked(Unchecked::BrokenLists)),
        }
    }

    fn block_at(&self, address: u64) -> Option<Range<u64>> {
        blocks::block_at(self, address)
    }

    fn free_blocks(&self) -> &FreeBlocks {
        self.free_blocks
            .get_or_init(|| gather::free_blocks(&self.chunks, self.arenas(), self.tcaches()))
    }

    /// An arena's links point at chunks, and so into the last word of the blocks before them.
    fn is_metadata(&self, address: u64) -> bool {
        self.arenas().iter().any(|arena| arena.links().contains(&address))
    }

    fn place(&self, piece: &Piece, object_sizes: &[Option<u64>], hits: &mut [Hit]) {
        placement::place(self, piece, object_sizes, hits);
    }
}
