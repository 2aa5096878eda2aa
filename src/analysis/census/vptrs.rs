//! Which words of a scan are vptrs, and of which class.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::expiry::as_control_block;
use super::row::{Counts, Row};
use super::tally::Listing;
use crate::abi::{Class, ClassLayout, NoVtable, Program};
use crate::debuggee::ranges;
use crate::memory::instance::may_be_vptr;
use crate::report::census::Unjudged;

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

/// What a word of memory stands for.
#[derive(Clone, Copy, Default)]
pub(super) enum Word {
    Vptr(Vptr),
    /// It may be a vptr, but its class cannot be read.
    Unjudged(Unjudged),
    #[default]
    Other,
}

#[derive(Clone, Copy, Default)]
struct Recent {
    value: u64,
    word: Word,
}

/// The classes that one thread has met.
pub(super) struct Classes {
    pub rows: Vec<Row>,
    /// The size of each row, in the form that allocators take.
    pub sizes: Vec<Option<u64>>,
    /// The class of each row, to be borrowed while the rows change.
    pub by_row: Vec<Arc<Class>>,
    row_by_first_vptr: FxHashMap<u64, u32>,
    values: FxHashMap<u64, Word>,
    recent: [Recent; RECENT_VALUES],
}

impl Default for Classes {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            sizes: Vec::new(),
            by_row: Vec::new(),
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

    /// What a word stands for. The first vptr of a class that is met adds its row.
    #[inline(always)]
    pub fn recognise(&self, classes: &mut Classes, value: u64) -> Word {
        let slot = (value as usize / size_of::<u64>()) % RECENT_VALUES;
        if classes.recent[slot].value != value {
            classes.recent[slot] = Recent { value, word: self.look_up(classes, value) };
        }
        classes.recent[slot].word
    }

    #[inline(never)]
    fn look_up(&self, classes: &mut Classes, value: u64) -> Word {
        if let Some(known) = classes.values.get(&value) {
            return *known;
        }
        // Such values are not remembered, as there is no end to them.
        if !value.is_multiple_of(VTABLE_ALIGNMENT) || !ranges::covers(&self.modules, value) {
            return Word::Other;
        }
        let word = match self.learn(classes, value) {
            Ok(vptr) => vptr.map_or(Word::Other, Word::Vptr),
            Err(refusal) => self.unjudged(value, refusal).map_or(Word::Other, Word::Unjudged),
        };
        classes.values.insert(value, word);
        word
    }

    /// `None` for what is not worth counting.
    #[cold]
    fn learn(&self, classes: &mut Classes, value: u64) -> Result<Option<Vptr>, NoVtable> {
        if !may_be_vptr(self.program, value) {
            return Ok(None);
        }
        let prefix = self.program.prefix(value)?;
        let layout = self.program.layout(&prefix, None)?;
        if layout.is_type_info() {
            return Ok(None);
        }

        let point = layout.address_points.iter().find(|point| point.vptr == value);
        let Some(Ok(offset)) = point.map(|point| point.offset.try_into()) else { return Ok(None) };
        let is_sole = layout.address_points.len() == 1;
        Ok(Some(Vptr { row: self.row_of(classes, layout), offset, is_sole }))
    }

    /// `None` if the word is known to be no vptr, as most pointers into a module are.
    fn unjudged(&self, value: u64, refusal: NoVtable) -> Option<Unjudged> {
        match refusal {
            NoVtable::TooLarge => Some(Unjudged::PastLimit),
            NoVtable::Nameless if self.may_point_into_cxx(value) => Some(Unjudged::Nameless),
            NoVtable::NotDumped if self.may_point_at_vtable(value) => Some(Unjudged::TableAbsent),
            _ => None,
        }
    }

    /// A C library's structs of function pointers look like vtables without RTTI. An executable
    /// may be static, and then its names tell nothing.
    fn may_point_into_cxx(&self, value: u64) -> bool {
        let module = self.program.space.module_at(value - 1);
        module.is_some_and(|module| module.is_executable || self.program.may_have_cxx(module))
    }

    /// A module that can move keeps its vtables apart from its strings and code, to relocate them.
    fn may_point_at_vtable(&self, value: u64) -> bool {
        let in_prefix = value - 1;
        let Some(module) = self.program.space.module_at(in_prefix) else { return false };
        // Nothing is in the padding between two segments, so no prefix starts there.
        let word = self.program.space.arch().word;
        if module.is_constant(in_prefix) && !module.is_constant(value.wrapping_sub(2 * word)) {
            return false;
        }
        let ranges = module.vtable_ranges();
        let has_moved = module.to_file(value) != value;
        !has_moved || ranges.is_empty() || ranges.iter().any(|range| range.contains(&in_prefix))
    }

    fn row_of(&self, classes: &mut Classes, layout: Arc<ClassLayout>) -> u32 {
        if let Some(row) = classes.row_by_first_vptr.get(&layout.prefix.vptr) {
            return *row;
        }
        let row = classes.rows.len() as u32;
        classes.row_by_first_vptr.insert(layout.prefix.vptr, row);

        let size = self.program.size(&layout);
        let is_wanted = (self.listing.is_wanted)(&layout);
        classes.sizes.push(size);
        classes.by_row.push(layout.class().clone());
        classes.rows.push(Row {
            is_control_block: as_control_block(layout.class()).is_some(),
            layout,
            size,
            counts: Counts::default(),
            is_wanted,
            max_listed: if is_wanted { self.listing.limit } else { 0 },
            usual_block: 0,
            is_usual_block_roomy: false,
        });
        row
    }
}
