//! Memory for this program's own large buffers.

use std::io;

use memmap2::{MmapOptions, MmapRaw};

use super::pages::prefer_huge_pages;

/// Zeroed memory that costs nothing until it is written.
pub fn reserve(size: usize) -> io::Result<MmapRaw> {
    let buffer = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
    // Fewer page faults make inflating a fifth faster.
    prefer_huge_pages(&buffer);
    Ok(buffer.into())
}
