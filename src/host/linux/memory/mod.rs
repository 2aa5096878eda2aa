//! Reading another process's memory without making it fault.
//!
//! To read a page that a process has not mapped in is to fault on its behalf. That costs it page
//! tables, commits shared memory, and waits for its userfaultfd handler, which may be stopped. So
//! the kernel is first asked what is there, and an absent page is taken from where it would come.

mod areas;
mod backing;
mod page_map;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use tracing::debug;

use self::areas::{Area, Kind};
use self::backing::BackingFiles;
use self::page_map::{PageMap, PageState, Run};
use self::survey::Survey;
use super::procfs::entry;
use crate::locked;

/// From this size on, `process_vm_readv` is worth it: it copies once, and the memory file twice.
const BULK_SIZE: usize = 16 << 10;

/// From this size on, a mapping's totals are quicker to get than an entry for each of its pages.
const VAST_SIZE: u64 = 1 << 30;

/// A process that grows touches pages near those that it has. This is how near.
const NEIGHBOURHOOD: u64 = 4 << 20;

/// Why bytes cannot be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// The program itself would get a signal.
    Forbidden,
    /// The program could read them, but we could not without its noticing.
    OutOfReach,
}

/// What a range of memory has. Whatever is in neither list is zeros, or cannot be read at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extents {
    pub readable: Vec<Range<u64>>,
    pub out_of_reach: Vec<Range<u64>>,
}

/// What is slow to find out about a process, kept from one look at it to the next.
#[derive(Default)]
pub struct Recollection {
    /// It may be from a moment ago, and so is asked only about what rarely changes.
    survey: Survey,
    /// The parts of each vast mapping in which it had pages.
    used_parts: Mutex<HashMap<Range<u64>, Vec<Range<u64>>>>,
}

/// Where the bytes of a page are to be had.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// It is mapped in, and the process alone can change that.
    Resident,
    /// Through `/proc/PID/mem`, which fails where a handler would be awaited (`handle_userfault`
    /// waits only for a caller that can retry).
    MemoryFile,
    BackingFile,
    Zeros,
    None(Unreadable),
}

pub struct Memory {
    tid: u32,
    file: File,
    /// False where someone with more rights opened the file for us.
    has_own_rights: bool,
    /// `None` on a kernel that was built without one.
    page_map: Option<PageMap>,
    /// Sorted by address.
    areas: Vec<Area>,
    backing: BackingFiles,
    earlier: Arc<Recollection>,
    current_survey: Survey,
}

impl Memory {
    /// `maps` is the process's memory map, and `file` its memory file if that is open already.
    pub fn open(
        tid: u32,
        maps: &[u8],
        file: Option<File>,
        earlier: Arc<Recollection>,
    ) -> io::Result<Self> {
        let has_own_rights = file.is_none();
        let file = match file {
            Some(file) => file,
            None => File::open(entry(tid, "mem"))?,
        };
        let page_map = match PageMap::open(tid) {
            Ok(page_map) => Some(page_map),
            Err(error) => {
                debug!(%error, "cannot tell which pages are in use, so all are read");
                None
            }
        };
        Ok(Self {
            tid,
            file,
            has_own_rights,
            page_map,
            areas: areas::parse(maps),
            backing: BackingFiles::new(tid),
            earlier,
            current_survey: Survey::default(),
        })
    }

