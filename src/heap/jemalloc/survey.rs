//! Which memory is jemalloc's. It is learnt from the page map, without reading each slab's record.

use std::ops::Range;

use super::extent::Extent;
use super::layout::PAGE;
use super::page_map::{Entry, PageMap};
use crate::debuggee::ranges;
use crate::heap::Unchecked;
use crate::image::AddressSpace;

/// Linux maps nothing higher unless it is asked to.
const ALL_ADDRESSES: Range<u64> = 0..1 << 47;

#[derive(Default)]
pub struct Survey {
    /// Sorted and disjoint.
    pub regions: Vec<Range<u64>>,
    /// The pages and the record of each extent that is not a slab in use. Sorted and disjoint.
    others: Vec<(Range<u64>, u64)>,
    /// Whether some entry led to the record of its own page, as none does in a tree of another shape.
    pub is_confirmed: bool,
    pub gap: Option<Unchecked>,
}

impl Survey {
    pub fn of(space: &AddressSpace, page_map: &PageMap) -> Self {
        let mappings = space.debuggee().mappings().iter();
        let mut mapped = ranges::joined(mappings.map(|mapping| mapping.range.clone()).collect());
        if mapped.is_empty() {
            mapped.push(ALL_ADDRESSES);
        }
        let mut survey = Self::default();
        let gap = page_map.visit(&mapped, &mut |entry| survey.add(space, entry));
        survey.gap = survey.gap.or(gap);
        survey
    }

    fn add(&mut self, space: &AddressSpace, entry: Entry) {
        let known_end = self.regions.last().map_or(0, |region| region.end);
        if entry.page < known_end {
            // Only its own last page has an entry inside an extent.
            if self.others.last().is_none_or(|(_, record)| *record != entry.record) {
                self.disown_last(entry.page);
            } else {
                return;
            }
        }

        let page = entry.page..entry.page + PAGE;
        if entry.is_active_slab && self.is_confirmed {
            return self.add_region(page);
        }
        match Extent::named_by(space, entry) {
            Ok(_) if entry.is_active_slab => {
                self.is_confirmed = true;
                self.add_region(page);
            }
            Ok(extent) if extent.pages.start >= known_end => {
                self.is_confirmed = true;
                self.others.push((extent.pages.clone(), entry.record));
                self.add_region(extent.pages);
            }
            _ => {
                self.gap = Some(Unchecked::BrokenLists);
                self.add_region(page);
            }
        }
    }

    /// The last extent claims a page of another, so its size is not to be trusted.
    fn disown_last(&mut self, page: u64) {
        self.gap = Some(Unchecked::BrokenLists);
        self.others.pop();
        if let Some(region) = self.regions.last_mut() {
            region.end = page;
        }
    }

    fn add_region(&mut self, pages: Range<u64>) {
        match self.regions.last_mut() {
            Some(last) if last.end == pages.start => last.end = pages.end,
            _ => self.regions.push(pages),
        }
    }

    /// The record of the extent around an address, if that is not a slab in use.
    pub fn other_record_at(&self, address: u64) -> Option<u64> {
        let index = self.others.partition_point(|(pages, _)| pages.end <= address);
        let (pages, record) = self.others.get(index)?;
        pages.contains(&address).then_some(*record)
    }
}
