//! Which units have code at an address.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use gimli::SectionId;
use tracing::debug;

use super::type_units::is_type_unit;
use super::{Unit, Units, headers};

/// Every unit that uses an inline function may claim the one copy that the linker kept. Any of
/// them describes it, so a few are enough.
const MAX_UNITS_AT_ADDRESS: usize = 4;

/// How many of the ranges that start at or before an address are tested for reaching it.
const MAX_OVERLAPPING_RANGES: usize = 1024;

#[derive(Default)]
pub(super) struct Coverage {
    /// From `.debug_aranges` (6.1.2).
    listed: OnceLock<RangeTable>,
    /// From the units that `.debug_aranges` leaves out. This takes all of `.debug_info`.
    unlisted: OnceLock<RangeTable>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CodeRange {
    start: u64,
    end: u64,
    /// The offset of its unit in `.debug_info`.
    unit: usize,
}

/// Sorted. Ranges may overlap.
#[derive(Default)]
struct RangeTable(Vec<CodeRange>);

impl RangeTable {
    fn new(mut ranges: Vec<CodeRange>) -> Self {
        // The linker moves code that it drops to address 0.
        ranges.retain(|range| range.start != 0 && range.start < range.end);
        ranges.sort_unstable();
        Self(ranges)
    }

    /// The offsets of the units that cover an address, in order.
    fn units_at(&self, address: u64) -> Vec<usize> {
        let started = &self.0[..self.0.partition_point(|range| range.start <= address)];
        let nearest = &started[started.len().saturating_sub(MAX_OVERLAPPING_RANGES)..];

        let covering = nearest.iter().filter(|range| address < range.end);
        let mut units: Vec<_> = covering.map(|range| range.unit).collect();
        units.sort_unstable();
        units.dedup();
        units
    }
}

impl Units {
    /// The units with code at this address. Each is loaded only when the iterator comes to it.
    pub fn at_address(&self, address: u64) -> impl Iterator<Item = Arc<Unit>> {
        let listed = self.coverage.listed.get_or_init(|| self.listed_ranges());
        let mut starts = listed.units_at(address);
        if starts.is_empty() {
            let unlisted = self.coverage.unlisted.get_or_init(|| self.unlisted_ranges(listed));
            starts = unlisted.units_at(address);
        }

        if starts.len() > MAX_UNITS_AT_ADDRESS {
            let count = starts.len();
            debug!("{count} units cover {address:#x}; only {MAX_UNITS_AT_ADDRESS} are searched");
            starts.truncate(MAX_UNITS_AT_ADDRESS);
        }
        starts.into_iter().filter_map(|start| self.starting_at(&self.main, start))
    }

    fn listed_ranges(&self) -> RangeTable {
        let damage = self.damage();
        let Some(section) = damage.checked(self.main.sections.whole(SectionId::DebugAranges))
        else {
            return RangeTable::default();
        };

        let mut ranges = Vec::new();
        let mut sets = gimli::DebugAranges::from(section).headers();
        for set in damage.until_damage(|| sets.next()) {
            let unit = set.debug_info_offset().0;
            let mut entries = set.entries();
            for entry in damage.until_damage(|| entries.next()) {
                ranges.push(CodeRange { start: entry.range().begin, end: entry.range().end, unit });
            }
        }
        RangeTable::new(ranges)
    }

    /// clang writes no `.debug_aranges`, so its units are asked one by one (2.17).
    fn unlisted_ranges(&self, listed: &RangeTable) -> RangeTable {
        let damage = self.damage();
        let Some(view) = self.whole_view() else { return RangeTable::default() };
        let listed_units: HashSet<_> = listed.0.iter().map(|range| range.unit).collect();

        let mut ranges = Vec::new();
        for header in headers(&view, damage) {
            let unit = header.offset().0;
            if is_type_unit(&header) || listed_units.contains(&unit) {
                continue;
            }
            let own_ranges = view.unit(header).and_then(|parsed| view.unit_ranges(&parsed));
            let Some(mut own_ranges) = damage.checked(own_ranges) else { continue };
            for range in damage.until_damage(|| own_ranges.next()) {
                ranges.push(CodeRange { start: range.begin, end: range.end, unit });
            }
        }
        RangeTable::new(ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_that_claims_an_address_is_found_once() {
        let table = RangeTable::new(vec![
            CodeRange { start: 0x100, end: 0x200, unit: 7 },
            CodeRange { start: 0x140, end: 0x150, unit: 3 },
            CodeRange { start: 0x140, end: 0x150, unit: 7 },
        ]);
        assert_eq!(table.units_at(0x140), [3, 7]);
        assert_eq!(table.units_at(0x150), [7], "a range does not include its end");
    }

    #[test]
    fn code_that_the_linker_dropped_covers_nothing() {
        let table = RangeTable::new(vec![CodeRange { start: 0, end: 0x2000, unit: 1 }]);
        assert!(table.units_at(0x1000).is_empty());
    }
}
