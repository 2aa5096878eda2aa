//! What a process's page tables hold, from `/proc/PID/pagemap`. Asking changes nothing in them.
//! The kernel's `admin-guide/mm/pagemap.rst` describes both ways to ask.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::libc;

use super::{clipped, overlap};
use crate::host::linux::procfs;

// The file has an entry for each page.
const ENTRY_SIZE: usize = size_of::<u64>();
const IS_PRESENT: u64 = 1 << 63;
const IS_SWAPPED: u64 = 1 << 62;
/// Since Linux 6.15. Such a page counts as swapped, too.
const IS_GUARD: u64 = 1 << 58;
const IS_WATCHED_BY_HANDLER: u64 = 1 << 57;
/// No other process maps it, so it is not the kernel's page of zeros.
const IS_EXCLUSIVE: u64 = 1 << 56;
const ENTRIES_AT_A_TIME: u64 = 1 << 14;

// A search sorts pages into categories.
const PRESENT: u64 = libc::PAGE_IS_PRESENT as u64;
const SWAPPED: u64 = libc::PAGE_IS_SWAPPED as u64;
const ZERO_PAGE: u64 = libc::PAGE_IS_PFNZERO as u64;
const GUARD: u64 = libc::PAGE_IS_GUARD as u64;
const REGIONS_AT_A_TIME: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PageState {
    Absent,
    Present,
    /// It has been read but never written, and shows the kernel's page of zeros.
    Zeros,
    /// In swap or on the move, or else marked by userfaultfd.
    Swapped,
    /// Made inaccessible by `MADV_GUARD_INSTALL`, though its mapping is readable.
    Guard,
    /// It may have contents, and reading them may fault.
    Unsettled,
}

/// Neighbouring pages in one state.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub range: Range<u64>,
    pub state: PageState,
}

pub(super) struct PageMap(File);

