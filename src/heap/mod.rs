//! What a program's allocators know about an address, read without their symbols.
//!
//! Upper layers see only [`Heap`]. To add an allocator, implement [`Allocator`], or a
//! [`runs::RunReader`], in a folder of its own. List it in [`Heap::new`], and take its name out of
//! [`UNSUPPORTED_ALLOCATORS`].

mod allocator;
mod asan;
mod blocks;
mod free_blocks;
mod glibc;
mod hits;
mod jemalloc;
mod mimalloc;
mod piece;
mod runs;
mod tcmalloc;

use std::ops::Range;
use std::sync::OnceLock;

use allocator::Allocator;
pub use allocator::FindThreadLocals;
use asan::Asan;
pub use blocks::{BlockId, Blocks};
pub use free_blocks::FreeBlocks;
use glibc::Glibc;
pub use hits::{Hit, Placement};
use jemalloc::Jemalloc;
use mimalloc::Mimalloc;
pub use piece::Piece;
use runs::Runs;
use tcmalloc::Tcmalloc;

use crate::image::AddressSpace;

/// Libraries that replace malloc and whose state cannot be read, by what follows "lib" in their
/// file name.
const UNSUPPORTED_ALLOCATORS: [&str; 4] = ["snmalloc", "tbbmalloc", "scudo", "hoard"];

/// No more blocks are listed. They would take 16 GB, and a damaged record can claim any number.
const MAX_BLOCKS: usize = 1 << 30;

/// What the allocators say of an address.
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
    /// An allocator's state is there, but no known layout fits it.
    UnknownLayout,
    /// A debugger lets some threads run, and they may change the lists at any time.
    RunningThreads,
    /// Some threads did not stop, and their caches were not found.
    BlockedThreads,
    /// The threads are not known, and some of their caches were not found.
    ThreadsNotListed,
    /// Some thread's cache can neither be read nor ruled out.
    CacheNotFound,
    /// A thread was stopped while it was changing the lists.
    ArenaLocked,
    /// A free list is damaged, or leads into memory that is not at hand.
    BrokenLists,
    /// The free lists are too long to follow while a live process waits.
    ListsTooLong,
    /// No list leads to this address, and it is not known which memory the allocator manages.
    HeapsNotListed,
    /// There are too many blocks to list.
    TooManyBlocks,
    /// No allocator manages this address.
    OutsideHeaps,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FreeBlock {
    /// From what malloc would return to the end of what it could use.
    pub range: Range<u64>,
    pub list: List,
}

impl FreeBlock {
    /// Whether the allocator has written the word at an address, to keep the block in its list.
    pub fn has_link_at(&self, address: u64, word: u64) -> bool {
        let links = match self.list {
            List::Tcache | List::Bin => 2,
            List::FastBin => 1,
            List::Cache { is_linked } | List::Run { is_linked } => is_linked.into(),
            List::Top | List::Pages | List::Poisoned => 0,
        };
        address.wrapping_sub(self.range.start) < links * word
    }
}

/// Where an allocator keeps a free block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// One thread's cache, in glibc.
    Tcache,
    /// A list of small blocks that are not merged with their neighbours.
    FastBin,
    Bin,
    /// The unused space at the end of a heap.
    Top,
    /// A cache in front of the runs, mostly a thread's. A linked block holds the next one's address.
    Cache {
        is_linked: bool,
    },
    /// The free blocks of a run of one size.
    Run {
        is_linked: bool,
    },
    /// Whole pages that are not cut into blocks.
    Pages,
    /// AddressSanitizer has marked it as freed.
    Poisoned,
}

/// All of a program's allocators.
pub struct Heap<'a> {
    space: &'a AddressSpace,
    allocators: Vec<Box<dyn Allocator + 'a>>,
    /// Needed only where several allocators are present.
    merged_free_blocks: OnceLock<FreeBlocks>,
}

impl<'a> Heap<'a> {
    /// Reads nothing until it is asked.
    pub fn new(space: &'a AddressSpace, find_thread_locals: FindThreadLocals) -> Self {
        let allocators: Vec<Box<dyn Allocator>> = vec![
            Box::new(Runs::<Jemalloc>::new(space, find_thread_locals)),
            Box::new(Runs::<Tcmalloc>::new(space, find_thread_locals)),
            Box::new(Runs::<Mimalloc>::new(space, find_thread_locals)),
            Box::new(Asan::new(space)),
            // It comes last, as it knows its large blocks only by their looks.
            Box::new(Glibc::new(space, find_thread_locals)),
        ];
        Self { space, allocators, merged_free_blocks: OnceLock::new() }
    }

    /// The memory that the allocators cut blocks from. A block with pages of its own is in none.
    pub fn regions(&self) -> impl Iterator<Item = Range<u64>> {
        self.allocators.iter().flat_map(|allocator| allocator.regions())
    }

