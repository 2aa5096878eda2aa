//! Finding the rest of tcmalloc's variables around its central lists.

use std::borrow::Cow;
use std::ops::Range;

use tracing::debug;

use super::central::CentralLists;
use super::classes::Classes;
use super::fields::WORD;
use super::page_heap::PageHeap;
use super::page_map::PageMap;
use super::span::{PAGE_SIZE, Span};
use crate::debuggee::ranges;
use crate::heap::Unchecked;
use crate::image::AddressSpace;

/// How far from the central lists other variables are looked for. The first is enough for a library
/// that GCC built. The second reaches past the page heap, on whichever side that lies.
const REACHES: [u64; 2] = [16 << 10, 3 << 20];

pub struct State<'a> {
    pub space: &'a AddressSpace,
    pub neighbours: Neighbours<'a>,
    pub central: CentralLists<'a>,
    pub classes: Classes,
    pub page_heap: PageHeap,
    pub map: PageMap<'a>,
    pub regions: Vec<Range<u64>>,
}

/// The variables on both sides of the central lists.
pub struct Neighbours<'a> {
    space: &'a AddressSpace,
    segment: Range<u64>,
    central: Range<u64>,
}

impl<'a> Neighbours<'a> {
    /// Ever larger pieces of them, each with its address. A piece is read only when it is reached.
    pub fn pieces(&self) -> impl Iterator<Item = (u64, Cow<'a, [u8]>)> {
        let Self { space, segment, central } = self;
        let sides = REACHES.into_iter().flat_map(|reach| {
            let start = central.start.saturating_sub(reach).max(segment.start / WORD * WORD);
            let end = central.end.saturating_add(reach).min(segment.end);
            [central.end..end, start..central.start]
        });
        sides.map(|side| (side.start, space.bytes(side)))
    }
}

impl<'a> State<'a> {
    pub fn read(
        space: &'a AddressSpace,
        segment: Range<u64>,
        central: CentralLists<'a>,
    ) -> Result<Self, Unchecked> {
        let unknown = |part: &str| {
            debug!("no known layout fits tcmalloc's {part}");
            Unchecked::UnknownLayout
        };
        let neighbours = Neighbours { space, segment, central: central.range() };
        let classes = neighbours.pieces().find_map(|(_, variables)| Classes::find(&variables));
        let classes = classes.ok_or_else(|| unknown("size classes"))?;
        if !classes.all().iter().all(|class| central.has_list_for(class)) {
            return Err(unknown("central lists"));
        }

        let mut records = classes.all().iter().flat_map(|class| central.oldest_spans(class));
        let known = records.find_map(|record| Span::read(space, record));
        drop(records);
        let known = known.ok_or(Unchecked::BrokenLists)?;
        let page_heap = neighbours
            .pieces()
            .find_map(|(start, variables)| PageHeap::find(space, start, &variables, &known))
            .ok_or_else(|| unknown("page heap"))?;

        let map = PageMap::read(space, page_heap.root).ok_or(Unchecked::BrokenLists)?;
        let regions = map.regions().ok_or(Unchecked::BrokenLists)?;
        if ranges::total_size(&regions) != page_heap.system_bytes {
            debug!("tcmalloc's spans do not add up to {} bytes", page_heap.system_bytes);
            return Err(Unchecked::BrokenLists);
        }
        Ok(Self { space, neighbours, central, classes, page_heap, map, regions })
    }

    /// The span around an address in the regions.
    pub fn span_at(&self, address: u64) -> Result<Span, Unchecked> {
        let after = self.regions.partition_point(|region| region.start <= address);
        let region = self.regions[..after].last().ok_or(Unchecked::OutsideHeaps)?;
        let span = self.map.span_around(address / PAGE_SIZE, region.start / PAGE_SIZE);
        span.ok_or(Unchecked::BrokenLists)
    }

    /// All spans in address order, with an error for each page that has none.
    pub fn spans(&self) -> impl Iterator<Item = Result<Span, Unchecked>> {
        self.regions.iter().flat_map(move |region| {
            let mut pages = region.start / PAGE_SIZE..region.end / PAGE_SIZE;
            std::iter::from_fn(move || {
                let page = pages.next()?;
                Some(match self.map.span_entered_at(page) {
                    Some(span) if span.pages.start == page => {
                        pages.start = span.pages.end;
                        Ok(span)
                    }
                    _ => Err(Unchecked::BrokenLists),
                })
            })
        })
    }
}
