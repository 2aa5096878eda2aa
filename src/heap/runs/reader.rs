//! What is particular to each allocator that keeps blocks of one size together.

use std::ops::Range;

use crate::heap::{FindThreadLocals, Unchecked};
use crate::image::AddressSpace;

/// Pages that an allocator treats alike: jemalloc's extent, tcmalloc's span, mimalloc's page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// From its first block to the end of its last. It is not empty.
    pub range: Range<u64>,
    pub contents: Contents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// A large block is a run of one.
    Blocks {
        /// Not 0.
        size: u64,
        /// The address of the allocator's own record of the run.
        descriptor: u64,
    },
    /// All of it is free.
    Unused,
}

/// What was found of something, and why there may be more.
pub struct Found<Item> {
    pub items: Vec<Item>,
    pub gap: Option<Unchecked>,
}

/// Reads one allocator's structures. Every list in them may be damaged, or have no end.
pub trait RunReader<'a>: Sized + Sync {
    /// Whether a free block's first word is a link to the next.
    const LINKS_FREE_BLOCKS: bool;

    /// `Ok(None)` if the program does not use it, which must take next to no time.
    fn find(
        space: &'a AddressSpace,
        thread_locals: FindThreadLocals,
    ) -> Result<Option<Self>, Unchecked>;

    /// The memory that it cuts runs from. Sorted and disjoint.
    fn regions(&self) -> &[Range<u64>];

    /// Its own records, inside the regions or not. Sorted and disjoint.
    fn metadata(&self) -> &[Range<u64>];

    /// The run around an address in the regions. `Ok(None)` for metadata and padding.
    fn run_at(&self, address: u64) -> Result<Option<Run>, Unchecked>;

    /// All runs, sorted and disjoint.
    fn runs(&self) -> Found<Run>;

    /// The start of each block that a run of blocks records as free, in any order.
    fn free_in(&self, run: &Run) -> Found<u64>;

    /// The start of each free block that its run takes to be in use, as those in a thread's cache.
    /// In any order.
    fn cached(&self) -> Found<u64>;
}
