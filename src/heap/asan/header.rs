//! The header before each block: `ChunkHeader` in compiler-rt's `asan_allocator.cpp`.

use crate::debuggee::{Arch, Fault};
use crate::image::AddressSpace;

pub const SIZE: u64 = 16;

/// The values of `chunk_state`, the header's first byte.
const ALLOCATED: u8 = 2;
const IN_QUARANTINE: u8 = 3;

pub struct Header {
    pub is_in_use: bool,
    /// What the program asked for.
    pub size: u64,
}

impl Header {
    /// That of the block that starts at an address. `None` if no block's header is there.
    pub fn before(space: &AddressSpace, start: u64) -> Result<Option<Self>, Fault> {
        let mut bytes = [0; SIZE as usize];
        space.read(start.wrapping_sub(SIZE), &mut bytes)?;
        Ok(Self::parse(space.arch(), &bytes))
    }

    pub fn parse(arch: Arch, bytes: &[u8; SIZE as usize]) -> Option<Self> {
        // A 32-bit runtime never writes the high part.
        let high = if arch.word == 8 { arch.unsigned(&bytes[2..4]) } else { 0 };
        let size = (high << 32) | arch.unsigned(&bytes[4..8]);
        let is_block = matches!(bytes[0], ALLOCATED | IN_QUARANTINE);
        is_block.then_some(Self { is_in_use: bytes[0] == ALLOCATED, size })
    }
}
