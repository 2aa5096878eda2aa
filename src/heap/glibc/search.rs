//! Finding the free chunk around one address without following every list.

use super::arena::Arena;
use super::binned;
use super::chunk::Chunks;
use super::lists::{self, Broken, Step, Unsettled, Walk};
use super::tcache::{self, Tcaches};
use crate::debuggee::headers::PAGE;
use crate::heap::FreeBlock;

/// How many places before the nearest a chunk of a small class or a fast bin can start: the
/// largest has the smallest size, of at most two alignments, and one more for each further class.
const MAX_PLACES_BACK: u64 = tcache::SMALL_CLASSES + 1;

/// A chunk whose first word is no link is in a fast bin only if the program has written to it
/// since. For such a chunk the bin is followed this far, or until it has changed pages this often.
const GLANCE_LINKS: usize = 1 << 17;
const GLANCE_PAGES: usize = 512;

/// The free block that has this address in it. It is an error if there is none, but a list that it
/// could be on is broken or too long.
pub fn free_block_at(
    chunks: &Chunks,
    arena: &Arena,
    tcaches: &Tcaches,
    address: u64,
) -> Result<Option<FreeBlock>, Unsettled> {
    let mut search = Search { chunks, tcaches, address, unsettled: None };
    let found = search
        .among(lists::top(chunks, arena).map(Ok))
        .or_else(|| search.in_lists_of_one_size(arena))
        .or_else(|| search.in_large_classes())
        .or_else(|| search.in_bins(arena));
    search.answer(found)
}

/// Likewise for a block with pages of its own, which from glibc 2.43 a tcache can hold.
pub fn free_mapped_block_at(
    chunks: &Chunks,
    tcaches: &Tcaches,
    address: u64,
) -> Result<Option<FreeBlock>, Unsettled> {
    let mut search = Search { chunks, tcaches, address, unsettled: None };
    let found = search.in_large_classes();
    search.answer(found)
}

struct Search<'a> {
    chunks: &'a Chunks<'a>,
    tcaches: &'a Tcaches,
    address: u64,
    unsettled: Option<Unsettled>,
}

impl Search<'_> {
    fn answer(&self, found: Option<FreeBlock>) -> Result<Option<FreeBlock>, Unsettled> {
        match (found, self.unsettled) {
            (None, Some(reason)) => Err(reason),
            (found, _) => Ok(found),
        }
    }

    fn among(&mut self, steps: impl IntoIterator<Item = Step>) -> Option<FreeBlock> {
        for step in steps {
            match step {
                Ok(block) if block.range.contains(&self.address) => return Some(block),
                Ok(_) => {}
                Err(Broken) => self.unsettled = Some(Unsettled::Broken),
            }
        }
        None
    }

    /// A chunk in a tcache or a fast bin keeps its size field, which says which list it can be on.
    fn in_lists_of_one_size(&mut self, arena: &Arena) -> Option<FreeBlock> {
        let chunks = self.chunks;
        let nearest = chunks.last_place_for(self.address);
        for places_back in 0..=MAX_PLACES_BACK {
            let chunk = nearest.wrapping_sub(places_back * chunks.alignment);
            let Some(size) = chunks.size(chunk) else { continue };
            if !chunks.block(chunk, size).contains(&self.address) {
                continue;
            }
            let found = self.in_small_class(size).or_else(|| self.in_fast_bin(arena, chunk, size));
            if found.is_some() {
                return found;
            }
        }
        None
    }

    fn in_small_class(&mut self, size: u64) -> Option<FreeBlock> {
        let chunks = self.chunks;
        let class = tcache::small_class_of(chunks, size)?;
        self.among(self.tcaches.found.iter().flat_map(|tcache| tcache.list(chunks, class)))
    }

    fn in_large_classes(&mut self) -> Option<FreeBlock> {
        let chunks = self.chunks;
        self.tcaches.found.iter().find_map(|tcache| {
            let large =
                tcache.filled_classes().filter(|class| *class as u64 >= tcache::SMALL_CLASSES);
            self.among(large.flat_map(|class| tcache.list(chunks, class)))
        })
    }

    fn in_fast_bin(&mut self, arena: &Arena, chunk: u64, size: u64) -> Option<FreeBlock> {
        let chunks = self.chunks;
        // `fastbin_index`
        let index = (size - chunks.smallest()) / (2 * chunks.word);
        let mut list = Walk::fast_bin(chunks, arena.fast_bins(chunks).nth(index as usize)?);
        if !list.could_hold(chunk, size) {
            return self.among(glance(list));
        }

        // `malloc_consolidate` empties a fast bin first, and then merges its chunks one by one.
        if arena.is_locked {
            self.unsettled = Some(Unsettled::Broken);
        }
        let found = self.among(list.by_ref().take(chunks.link_limit().unwrap_or(usize::MAX)));
        if found.is_none() && !list.has_ended() {
            self.unsettled = Some(Unsettled::TooLong);
        }
        found
    }

    fn in_bins(&mut self, arena: &Arena) -> Option<FreeBlock> {
        binned::block_at(self.chunks, arena, self.address).unwrap_or_else(|reason| {
            self.unsettled = Some(reason);
            None
        })
    }
}

/// As much of a list as can be followed in about a millisecond.
fn glance(list: Walk) -> impl Iterator<Item = Step> {
    let mut last_page = 0;
    let mut pages = 0;
    list.take(GLANCE_LINKS).take_while(move |step| {
        if let Ok(block) = step
            && block.range.start / PAGE != last_page
        {
            last_page = block.range.start / PAGE;
            pages += 1;
        }
        pages <= GLANCE_PAGES
    })
}
