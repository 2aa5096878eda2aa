//! Memory that a scan has at hand.

use std::ops::Range;

use crate::debuggee::{Arch, Fault};
use crate::image::AddressSpace;

/// A piece of memory, with quick access to the words in it.
pub struct Piece<'a> {
    space: &'a AddressSpace,
    start: u64,
    bytes: &'a [u8],
    /// `bytes` where words are 64-bit and little-endian, and otherwise empty. One bounds check
    /// then selects the quick way to read a word.
    quick_bytes: &'a [u8],
}

impl<'a> Piece<'a> {
    /// `bytes` are those at `start`. A scan's are never empty.
    pub fn new(space: &'a AddressSpace, start: u64, bytes: &'a [u8]) -> Self {
        let arch = space.arch();
        let quick_bytes = if arch.word == 8 && !arch.big_endian { bytes } else { &[] };
        Self { space, start, bytes, quick_bytes }
    }

    pub fn arch(&self) -> Arch {
        self.space.arch()
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes
    }

    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }

    /// A word as stored, in this piece or anywhere else.
    #[inline(always)]
    pub fn word(&self, address: u64) -> Result<u64, Fault> {
        let offset = address.wrapping_sub(self.start) as usize;
        match self.quick_bytes.get(offset..).and_then(<[u8]>::first_chunk) {
            Some(bytes) => Ok(u64::from_le_bytes(*bytes)),
            None => self.other_word(address),
        }
    }

    #[inline(never)]
    fn other_word(&self, address: u64) -> Result<u64, Fault> {
        let arch = self.arch();
        let offset = address.wrapping_sub(self.start) as usize;
        match self.bytes.get(offset..).and_then(|rest| rest.get(..arch.word as usize)) {
            Some(bytes) => Ok(arch.unsigned(bytes)),
            None => self.space.word(address),
        }
    }
}
