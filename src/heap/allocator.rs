//! What each allocator must be able to say.

use std::ops::Range;

use super::{FreeBlocks, Hit, Piece, Storage, Unchecked};
use crate::image::AddressSpace;

/// Finds memory that covers every thread's thread-local variables, and perhaps a little more.
/// Allocators keep the pointers to their per-thread caches there.
pub type FindThreadLocals = fn(&AddressSpace) -> Vec<Range<u64>>;

/// One implementation of malloc.
///
/// It reads nothing until it is asked. It may remember what it has read, but each answer depends
/// on the program's memory alone, and not on the questions that came before.
pub(super) trait Allocator: Sync {
    /// Whether its state was found in the program.
    fn is_present(&self) -> bool;

    /// Why some of its free blocks may not be known, even if all the lists that are found are sound.
    fn gap(&self) -> Option<Unchecked>;

    /// The memory that it cuts blocks from.
    fn regions(&self) -> Vec<Range<u64>>;

    /// The parts of its regions that are blocks, be they free or in use.
    fn block_areas(&self) -> Vec<Range<u64>> {
        self.regions()
    }

    /// Whether an address is in one of its regions.
    fn manages(&self, address: u64) -> bool;

    /// Whether an address is free or in use. `None` if it is not this allocator's to say.
    fn storage(&self, address: u64) -> Option<Storage>;

    /// The usable bytes of the block around an address, which may lie outside its regions.
    fn block_at(&self, address: u64) -> Option<Range<u64>>;

    /// Whether [`Self::free_blocks`] would keep a live process waiting. Until a scan has asked for
    /// those all the same, [`Self::block_at`] does without them, and knows fewer blocks.
    fn is_too_slow_to_list(&self) -> bool;

    fn free_blocks(&self) -> &FreeBlocks;

    /// Adds each block that is in use, and is not its own. That is quickest in address order.
    fn add_blocks_in_use(&self, blocks: &mut Vec<Range<u64>>) -> Result<(), Unchecked>;

    /// Whether an address holds its own bookkeeping.
    fn is_metadata(&self, address: u64) -> bool;

    /// Sets the placement of the hits that it has evidence about, and leaves the others alone.
    ///
    /// A census sends every live object through here, so it takes a whole piece's hits at once.
    /// See [`super::Heap::place`] for the arguments.
    fn place(&self, piece: &Piece, object_sizes: &[Option<u64>], hits: &mut [Hit]);
}
