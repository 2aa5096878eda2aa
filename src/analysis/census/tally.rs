//! Counting objects by class: the scan, and the sum of what its threads have counted.

use std::collections::BTreeMap;
use std::ops::Range;

use super::counter::{Counter, Sheet};
use super::nesting::{Cover, outermost};
use super::row::{Counts, Row};
use crate::abi::{ClassLayout, Program};
use crate::debuggee::ranges;
use crate::memory::Memory;
use crate::memory::scan::{scan, scan_within};
use crate::names::is_internal;
use crate::report::census::{ScanGap, Unjudged};

/// Which classes the question is about, and how many of their objects are listed.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pub is_wanted: &'a (dyn Fn(&ClassLayout) -> bool + Sync),
    /// At least the first so many of each wanted class are kept.
    pub limit: usize,
}

pub(super) struct Tally {
    /// One for each class that was met.
    pub rows: Vec<Row>,
    /// What the scan could not read or judge.
    pub gaps: Vec<ScanGap>,
    /// The blocks in use that have pages of their own, in order.
    pub large_blocks: Vec<Range<u64>>,
}

pub(super) fn tally_objects(program: &Program, memory: &Memory, listing: Listing) -> Tally {
    let counter = Counter::new(program, memory, listing);
    let scanned = scan(memory, Sheet::default, |sheet, piece| counter.count(sheet, piece));

    let mut rows = Vec::new();
    let mut large_blocks = Vec::new();
    let mut overhangs = Vec::new();
    let mut unjudged: BTreeMap<Unjudged, u64> = BTreeMap::new();
    for sheet in scanned.states {
        rows.extend(sheet.classes.rows);
        large_blocks.extend(sheet.large_blocks);
        overhangs.extend(sheet.overhangs);
        for (reason, words) in sheet.unjudged {
            *unjudged.entry(reason).or_default() += words;
        }
    }
    for row in &mut rows {
        discount_remains(program, row);
    }
    // Only a census adds up bytes, and it lists nothing.
    if listing.limit == 0 && !overhangs.is_empty() {
        rows.extend(nested_in(&counter, memory, &outermost(overhangs)));
    }

    let mut gaps = vec![ScanGap::Unread(scanned.unread)];
    gaps.extend(unjudged.into_iter().map(|(reason, words)| ScanGap::Unjudged { reason, words }));
    Tally { rows: merged(rows), gaps, large_blocks: ranges::joined(large_blocks) }
}

/// Rows that say only what lies in the parts of objects that reach past their piece.
fn nested_in(counter: &Counter, memory: &Memory, overhangs: &[Cover]) -> Vec<Row> {
    let ranges: Vec<_> = overhangs.iter().map(|cover| cover.range.clone()).collect();
    let scanned = scan_within(memory, &ranges, Sheet::default, |sheet, piece| {
        let index = ranges.partition_point(|range| range.end <= piece.range().start);
        counter.count_nested(sheet, piece, &overhangs[index]);
    });

    let mut rows: Vec<_> =
        scanned.states.into_iter().flat_map(|sheet| sheet.classes.rows).collect();
    for row in &mut rows {
        let Counts { nested, outside_regions, .. } = std::mem::take(&mut row.counts);
        row.counts = Counts { nested, outside_regions, ..Counts::default() };
    }
    rows
}

/// No complete object has the vptr of an abstract class or of a construction vtable. A destructor
/// has left it behind.
fn discount_remains(program: &Program, row: &mut Row) {
    let Counts { live, freed, stack, .. } = row.counts;
    if live > 0 && (row.layout.construction.is_some() || program.is_abstract(&row.layout)) {
        row.counts = Counts { freed: freed + live, stack, ..Counts::default() };
    }
}

/// What makes two rows one class. Modules can each have a copy of one class's vtable.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    name: String,
    /// Set for a class whose name need not be unique in the program.
    vptr: Option<u64>,
}

impl Identity {
    pub fn of(layout: &ClassLayout) -> Self {
        let name = layout.class().label();
        let is_ambiguous = layout.class().name.is_none() || is_internal(&name);
        Self { name, vptr: is_ambiguous.then_some(layout.prefix.vptr) }
    }
}

fn merged(mut rows: Vec<Row>) -> Vec<Row> {
    // A class keeps the layout of its first row, which must not depend on the threads' luck.
    rows.sort_by_key(|row| (row.layout.construction.is_some(), row.layout.prefix.vptr));

    let mut classes = BTreeMap::new();
    for mut row in rows {
        let counts = std::mem::take(&mut row.counts);
        let size = row.size;
        let sum = classes.entry(Identity::of(&row.layout)).or_insert(row);
        sum.size = sum.size.or(size);
        sum.counts.add(counts);
    }
    classes.into_values().filter(|row| !row.counts.is_empty()).collect()
}
