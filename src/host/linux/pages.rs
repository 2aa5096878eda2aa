//! Hints to the kernel about this program's own pages.

use memmap2::{Advice, MmapMut};

/// Asks for huge pages. It is only a hint, and a kernel that has none refuses it.
pub fn prefer_huge_pages(buffer: &MmapMut) {
    buffer.advise(Advice::HugePage).ok();
}
