//! Finding all segments.
//!
//! mimalloc keeps no full list of them. But each is aligned and carries a secret cookie, so the
//! mappings lead to them all, even to those that ended threads have abandoned.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use super::layout::SEGMENT_SIZE;
use super::page::Span;
use super::reserves::Reserves;
use super::segment::Header;
use crate::debuggee::Fault;
use crate::heap::Unchecked;
use crate::heap::runs::Found;
use crate::image::AddressSpace;

/// So many places are tried, which is 4 TiB of writable memory.
const MAX_PLACES: usize = 1 << 17;

pub struct Area {
    pub range: Range<u64>,
    pub kind: Kind,
}

pub enum Kind {
    /// A segment with pages. Its spans are read when they are needed.
    Segment(OnceLock<Found<Span>>),
    Free,
    /// It is mimalloc's, but its header is damaged or not at hand.
    Unreadable,
}

/// Sorted and disjoint.
pub fn find(space: &AddressSpace, cookie: u64, reserves: &Reserves) -> Found<Area> {
    let mut free: BTreeSet<u64> = reserves.purged_segments.iter().copied().collect();
    free.extend(reserves.arenas.iter().flat_map(|arena| &arena.free_blocks));

    let writable = space.debuggee().mappings().iter().filter(|mapping| mapping.writable);
    let arenas = reserves.arenas.iter().map(|arena| &arena.range);
    let mut candidates = arenas.chain(writable.map(|mapping| &mapping.range)).flat_map(places_in);
    let mut places: BTreeSet<u64> = candidates.by_ref().take(MAX_PLACES).collect();
    places.extend(&free);
    let mut gap = candidates.next().map(|_| Unchecked::HeapsNotListed);

    let mut items: Vec<Area> = Vec::new();
    for start in places {
        if items.last().is_some_and(|last| start < last.range.end) {
            continue;
        }
        let area = if free.contains(&start) {
            Some(Area::whole(start, Kind::Free))
        } else {
            let is_in_arena = reserves.arenas.iter().any(|arena| arena.range.contains(&start));
            area_at(space, start, cookie)
                .or_else(|| is_in_arena.then(|| Area::whole(start, Kind::Unreadable)))
        };
        if let Some(Area { kind: Kind::Unreadable, .. }) = area {
            gap = Some(Unchecked::BrokenLists);
        }
        items.extend(area);
    }
    Found { items, gap }
}

fn places_in(range: &Range<u64>) -> impl Iterator<Item = u64> + use<> {
    let places = range.start.div_ceil(SEGMENT_SIZE)..range.end.div_ceil(SEGMENT_SIZE);
    places.map(|index| index * SEGMENT_SIZE)
}

fn area_at(space: &AddressSpace, start: u64, cookie: u64) -> Option<Area> {
    let header = match Header::read(space, start) {
        Ok(header) => header,
        Err(fault) => {
            // A dump also lacks mappings that were never touched, but those are seldom aligned.
            let mapping = space.mapping_at(start)?;
            let is_lost = fault == Fault::NotDumped
                && mapping.file.is_none()
                && mapping.range.start.is_multiple_of(SEGMENT_SIZE);
            let range = start..mapping.range.end.min(start.saturating_add(SEGMENT_SIZE));
            return is_lost.then_some(Area { range, kind: Kind::Unreadable });
        }
    };
    match (header.heap_cookie == cookie, header.size) {
        (true, Some(size)) if header.has_pages => {
            Some(Area { range: start..start + size, kind: Kind::Segment(OnceLock::new()) })
        }
        // Past its first part, a freed huge segment may have been given out again.
        (true, Some(size)) => {
            Some(Area { range: start..start + size.min(SEGMENT_SIZE), kind: Kind::Free })
        }
        (false, None) => None,
        _ => Some(Area::whole(start, Kind::Unreadable)),
    }
}

impl Area {
    fn whole(start: u64, kind: Kind) -> Self {
        Self { range: start..start.saturating_add(SEGMENT_SIZE), kind }
    }
}
