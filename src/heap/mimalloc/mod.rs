//! mimalloc 2.0.9. Other versions, and builds that encode their free lists, are left unchecked.

mod areas;
mod heaps;
mod layout;
mod page;
mod reserves;
mod segment;
mod state;

use std::ops::Range;
use std::sync::OnceLock;

use areas::{Area, Kind};
use layout::SLICE_SIZE;
use page::Span;
use reserves::Reserves;
use state::State;

use super::runs::{Contents, Found, Run, RunReader};
use super::{FindThreadLocals, Unchecked};
use crate::debuggee::ranges;
use crate::image::AddressSpace;

pub(super) struct Mimalloc<'a> {
    space: &'a AddressSpace,
    state: State,
    reserves: Reserves,
    areas: Found<Area>,
    regions: Vec<Range<u64>>,
    metadata: OnceLock<Vec<Range<u64>>>,
}

impl Mimalloc<'_> {
    fn area_at(&self, address: u64) -> Option<&Area> {
        let areas = &self.areas.items;
        let area = areas.get(areas.partition_point(|area| area.range.end <= address))?;
        area.range.contains(&address).then_some(area)
    }

    /// `None` if the area is no segment.
    fn spans_in<'s>(&self, area: &'s Area) -> Option<&'s Found<Span>> {
        let Kind::Segment(spans) = &area.kind else { return None };
        Some(spans.get_or_init(|| segment::spans_of(self.space, &area.range)))
    }

    /// `Ok(None)` in a segment's header, and outside the segments.
    fn span_at(&self, address: u64) -> Result<Option<&Span>, Unchecked> {
        let spans = self.area_at(address).and_then(|area| self.spans_in(area));
        let Some(Found { items, gap }) = spans else { return Ok(None) };
        match items.get(items.partition_point(|span| span.range.end <= address)) {
            Some(span) => Ok(span.range.contains(&address).then_some(span)),
            None => gap.clone().map_or(Ok(None), Err),
        }
    }
}

impl<'a> RunReader<'a> for Mimalloc<'a> {
    const LINKS_FREE_BLOCKS: bool = true;

    fn find(space: &'a AddressSpace, _: FindThreadLocals) -> Result<Option<Self>, Unchecked> {
        let Some(state) = state::find(space)? else { return Ok(None) };
        if space.debuggee().mappings().is_empty() {
            return Err(Unchecked::HeapsNotListed);
        }
        let reserves = Reserves::find(space, &state);
        let areas = areas::find(space, state.cookie, &reserves);
        let arenas = reserves.arenas.iter().map(|arena| arena.range.clone());
        let regions = areas.items.iter().map(|area| area.range.clone()).chain(arenas);
        let regions = ranges::joined(regions.collect());
        let reader = Self { space, state, reserves, areas, regions, metadata: OnceLock::new() };
        if reader.has_known_layout() { Ok(Some(reader)) } else { Err(state::UNKNOWN_BUILD) }
    }

    fn regions(&self) -> &[Range<u64>] {
        &self.regions
    }

    fn metadata(&self) -> &[Range<u64>] {
        self.metadata.get_or_init(|| {
            let mut records = self.heap_records();
            for Area { range, kind } in &self.areas.items {
                if let Kind::Segment(_) = kind {
                    records.push(range.start..range.start + SLICE_SIZE);
                }
            }
            records.extend(self.reserves.arenas.iter().map(|arena| arena.record.clone()));
            if self.state.owns_globals {
                records.extend(self.state.globals.iter().cloned());
            }
            ranges::joined(records)
        })
    }

    fn run_at(&self, address: u64) -> Result<Option<Run>, Unchecked> {
        let Some(area) = self.area_at(address) else { return Ok(None) };
        match area.kind {
            Kind::Free => Ok(Some(Run { range: area.range.clone(), contents: Contents::Unused })),
            Kind::Unreadable => Err(Unchecked::BrokenLists),
            Kind::Segment(_) => {
                let span = self.span_at(address)?;
                Ok(span.and_then(|span| span.runs().find(|run| run.range.contains(&address))))
            }
        }
    }

    fn runs(&self) -> Found<Run> {
        let mut runs = Found { items: Vec::new(), gap: self.areas.gap.clone() };
        for area in &self.areas.items {
            if let Some(spans) = self.spans_in(area) {
                runs.items.extend(spans.items.iter().flat_map(Span::runs));
                runs.gap = runs.gap.or(spans.gap.clone());
            } else if let Kind::Free = area.kind {
                runs.items.push(Run { range: area.range.clone(), contents: Contents::Unused });
            }
        }
        runs
    }

    fn free_in(&self, run: &Run) -> Found<u64> {
        match self.span_at(run.range.start) {
            Ok(Some(Span { page: Some(page), .. })) => page.free_blocks(self.space),
            _ => Found { items: Vec::new(), gap: Some(Unchecked::BrokenLists) },
        }
    }

    fn cached(&self) -> Found<u64> {
        self.delayed_frees()
    }
}