pub(super) fn page_size() -> u64 {
    // SAFETY: this only reads a value that the C library keeps.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

impl PageMap {
    pub fn open(tid: u32) -> io::Result<Self> {
        File::open(procfs::entry(tid, "pagemap")).map(Self)
    }

    /// Covers a range with runs, in a time that goes by its size.
    pub fn entries(&self, range: &Range<u64>) -> io::Result<Vec<Run>> {
        let mut runs = Runs::within(range);
        self.add_entries(range, &mut runs)?;
        Ok(runs.finish())
    }

    /// The same from only some sorted parts of the range, if they account for all of the
    /// `bytes_in_use` that it is known to have.
    pub fn entries_if_all_among(
        &self,
        range: &Range<u64>,
        parts: &[Range<u64>],
        bytes_in_use: u64,
    ) -> io::Result<Option<Vec<Run>>> {
        let mut runs = Runs::within(range);
        let mut bytes_found = 0;
        for part in clipped(parts, range) {
            bytes_found += self.add_entries(&part, &mut runs)?;
        }
        Ok(if bytes_found == bytes_in_use { Some(runs.finish()) } else { None })
    }

    /// Returns how many bytes are in pages that are certainly the process's own.
    fn add_entries(&self, range: &Range<u64>, runs: &mut Runs) -> io::Result<u64> {
        let page_size = page_size();
        let end_page = range.end.div_ceil(page_size);
        let mut own_bytes = 0;
        let mut bytes = Vec::new();
        for first_page in (range.start / page_size..end_page).step_by(ENTRIES_AT_A_TIME as usize) {
            bytes.resize(ENTRIES_AT_A_TIME.min(end_page - first_page) as usize * ENTRY_SIZE, 0);
            self.0.read_exact_at(&mut bytes, first_page * ENTRY_SIZE as u64)?;

            let (entries, _) = bytes.as_chunks::<ENTRY_SIZE>();
            for (page, entry) in (first_page..).zip(entries) {
                let entry = u64::from_ne_bytes(*entry);
                if entry & (IS_PRESENT | IS_SWAPPED) != 0 {
                    runs.add(page * page_size..(page + 1) * page_size, state_of_entry(entry));
                }
                if entry & IS_PRESENT != 0 && entry & IS_EXCLUSIVE != 0 {
                    own_bytes += page_size;
                }
            }
        }
        Ok(own_bytes)
    }

    /// Like [`Self::entries`], in a time that goes by the page tables which exist. It needs Linux 6.7.
    pub fn search(&self, range: &Range<u64>) -> Result<Vec<Run>, Errno> {
        match self.search_for(range, PRESENT | SWAPPED | ZERO_PAGE | GUARD) {
            // A kernel refuses a category that it does not know.
            Err(Errno::EINVAL) => self.search_for(range, PRESENT | SWAPPED | ZERO_PAGE),
            outcome => outcome,
        }
    }

    fn search_for(&self, range: &Range<u64>, categories: u64) -> Result<Vec<Run>, Errno> {
        let mut regions =
            [libc::page_region { start: 0, end: 0, categories: 0 }; REGIONS_AT_A_TIME];
        let mut runs = Runs::within(range);
        let mut start = range.start / page_size() * page_size();
        let end = range.end.next_multiple_of(page_size());
        while start < end {
            let mut request = libc::pm_scan_arg {
                size: size_of::<libc::pm_scan_arg>() as u64,
                flags: 0,
                start,
                end,
                walk_end: 0,
                vec: regions.as_mut_ptr() as u64,
                vec_len: regions.len() as u64,
                max_pages: 0,
                category_inverted: 0,
                category_mask: 0,
                category_anyof_mask: PRESENT | SWAPPED,
                return_mask: categories,
            };
            // SAFETY: the kernel writes only to the request and to `vec_len` regions. Without
            // flags it changes nothing in the process.
            let count =
                unsafe { libc::ioctl(self.0.as_raw_fd(), libc::PAGEMAP_SCAN, &raw mut request) };
            for region in &regions[..Errno::result(count)? as usize] {
                runs.add(region.start..region.end, state_of_categories(region.categories));
            }
            start = request.walk_end;
        }
        Ok(runs.finish())
    }
}

/// For a page that is not absent.
fn state_of_entry(entry: u64) -> PageState {
    if entry & IS_GUARD != 0 {
        PageState::Guard
    } else if entry & IS_SWAPPED != 0 {
        PageState::Swapped
    } else if entry & IS_WATCHED_BY_HANDLER != 0 {
        PageState::Unsettled
    } else {
        PageState::Present
    }
}

fn state_of_categories(categories: u64) -> PageState {
    if categories & GUARD != 0 {
        PageState::Guard
    } else if categories & SWAPPED != 0 {
        PageState::Swapped
    } else if categories & ZERO_PAGE != 0 {
        PageState::Zeros
    } else {
        PageState::Present
    }
}

/// Joins pages, given in order, into runs. Those that are skipped are absent.
struct Runs {
    list: Vec<Run>,
    uncovered: Range<u64>,
}

impl Runs {
    fn within(range: &Range<u64>) -> Self {
        Self { list: Vec::new(), uncovered: range.clone() }
    }

    fn add(&mut self, pages: Range<u64>, state: PageState) {
        let Some(pages) = overlap(&pages, &self.uncovered) else { return };
        self.extend_to(pages.start, PageState::Absent);
        self.extend_to(pages.end, state);
    }

    fn extend_to(&mut self, end: u64, state: PageState) {
        let start = std::mem::replace(&mut self.uncovered.start, end);
        match self.list.last_mut() {
            Some(last) if last.state == state => last.range.end = end,
            _ if start < end => self.list.push(Run { range: start..end, state }),
            _ => {}
        }
    }

    fn finish(mut self) -> Vec<Run> {
        self.extend_to(self.uncovered.end, PageState::Absent);
        self.list
    }
}
