//! glibc's malloc. The names of structs, fields and macros are those of its `malloc/malloc.c` and
//! `malloc/arena.c`.
//!
//! An *arena* owns one or more *heaps*, which are cut into *chunks*. A freed chunk goes to its
//! thread's *tcache*, to a *fast bin*, to a *bin*, or back into the *top* chunk at the heap's end.
//! The bytes of a chunk that the program may use are its *block*.

mod arena;
mod binned;
mod blocks;
mod bulk;
mod chunk;
mod gather;
mod in_use;
mod layout;
mod lists;
mod mapped;
mod placement;
mod search;
mod state;
mod tcache;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::OnceLock;

use arena::Arena;
use blocks::Landmarks;
use chunk::Chunks;
use lists::Unsettled;
use state::State;
use tcache::Tcaches;

use super::{Allocator, FindThreadLocals, FreeBlock, FreeBlocks, Hit, Piece, Storage, Unchecked};
use crate::image::AddressSpace;

pub(super) struct Glibc<'a> {
    space: &'a AddressSpace,
    find_thread_locals: FindThreadLocals,
    state: OnceLock<State<'a>>,
    tcaches: OnceLock<Tcaches>,
    free_blocks: OnceLock<FreeBlocks>,
    has_too_many_links: OnceLock<bool>,
    landmarks: Landmarks,
}

impl<'a> Glibc<'a> {
    pub fn new(space: &'a AddressSpace, find_thread_locals: FindThreadLocals) -> Self {
        Self {
            space,
            find_thread_locals,
            state: OnceLock::new(),
            tcaches: OnceLock::new(),
            free_blocks: OnceLock::new(),
            has_too_many_links: OnceLock::new(),
            landmarks: Landmarks::default(),
        }
    }

    fn state(&self) -> &State<'a> {
        self.state.get_or_init(|| State::find(self.space))
    }

    fn chunks(&self) -> &Chunks<'a> {
        &self.state().chunks
    }

    fn arenas(&self) -> &[Arena] {
        &self.state().arenas
    }

    fn tcaches(&self) -> &Tcaches {
        self.tcaches.get_or_init(|| tcache::find(self.state(), self.find_thread_locals))
    }

    fn heap_at(&self, address: u64) -> Option<&Range<u64>> {
        self.state().heap_at(address)
    }

    fn storage_in(&self, arena: &Arena, address: u64) -> Storage {
        match search::free_block_at(self.chunks(), arena, self.tcaches(), address) {
            Err(Unsettled::Broken) if arena.is_locked => Storage::Unchecked(Unchecked::ArenaLocked),
            found => self.storage_from(found),
        }
    }

    /// A block is in use only if no list has it, so that takes all the lists.
    fn storage_from(&self, found: Result<Option<FreeBlock>, Unsettled>) -> Storage {
        match (found, &self.tcaches().gap) {
            (Ok(Some(block)), _) => Storage::Free(block),
            (_, Some(reason)) => Storage::Unchecked(reason.clone()),
            (Ok(None), None) => Storage::InUse,
            (Err(Unsettled::Broken), None) => Storage::Unchecked(Unchecked::BrokenLists),
            (Err(Unsettled::TooLong), None) => Storage::Unchecked(Unchecked::ListsTooLong),
        }
    }
}

impl Allocator for Glibc<'_> {
    fn is_present(&self) -> bool {
        !self.arenas().is_empty()
    }

    fn gap(&self) -> Option<Unchecked> {
        if self.state().has_unknown_layout {
            Some(Unchecked::UnknownLayout)
        } else if !self.is_present() {
            None
        } else if let Some(reason) = &self.tcaches().gap {
            Some(reason.clone())
        } else if self.arenas().iter().any(|arena| arena.is_locked) {
            Some(Unchecked::ArenaLocked)
        } else {
            None
        }
    }

    fn regions(&self) -> Vec<Range<u64>> {
        self.state().heaps()
    }

    fn manages(&self, address: u64) -> bool {
        self.heap_at(address).is_some()
    }

    fn storage(&self, address: u64) -> Option<Storage> {
        let state = self.state();
        if let Some(arena) = state.arena_at(address) {
            return Some(self.storage_in(arena, address));
        }

        // The heaps of a scattered main arena are not known, so only its lists can tell.
        let main = state.arenas.first()?;
        if main.is_scattered
            && let free @ Storage::Free(_) = self.storage_in(main, address)
        {
            return Some(free);
        }

        if mapped::block_at(&state.chunks, address).is_none() {
            return main.is_scattered.then_some(Storage::Unchecked(Unchecked::HeapsNotListed));
        }
        if state.has_fast_bins() {
            // Up to glibc 2.42, such a block is unmapped as soon as it is freed.
            return Some(Storage::InUse);
        }
        Some(self.storage_from(search::free_mapped_block_at(
            &state.chunks,
            self.tcaches(),
            address,
        )))
    }

    fn block_at(&self, address: u64) -> Option<Range<u64>> {
        blocks::block_at(self, address)
    }

    fn is_too_slow_to_list(&self) -> bool {
        let Some(limit) = self.chunks().link_limit() else { return false };
        let count = || gather::has_more_chunks_than(self.chunks(), self.arenas(), limit);
        self.free_blocks.get().is_none() && *self.has_too_many_links.get_or_init(count)
    }

    fn free_blocks(&self) -> &FreeBlocks {
        self.free_blocks.get_or_init(|| {
            gather::free_blocks(self.chunks(), self.arenas(), &self.tcaches().found)
        })
    }

    fn add_blocks_in_use(&self, blocks: &mut Vec<Range<u64>>) -> Result<(), Unchecked> {
        in_use::add_blocks(self, blocks)
    }

    /// An arena's links point at chunks, and so into the last word of the blocks before them. A
    /// tcache's point at freed blocks.
    fn is_metadata(&self, address: u64) -> bool {
        self.arenas().iter().any(|arena| arena.links().contains(&address))
            || self.tcaches().contains(address)
    }

    fn place(&self, piece: &Piece, object_sizes: &[Option<u64>], hits: &mut [Hit]) {
        placement::place(self, piece, object_sizes, hits);
    }
}