    /// The parts of the [`Self::regions`] that are blocks, be they free or in use.
    pub fn block_areas(&self) -> impl Iterator<Item = Range<u64>> {
        self.allocators.iter().flat_map(|allocator| allocator.block_areas())
    }

    /// Whether an address is in one of the [`Self::regions`].
    pub fn manages(&self, address: u64) -> bool {
        self.allocators.iter().any(|allocator| allocator.manages(address))
    }

    /// Whether an address holds an allocator's own bookkeeping, whose pointers keep nothing alive.
    pub fn is_metadata(&self, address: u64) -> bool {
        self.allocators.iter().any(|allocator| allocator.is_metadata(address))
    }

    /// Why [`Self::free_blocks`] may lack some, other than for a damaged list.
    pub fn unreadable(&self) -> Option<Unchecked> {
        self.absence().or_else(|| self.gap())
    }

    fn gap(&self) -> Option<Unchecked> {
        self.allocators.iter().find_map(|allocator| allocator.gap())
    }

    /// Why the state of the program's malloc is not at hand at all, if that is so.
    fn absence(&self) -> Option<Unchecked> {
        if let Some(name) = UNSUPPORTED_ALLOCATORS.into_iter().find(|name| self.has_library(name)) {
            return Some(Unchecked::OtherAllocator(name));
        }
        let mut absent = self.allocators.iter().filter(|allocator| !allocator.is_present());
        absent.find_map(|allocator| allocator.gap()).or_else(|| {
            let is_any_present = self.allocators.iter().any(|allocator| allocator.is_present());
            (!is_any_present).then_some(Unchecked::NoState)
        })
    }

    fn has_library(&self, name: &str) -> bool {
        let file_name = format!("lib{name}");
        self.space.modules().iter().any(|module| module.name().contains(&file_name))
    }

    /// Whether an address is free or in use. This follows as few free lists as it can.
    pub fn storage(&self, address: u64) -> Storage {
        match self.allocators.iter().find_map(|owner| owner.storage(address)) {
            Some(storage) => storage,
            None => Storage::Unchecked(self.absence().unwrap_or(Unchecked::OutsideHeaps)),
        }
    }

    /// The usable bytes of the block around an address, be it free or in use, if they are known.
    pub fn block_at(&self, address: u64) -> Option<Range<u64>> {
        self.allocators.iter().find_map(|allocator| allocator.block_at(address))
    }

    /// Whether [`Self::block_at`] gives up on some blocks, so as not to keep a live process waiting.
    pub fn may_skip_blocks(&self) -> bool {
        self.allocators.iter().any(|allocator| allocator.is_too_slow_to_list())
    }

    /// Every free block. The first call follows all free lists.
    pub fn free_blocks(&self) -> &FreeBlocks {
        let present = || self.allocators.iter().filter(|allocator| allocator.is_present());
        let mut allocators = present();
        match (allocators.next(), allocators.next()) {
            (Some(only), None) => only.free_blocks(),
            _ => self.merged_free_blocks.get_or_init(|| {
                FreeBlocks::merged(present().map(|allocator| allocator.free_blocks()))
            }),
        }
    }

    /// Every block that the program has been given and has not freed.
    pub fn blocks_in_use(&self) -> Result<Blocks, Unchecked> {
        if let Some(reason) = self.unreadable() {
            return Err(reason);
        }
        if self.free_blocks().is_partial {
            return Err(Unchecked::BrokenLists);
        }
        let mut blocks = Vec::new();
        for allocator in self.allocators.iter().filter(|allocator| allocator.is_present()) {
            allocator.add_blocks_in_use(&mut blocks)?;
        }
        if blocks.len() >= MAX_BLOCKS {
            return Err(Unchecked::TooManyBlocks);
        }
        Ok(Blocks::new(blocks))
    }

    /// Whether a piece starts or ends in one of the [`Self::regions`].
    pub fn touches(&self, piece: &Piece) -> bool {
        self.allocators.iter().any(|allocator| touches(allocator.as_ref(), piece))
    }

    /// Says how each of a piece's hits lies among the blocks.
    ///
    /// The hits are in address order, and none is in a free block. `object_sizes` has an entry for
    /// each [`Hit::kind`].
    pub fn place(&self, piece: &Piece, object_sizes: &[Option<u64>], hits: &mut [Hit]) {
        for allocator in &self.allocators {
            if touches(allocator.as_ref(), piece) {
                allocator.place(piece, object_sizes, hits);
            }
        }
    }
}

/// gperftools makes one object of this class as it starts, and then replaces the pointer to it.
pub fn is_lost_by_allocator(class: &str) -> bool {
    class == "MallocExtension"
}

fn touches(allocator: &dyn Allocator, piece: &Piece) -> bool {
    let range = piece.range();
    allocator.manages(range.start) || allocator.manages(range.end - 1)
}
