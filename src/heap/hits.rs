//! What a scan asks an allocator about the objects that it meets.

/// What seems to be the start of an object.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    pub address: u64,
    /// A small number that objects of one class share.
    pub kind: usize,
    pub placement: Placement,
}

impl Hit {
    #[inline]
    pub fn new(address: u64, kind: usize) -> Self {
        Self { address, kind, placement: Placement::Inside }
    }
}

/// How an object lies among an allocator's blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// It is not seen to start a block: a member, an element, or outside the heap.
    Inside,
    /// It seems to start a block with so many usable bytes. Only `block_at` is sure.
    StartsBlock { usable: u32 },
    /// It starts a block just like that of an earlier hit of its kind in the same batch.
    StartsUsualBlock,
    /// It is left from a block that was freed, in memory that has been handed out again.
    Leftover,
}
