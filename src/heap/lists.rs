//! Following free lists, and finding the free chunk around one address without following them all.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::arena::{Arena, BINS};
use super::tcache::CLASSES;
use super::{Broken, FreeBlock, Heap, List};
use crate::locked;

/// Chunks on one list. A heap of 4 GB has room for about this many.
const MAX_LIST: u64 = 1 << 27;
/// A fast bin is followed this far even for a chunk that does not look free.
const FAST_BIN_GLANCE: usize = 1024;

/// A longer bin is worth a second thread.
const SHORT_BIN: usize = 4096;

pub(super) type Link = Result<FreeBlock, Broken>;

impl Heap<'_> {
    /// Yields each chunk before it follows its link, which use after free may have spoilt.
    fn list(
        &self,
        first: u64,
        end: u64,
        list: List,
        next: impl Fn(u64, u64) -> Option<u64>,
    ) -> impl Iterator<Item = Link> {
        let (mut current, mut steps, mut landmark) = (Some(Ok(first)), 0u64, end);
        std::iter::from_fn(move || {
            let chunk = match current.take()? {
                Ok(chunk) if chunk == end => return None,
                Ok(chunk) => chunk,
                Err(broken) => return Some(Err(broken)),
            };
            steps += 1;
            // A double free makes a cycle, which soon comes back to the last landmark.
            let goes_on = chunk != landmark && steps < MAX_LIST;
            let Some(size) = self.chunks.size(chunk).filter(|_| goes_on) else {
                return Some(Err(Broken));
            };
            landmark = if steps.is_power_of_two() { chunk } else { landmark };
            current = Some(next(chunk, size).ok_or(Broken));
            Some(Ok(FreeBlock { range: self.chunks.user_range(chunk, size), list }))
        })
    }

    pub(super) fn cached(&self, class: u64) -> impl Iterator<Item = Link> {
        self.tcaches().iter().flat_map(move |firsts| {
            self.list(firsts[class as usize], 0, List::Tcache, |chunk, size| {
                self.chunks.next_cached(chunk, size, true)
            })
        })
    }

    pub(super) fn fast_bin(&self, head: u64) -> impl Iterator<Item = Link> {
        let first = self.chunks.field(head, 0).unwrap_or(1);
        self.list(first, 0, List::FastBin, |chunk, size| {
            self.chunks.next_cached(chunk, size, false)
        })
    }

    pub(super) fn bin(&self, arena: &Arena, index: u64) -> impl Iterator<Item = Link> {
        let bin = arena.bins.wrapping_add(2 * index * self.chunks.word);
        let next = |chunk, _| {
            self.chunks.field(chunk, 2).filter(|next| self.chunks.field(*next, 3) == Some(chunk))
        };
        self.list(self.chunks.field(bin, 2).unwrap_or(1), bin, List::Bin, next)
    }

    /// All of a bin. Each step waits for memory, so two threads start from its two ends.
    pub(super) fn whole_bin(&self, arena: &Arena, index: u64) -> Vec<Link> {
        const FORWARD: u64 = 2;
        const BACKWARD: u64 = 3;
        let (chunks, bin) = (&self.chunks, arena.bins.wrapping_add(2 * index * self.chunks.word));
        let mut links: Vec<_> = self.bin(arena, index).take(SHORT_BIN + 1).collect();
        if links.len() <= SHORT_BIN {
            return links;
        }
        // Each stops at a chunk that the other has announced, so they may overlap a little.
        let (announced, have_met) = (Mutex::new(HashSet::new()), AtomicBool::new(false));
        let walk = |there: u64, back: u64| -> Vec<Link> {
            let next = |chunk, _| {
                chunks.field(chunk, there).filter(|next| chunks.field(*next, back) == Some(chunk))
            };
            let goes_on = |link: &Link| {
                let start = link.as_ref().map_or(1, |block| block.range.start);
                let is_landmark = start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56 == 0;
                if is_landmark && !locked(&announced).insert(start) {
                    have_met.store(true, Ordering::Relaxed);
                }
                !have_met.load(Ordering::Relaxed)
            };
            let (mut found, mut list) = (
                Vec::new(),
                self.list(chunks.field(bin, there).unwrap_or(1), bin, List::Bin, next),
            );
            while let Some(link) = list.next().filter(|_| found.last().is_none_or(goes_on)) {
                found.push(link);
            }
            found
        };
        let rest;
        (links, rest) = rayon::join(|| walk(FORWARD, BACKWARD), || walk(BACKWARD, FORWARD));
        links.extend(rest);
        links
    }

    pub(super) fn top(&self, arena: &Arena) -> Link {
        let end = arena.heap_at(arena.top).map_or(arena.top_end, |heap| heap.end);
        let block = FreeBlock { range: self.chunks.user_start(arena.top)..end, list: List::Top };
        if arena.top_end > arena.top { Ok(block) } else { Err(Broken) }
    }

    pub(super) fn free_block_at(
        &self,
        arena: &Arena,
        address: u64,
    ) -> Result<Option<FreeBlock>, Broken> {
        let chunks = &self.chunks;
        let mut outcome = Ok(None);
        let mut search = |links: &mut dyn Iterator<Item = Link>| {
            links
                .filter_map(|link| link.map_err(|broken| outcome = Err(broken)).ok())
                .find(|it| it.range.contains(&address))
        };
        let mut found = search(&mut std::iter::once(self.top(arena)));
        // A small free chunk keeps its size field, which says which lists it can be on.
        let nearest = chunks.aligned(chunks.of_user(address).wrapping_sub(chunks.alignment - 1));
        for chunk in (0..=CLASSES + 1).map(|back| nearest.wrapping_sub(back * chunks.alignment)) {
            let covers =
                |size: &u64| found.is_none() && chunks.user_range(chunk, *size).contains(&address);
            let Some(size) = chunks.size(chunk).filter(covers) else { continue };
            let class = (size - chunks.smallest()) / chunks.alignment;
            if class < CLASSES {
                found = search(&mut self.cached(class));
            }
            if let (None, Some(head)) =
                (&found, arena.fast_bins.get((size / (2 * chunks.word) - 2) as usize))
            {
                let looks_free = chunks.next_cached(chunk, size, false).is_some();
                found = search(&mut self.fast_bin(*head).take(if looks_free {
                    usize::MAX
                } else {
                    FAST_BIN_GLANCE
                }));
            }
        }
        // Either the bins are short, or a binned chunk is near. Either search is exact.
        let mut binned = (0..BINS).flat_map(|index| self.bin(arena, index)).peekable();
        let floor = arena.heap_at(address).map(|heap| heap.start);
        let mut earlier =
            floor.map(|floor| (floor..=nearest).rev().step_by(chunks.alignment as usize));
        while found.is_none() && binned.peek().is_some() {
            found = search(&mut binned.by_ref().take(256));
            if let (None, Some(_), Some(earlier)) = (&found, binned.peek(), &mut earlier) {
                if let Some(block) =
                    earlier.by_ref().take(4096).find_map(|chunk| self.linked(chunk))
                {
                    found = Some(block).filter(|block| block.range.contains(&address));
                    break;
                }
                if earlier.size_hint().0 == 0 {
                    break;
                }
            }
        }
        if found.is_some() { Ok(found) } else { outcome }
    }

    /// A chunk is in a bin if a neighbour there links back, and its size is repeated at its end.
    fn linked(&self, chunk: u64) -> Option<FreeBlock> {
        let (chunks, size) = (&self.chunks, self.chunks.size(chunk)?);
        let links_back = |there, back| {
            chunks.field(chunk, there).and_then(|it| chunks.field(it, back)) == Some(chunk)
        };
        let after = chunk.checked_add(size)?;
        let is_free = chunks.field(after, 0) == Some(size)
            && chunks.field(after, 1)? & super::chunk::PREVIOUS_IN_USE == 0;
        (is_free && (links_back(2, 3) || links_back(3, 2)))
            .then(|| FreeBlock { range: chunks.user_range(chunk, size), list: List::Bin })
    }
}
