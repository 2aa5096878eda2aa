//! Which words of a scan are vptrs, and of which class.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::row::{Counts, Row};
use super::tally::Listing;
use crate::abi::{ClassLayout, Program};
use crate::memory::instance::may_be_vptr;

/// How many values are remembered in front of the map of all.
const RECENT_VALUES: usize = 256;

/// Every vtable is aligned to this, even one with 32-bit entries.
const VTABLE_ALIGNMENT: u64 = 4;

/// A vptr that is worth counting.
#[derive(Clone, Copy)]
pub(super) struct Vptr {
    /// The index of its class in [`Classes::rows`].
    pub row: u32,
    /// Where it is in its object.
    pub offset: i32,
    /// Its class has no other vptr, so most objects need no look at their layout.
    pub is_sole: bool,
}

#[derive(Clone, Copy, Default)]
struct Recent {
    value: u64,
    vptr: Option<Vptr>,
}

/// The classes that one thread has met.
pub(super) struct Classes {
    pub rows: Vec<Row>,
    /// The size of each row, in the form that allocators take.
    pub sizes: Vec<Option<u64>>,
    row_by_first_vptr: FxHashMap<u64, u32>,
    values: FxHashMap<u64, Option<Vptr>>,
    recent: [Recent; RECENT_VALUES],
}

impl Default for Classes {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            sizes: Vec::new(),
            row_by_first_vptr: FxHashMap::default(),
            values: FxHashMap::default(),
            recent: [Recent::default(); RECENT_VALUES],
        }
    }
}

pub(super) struct Recogniser<'a> {
    program: &'a Program,
    listing: Listing<'a>,
    /// Where vptrs can point, for each module in address order.
    modules: Vec<Range<u64>>,
}

impl<'a> Recogniser<'a> {
    pub fn new(program: &'a Program, listing: Listing<'a>) -> Self {
        // A vptr can point just past its table, and so just past its module.
        let modules = program.space.modules().iter();
        let modules = modules.map(|module| module.base()..module.range().end.saturating_add(1));
        Self { program, listing, modules: modules.collect() }
    }

    /// Two ranges that cover all modules. They leave out the widest gap between two, which is
    /// where the heap usually is.
    pub fn outline(&self) -> [Range<u64>; 2] {
        let modules = &self.modules;
        let gap_before =
            |index: &usize| modules[*index].start.saturating_sub(modules[index - 1].end);
        let (low, high) = modules.split_at((1..modules.len()).max_by_key(gap_before).unwrap_or(0));
        [low, high].map(|part| match (part.first(), part.last()) {
            (Some(first), Some(last)) => first.start..last.end,
            _ => 0..0,
        })
    }

    /// What a word stands for. The first vptr of a class that is met adds its row.
    #[inline(always)]
    pub fn recognise(&self, classes: &mut Classes, value: u64) -> Option<Vptr> {
        let slot = (value as usize / size_of::<u64>()) % RECENT_VALUES;
        if classes.recent[slot].value != value {
            classes.recent[slot] = Recent { value, vptr: self.look_up(classes, value) };
        }
        classes.recent[slot].vptr
    }

    #[inline(never)]
    fn look_up(&self, classes: &mut Classes, value: u64) -> Option<Vptr> {
        if let Some(known) = classes.values.get(&value) {
            return *known;
        }
        // Such values are not remembered, as there is no end to them.
        if !value.is_multiple_of(VTABLE_ALIGNMENT) || !self.is_in_module(value) {
            return None;
        }
        let vptr = self.learn(classes, value);
        classes.values.insert(value, vptr);
        vptr
    }

    fn is_in_module(&self, value: u64) -> bool {
        let after = self.modules.partition_point(|module| module.start <= value);
        self.modules[..after].last().is_some_and(|module| module.contains(&value))
    }

    /// Most pointers into a module are not vptrs, and why one is not does not matter here.
    #[cold]
    fn learn(&self, classes: &mut Classes, value: u64) -> Option<Vptr> {
        if !may_be_vptr(self.program, value) {
            return None;
        }
        let prefix = self.program.prefix(value).ok()?;
        let layout = self.program.layout(&prefix, None).ok()?;
        if layout.is_type_info() {
            return None;
        }

        let offset = layout.address_points.iter().find(|point| point.vptr == value)?.offset;
        let is_sole = layout.address_points.len() == 1;
        let row = self.row_of(classes, layout);
        Some(Vptr { row, offset: offset.try_into().ok()?, is_sole })
    }

    fn row_of(&self, classes: &mut Classes, layout: Arc<ClassLayout>) -> u32 {
        if let Some(row) = classes.row_by_first_vptr.get(&layout.prefix.vptr) {
            return *row;
        }
        let row = classes.rows.len() as u32;
        classes.row_by_first_vptr.insert(layout.prefix.vptr, row);

        let size = self.program.size(&layout);
        let max_addresses = if (self.listing.is_wanted)(&layout) { self.listing.limit } else { 0 };
        classes.sizes.push(size);
        classes.rows.push(Row { layout, size, counts: Counts::default(), max_addresses });
        row
    }
}
