//! Memory for this program's own large buffers.

use std::io;

use memmap2::{Advice, MmapOptions, MmapRaw};

/// Zeroed memory that costs nothing until it is written.
pub fn reserve(size: usize) -> io::Result<MmapRaw> {
    let buffer = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
    // Fewer page faults make inflating a fifth faster. It is only a hint, which may be refused.
    let _ = buffer.advise(Advice::HugePage);
    Ok(buffer.into())
}