    /// Fills the whole buffer or fails.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unreadable> {
        let end = address.checked_add(buffer.len() as u64).ok_or(Unreadable::Forbidden)?;
        let mut next = address;
        for (area, part) in self.readable_parts(address..end) {
            if part.start != next {
                break;
            }
            for run in self.runs(&part, |page_map| page_map.entries(&part)) {
                let within =
                    (run.range.start - address) as usize..(run.range.end - address) as usize;
                self.read_run(area, &run, &mut buffer[within])?;
            }
            next = part.end;
        }
        if next == end { Ok(()) } else { Err(Unreadable::Forbidden) }
    }

    /// Exact to the page. Its cost goes by the memory in use, and not by the size of the range.
    pub fn extents(&self, range: Range<u64>) -> Extents {
        let mut extents = Extents::default();
        for (area, part) in self.readable_parts(range) {
            let mut stored = None;
            for run in self.runs(&part, |page_map| self.find_pages(page_map, &part)) {
                match self.source(area, run.state) {
                    Source::Resident | Source::MemoryFile => add(&mut extents.readable, run.range),
                    Source::BackingFile => {
                        let stored = stored.get_or_insert_with(|| self.backing.stored(area, &part));
                        for range in clipped(stored, &run.range) {
                            add(&mut extents.readable, range);
                        }
                    }
                    Source::None(Unreadable::OutOfReach) => {
                        add(&mut extents.out_of_reach, run.range);
                    }
                    Source::Zeros | Source::None(Unreadable::Forbidden) => {}
                }
            }
        }
        extents
    }

    /// The parts of a range that lie in each mapping which the program may read.
    fn readable_parts(&self, range: Range<u64>) -> impl Iterator<Item = (&Area, Range<u64>)> {
        let first = self.areas.partition_point(|area| area.range.end <= range.start);
        self.areas[first..]
            .iter()
            .map_while(move |area| Some((area, overlap(&area.range, &range)?)))
            .filter(|(area, _)| area.is_readable)
    }

    /// Covers the range. Where the kernel does not say, no page is taken to be absent.
    fn runs(
        &self,
        range: &Range<u64>,
        ask: impl FnOnce(&PageMap) -> io::Result<Vec<Run>>,
    ) -> Vec<Run> {
        match self.page_map.as_ref().map(ask) {
            Some(Ok(runs)) => runs,
            Some(Err(_)) | None => vec![Run { range: range.clone(), state: PageState::Unsettled }],
        }
    }

    /// Before Linux 6.7 the page map cannot be searched, and must be read entry by entry.
    fn find_pages(&self, page_map: &PageMap, range: &Range<u64>) -> io::Result<Vec<Run>> {
        match page_map.search(range) {
            Ok(runs) => Ok(runs),
            Err(_) if range.end - range.start < VAST_SIZE => page_map.entries(range),
            Err(_) => self.entries_of_vast(page_map, range),
        }
    }

    /// A terabyte has so many entries that they are read only if the mapping's total shows pages
    /// in places where it had none before.
    fn entries_of_vast(&self, page_map: &PageMap, range: &Range<u64>) -> io::Result<Vec<Run>> {
        let mut used_parts = locked(&self.earlier.used_parts);
        let parts = used_parts.entry(range.clone()).or_default();
        if let Some(bytes_in_use) = self.current_survey.bytes_in_use(self.tid, range)
            && let Some(runs) = page_map.entries_if_all_among(range, parts, bytes_in_use)?
        {
            return Ok(runs);
        }

        let runs = page_map.entries(range)?;
        parts.clear();
        for run in runs.iter().filter(|run| run.state != PageState::Absent) {
            let start = run.range.start.saturating_sub(NEIGHBOURHOOD);
            add(parts, start..run.range.end.saturating_add(NEIGHBOURHOOD));
        }
        Ok(runs)
    }

    fn source(&self, area: &Area, state: PageState) -> Source {
        let is_shared = area.kind == Kind::Shared;
        match state {
            PageState::Guard => Source::None(Unreadable::Forbidden),
            PageState::Zeros => Source::Zeros,
            // Another process can take a file's pages away at any moment.
            PageState::Present if area.kind == Kind::Anonymous => Source::Resident,
            PageState::Present | PageState::Unsettled => Source::MemoryFile,
            // Shared memory is swapped by its backing file. An entry here is only a mark.
            PageState::Swapped if !is_shared => Source::MemoryFile,
            PageState::Swapped | PageState::Absent => self.source_of_absent(area),
        }
    }

    fn source_of_absent(&self, area: &Area) -> Source {
        let is_memory = matches!(area.kind, Kind::Anonymous | Kind::Shared | Kind::CopyOfMemory);
        // Only the handler knows what such a page will hold.
        if is_memory && self.earlier.survey.has_fault_handler(self.tid, &area.range) {
            return Source::None(Unreadable::OutOfReach);
        }
        match area.kind {
            Kind::Anonymous => Source::Zeros,
            Kind::Kernel => Source::MemoryFile,
            _ if self.backing.is_within_reach(area) => Source::BackingFile,
            // This maps in a page of the file cache, which commits nothing.
            Kind::CopyOfFile => Source::MemoryFile,
            Kind::Shared | Kind::CopyOfMemory => Source::None(Unreadable::OutOfReach),
        }
    }

    fn read_run(&self, area: &Area, run: &Run, buffer: &mut [u8]) -> Result<(), Unreadable> {
        let address = run.range.start;
        let outcome = match self.source(area, run.state) {
            Source::Resident if self.has_own_rights && buffer.len() >= BULK_SIZE => {
                self.read_in_bulk(address, buffer)
            }
            Source::Resident | Source::MemoryFile => self.file.read_exact_at(buffer, address),
            Source::BackingFile => self.backing.read(area, address, buffer),
            Source::Zeros => {
                buffer.fill(0);
                Ok(())
            }
            Source::None(reason) => return Err(reason),
        };
        // The kernel's error does not say why.
        outcome.map_err(|_| Unreadable::OutOfReach)
    }

    fn read_in_bulk(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let base = usize::try_from(address).map_err(io::Error::other)?;
        let len = buffer.len();
        let thread = Pid::from_raw(self.tid as i32);
        let remote = [RemoteIoVec { base, len }];
        let count = process_vm_readv(thread, &mut [IoSliceMut::new(buffer)], &remote)?;
        if count == len { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

fn overlap(left: &Range<u64>, right: &Range<u64>) -> Option<Range<u64>> {
    let common = left.start.max(right.start)..left.end.min(right.end);
    if common.is_empty() { None } else { Some(common) }
}

/// The parts of sorted ranges that lie within bounds.
fn clipped(ranges: &[Range<u64>], bounds: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let first = ranges.partition_point(|range| range.end <= bounds.start);
    ranges[first..].iter().map_while(|range| overlap(range, bounds))
}

/// Appends a range, joining it to the last if they touch.
fn add(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end >= range.start => last.end = range.end,
        _ => ranges.push(range),
    }
}
