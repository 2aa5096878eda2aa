//! What the kernel knows about pages of memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use memmap2::{Advice, MmapMut};
use nix::unistd::{SysconfVar, sysconf};

use super::procfs;

// `/proc/PID/pagemap` has an entry for each page (the kernel's `admin-guide/mm/pagemap.rst`).
const ENTRY_SIZE: usize = size_of::<u64>();
const IS_PRESENT: u64 = 1 << 63;
const IS_SWAPPED: u64 = 1 << 62;

/// Asks for huge pages. It is only a hint, and a kernel that has none refuses it.
pub fn prefer_huge_pages(buffer: &MmapMut) {
    buffer.advise(Advice::HugePage).ok();
}

/// Tells which pages of a process have ever been used, without touching them.
pub struct PageMap {
    file: File,
    page_size: u64,
}

impl PageMap {
    pub(super) fn open(tid: u32) -> io::Result<Self> {
        let file = File::open(procfs::entry(tid, "pagemap"))?;
        let page_size = sysconf(SysconfVar::PAGE_SIZE)?.ok_or(io::ErrorKind::Unsupported)?;
        Ok(Self { file, page_size: page_size as u64 })
    }

    /// Whether any page of the range is in memory or in swap.
    pub fn is_any_touched(&self, range: &Range<u64>) -> io::Result<bool> {
        let first_page = range.start / self.page_size;
        let page_count = (range.end - range.start).div_ceil(self.page_size);
        let mut bytes = vec![0; page_count as usize * ENTRY_SIZE];
        self.file.read_exact_at(&mut bytes, first_page * ENTRY_SIZE as u64)?;

        let (entries, _) = bytes.as_chunks::<ENTRY_SIZE>();
        Ok(entries.iter().any(|entry| u64::from_ne_bytes(*entry) & (IS_PRESENT | IS_SWAPPED) != 0))
    }
}
