//! AddressSanitizer's malloc.

use std::ops::Range;

use super::{Allocator, FreeBlocks, Hit, Piece, Storage, Unchecked};
use crate::image::AddressSpace;

pub(super) struct Asan<'a> {
    space: &'a AddressSpace,
    free_blocks: FreeBlocks,
}

impl<'a> Asan<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        Self { space, free_blocks: FreeBlocks::merged(std::iter::empty()) }
    }
}

impl Allocator for Asan<'_> {
    fn is_present(&self) -> bool {
        false
    }
    fn gap(&self) -> Option<Unchecked> {
        let is_loaded = self.space.modules().iter().any(|module| module.name().contains("libasan"));
        is_loaded.then_some(Unchecked::OtherAllocator("asan"))
    }
    fn regions(&self) -> Vec<Range<u64>> {
        Vec::new()
    }
    fn manages(&self, _: u64) -> bool {
        false
    }
    fn storage(&self, _: u64) -> Option<Storage> {
        None
    }
    fn block_at(&self, _: u64) -> Option<Range<u64>> {
        None
    }
    fn is_too_slow_to_list(&self) -> bool {
        false
    }
    fn free_blocks(&self) -> &FreeBlocks {
        &self.free_blocks
    }
    fn add_blocks_in_use(&self, _: &mut Vec<Range<u64>>) -> Result<(), Unchecked> {
        Err(Unchecked::OtherAllocator("AddressSanitizer"))
    }

    fn is_metadata(&self, _: u64) -> bool {
        false
    }
    fn place(&self, _: &Piece, _: &[Option<u64>], _: &mut [Hit]) {}
}
