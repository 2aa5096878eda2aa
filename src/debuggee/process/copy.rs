//! A copy of what an answer reads from a process, so that the process need not wait for the answer.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::recent::RecentBlocks;
use crate::debuggee::headers::PAGE;
use crate::host::process::{Extents, Memory, Unreadable};
use crate::host::tracer::Tracer;
use crate::locked;

/// As many pages as can be copied in a few milliseconds.
const MAX_PAGES: usize = 2048;

type Pages = FxHashMap<u64, Result<Bytes, Unreadable>>;

/// What one pass has read.
#[derive(Default)]
pub(super) struct Reads {
    /// By address.
    pages: Mutex<Pages>,
    extents: Mutex<FxHashMap<Range<u64>, Arc<Extents>>>,
    is_too_much_to_copy: AtomicBool,
    has_seen_it_run: AtomicBool,
}

impl Reads {
    /// From then on pages come from the process itself, as in a scan.
    pub fn is_too_much_to_copy(&self) -> bool {
        self.is_too_much_to_copy.load(Ordering::Relaxed)
    }

    /// Whether anything was read from the process after we had let it go.
    pub fn has_seen_it_run(&self) -> bool {
        self.has_seen_it_run.load(Ordering::Relaxed)
    }

    fn page_ranges(&self) -> Vec<Range<u64>> {
        let mut starts: Vec<_> = locked(&self.pages).keys().copied().collect();
        starts.sort_unstable();
        let neighbours = starts.chunk_by(|left, right| left + PAGE == *right);
        neighbours.map(|starts| starts[0]..starts[starts.len() - 1] + PAGE).collect()
    }
}

pub(super) struct CopiedMemory {
    /// It lets the threads go when this is dropped, if not before.
    tracer: Option<Tracer>,
    memory: Memory,
    reads: Arc<Reads>,
    recent: RecentBlocks,
}

impl CopiedMemory {
    pub fn new(memory: Memory, tracer: Option<Tracer>, reads: Arc<Reads>) -> Self {
        Self { tracer, memory, reads, recent: RecentBlocks::new() }
    }

    pub fn tracer(&self) -> Option<&Tracer> {
        self.tracer.as_ref()
    }

    /// Copies now all that an earlier pass read, since this one is likely to read the same.
    pub fn copy_ahead(&self, earlier: &Reads) {
        for range in earlier.page_ranges() {
            self.copy_pages(range, &mut locked(&self.reads.pages));
        }
        for range in locked(&earlier.extents).keys() {
            self.extents(range.clone());
        }
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unreadable> {
        if !self.reads.is_too_much_to_copy() {
            let end = address.checked_add(buffer.len() as u64);
            let end = end.and_then(|end| end.checked_next_multiple_of(PAGE));
            let whole_pages = address - address % PAGE..end.ok_or(Unreadable::Forbidden)?;

            let mut pages = locked(&self.reads.pages);
            if self.complete(&mut pages, whole_pages) {
                return read_from(&pages, address, buffer);
            }
            self.reads.is_too_much_to_copy.store(true, Ordering::Relaxed);
        }
        self.recent.read(address, buffer, |address, buffer| self.fetch(address, buffer))
    }

    pub fn extents(&self, range: Range<u64>) -> Arc<Extents> {
        if let Some(known) = locked(&self.reads.extents).get(&range) {
            return known.clone();
        }
        let extents = Arc::new(self.memory.extents(range.clone()));
        self.note_if_running();
        locked(&self.reads.extents).insert(range, extents.clone());
        extents
    }

    /// Copies those of these pages that are still missing. False if there is no room for them.
    fn complete(&self, pages: &mut Pages, range: Range<u64>) -> bool {
        let mut next = range.start;
        while next < range.end {
            let room = MAX_PAGES.saturating_sub(pages.len());
            let rest = (next..range.end).step_by(PAGE as usize);
            let missing =
                rest.take_while(|start| !pages.contains_key(start)).take(room + 1).count();
            if missing > room {
                return false;
            }
            if missing > 0 {
                self.copy_pages(next..next + missing as u64 * PAGE, pages);
            }
            next += missing.max(1) as u64 * PAGE;
        }
        true
    }

    /// In one piece if it can, and else page by page.
    fn copy_pages(&self, range: Range<u64>, pages: &mut Pages) {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let starts = range.clone().step_by(PAGE as usize);
        match self.fetch(range.start, &mut bytes) {
            Ok(()) => {
                let mut rest = Bytes::from(bytes);
                pages.extend(starts.map(|start| (start, Ok(rest.split_to(PAGE as usize)))));
            }
            Err(reason) if bytes.len() == PAGE as usize => {
                pages.insert(range.start, Err(reason));
            }
            Err(_) => {
                for start in starts {
                    self.copy_pages(start..start + PAGE, pages);
                }
            }
        }
    }

    fn fetch(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unreadable> {
        let outcome = self.memory.read(address, buffer);
        self.note_if_running();
        outcome
    }

    /// To be called after a read: if the process is held now, it was all through that.
    fn note_if_running(&self) {
        if self.tracer().is_some_and(|tracer| !tracer.is_holding()) {
            self.reads.has_seen_it_run.store(true, Ordering::Relaxed);
        }
    }
}

/// `pages` has each page of these bytes.
fn read_from(pages: &Pages, mut address: u64, mut buffer: &mut [u8]) -> Result<(), Unreadable> {
    while !buffer.is_empty() {
        let offset = address % PAGE;
        let page = pages[&(address - offset)].as_ref().map_err(|reason| *reason)?;
        let stored = &page[offset as usize..];
        let (piece, rest) = buffer.split_at_mut(buffer.len().min(stored.len()));
        piece.copy_from_slice(&stored[..piece.len()]);
        address += piece.len() as u64;
        buffer = rest;
    }
    Ok(())
}
