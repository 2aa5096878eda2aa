//! The bounds and offsets of each table, against clang's layout and the program's own memory.

use crate::case::Case;
use crate::layout_dump::Table;
use crate::observed::Object;
use crate::slots;
use crate::support::*;

/// The typeinfo pointer and the offset to top lie between a vptr and its other offsets.
const ENTRIES_BEFORE_OFFSETS: i64 = 2;

/// One table: what it should be, what the program read in it, and what `show` said.
pub struct TableCheck<'a> {
    pub case: &'a Case<'a>,
    pub object: &'a Object,
    /// All the object's tables, in the order of their group, and this one's position there.
    pub group: &'a [Table],
    pub position: usize,
    pub shown_object: &'a Value,
}

pub fn check(case: &Case, object: &Object, shown_object: &Value) {
    let group = &case.layouts[&object.class];
    let mut offsets: Vec<i64> = group.iter().map(|table| table.offset).collect();
    offsets.sort_unstable();
    assert_eq!(each(&shown_object["vtables"], "offset"), json!(offsets), "in {shown_object}");

    for position in 0..group.len() {
        let table = TableCheck { case, object, group, position, shown_object };
        println!("checking the table at +{}", table.wanted().offset);
        table.check_vptr();
        table.check_slot_count();
        table.check_offsets();
        for (index, slot) in items(&table.shown()["slots"]).iter().enumerate() {
            slots::check(&table, index, slot);
        }
    }
}

impl TableCheck<'_> {
    pub fn wanted(&self) -> &Table {
        &self.group[self.position]
    }

    fn shown(&self) -> &Value {
        let is_own = |table: &&Value| table["offset"] == self.wanted().offset;
        items(&self.shown_object["vtables"]).iter().find(is_own).unwrap()
    }

    /// The addresses that the program read in this table's slots.
    pub fn entries(&self) -> &[u64] {
        &self.object.tables[&self.wanted().offset].entries[..self.wanted().slots.len()]
    }

    /// The table of the vptr at this offset in the object.
    pub fn table_at(&self, offset: i64) -> Self {
        let position = self.group.iter().position(|table| table.offset == offset);
        Self { position: position.expect("a thunk leads to a vptr"), ..*self }
    }

    /// The value of the offset that lies this far from the vptr.
    pub fn offset_at(&self, distance: i64) -> i64 {
        let index = -distance / self.case.build.entry_size() - ENTRIES_BEFORE_OFFSETS - 1;
        self.wanted().offsets[index as usize].value
    }

    fn check_vptr(&self) {
        let offset = self.wanted().offset;
        let vptr = format!("{:#x}", self.object.tables[&offset].vptr);
        assert_fields(self.shown(), json!({"vptr": vptr, "offset_to_top": -offset, "found": null}));
    }

    /// How many of the table's slots the report leaves out.
    fn slots_left_out(&self) -> usize {
        let shown = self.shown();
        let wanted = self.wanted().slots.len();
        let left_out = wanted.checked_sub(items(&shown["slots"]).len());
        left_out.unwrap_or_else(|| panic!("wanted only {wanted} slots in {shown}"))
    }

    /// Every slot is listed, except that null ones at the end may be mistaken for other zeros.
    fn check_slot_count(&self) {
        let trailing_nulls = self.entries().iter().rev().take_while(|entry| **entry == 0).count();
        let is_last = self.position + 1 == self.group.len();
        let build = self.case.build;
        let ends_with_symbol = is_last && build.has_symbols() && !build.splits_groups();
        let is_called_exact = self.shown()["end"] == "exact";
        let allowed = if ends_with_symbol || is_called_exact { 0 } else { trailing_nulls };
        let left_out = self.slots_left_out();
        assert!(left_out <= allowed, "wanted the slots {:x?} in {}", self.entries(), self.shown());
    }

    fn check_offsets(&self) {
        let shown = self.shown();
        let found = items(&shown["offsets"]);
        let wanted = &self.wanted().offsets;
        if self.case.build.splits_groups() {
            return self.check_offsets_of_split_table();
        }
        // Null slots that the table before left out are listed here, as zeros of unknown kind.
        let borrowed = match self.position.checked_sub(1) {
            Some(position) => Self { position, ..*self }.slots_left_out(),
            None => 0,
        };
        assert_eq!(found.len(), wanted.len() + borrowed, "wanted {wanted:?} in {shown}");

        for (index, offset) in found.iter().enumerate() {
            assert_fields(offset, json!({"at": self.distance_to(index)}));
            if index < wanted.len() {
                self.check_offset(index, offset);
            } else {
                assert_fields(offset, json!({"value": 0, "kind": "unknown"}));
            }
        }
    }

    /// Anything may lie before such a table. So outermost zeros may be left out, and whatever else
    /// is listed must be of unknown kind.
    fn check_offsets_of_split_table(&self) {
        let shown = self.shown();
        let found = items(&shown["offsets"]);
        let wanted = &self.wanted().offsets;
        for (index, offset) in found.iter().enumerate() {
            if index < wanted.len() {
                self.check_offset(index, offset);
            } else {
                assert_fields(offset, json!({"kind": "unknown"}));
            }
        }
        let mut left_out = wanted.iter().skip(found.len());
        let are_zeros = left_out.all(|offset| offset.kind == "vcall" && offset.value == 0);
        assert!(are_zeros, "wanted {wanted:?} in {shown}");
    }

    /// How far from the vptr an offset lies.
    fn distance_to(&self, index: usize) -> i64 {
        -(index as i64 + ENTRIES_BEFORE_OFFSETS + 1) * self.case.build.entry_size()
    }

    fn check_offset(&self, index: usize, shown: &Value) {
        let wanted = &self.wanted().offsets[index];
        assert_fields(shown, json!({"value": wanted.value}));
        if shown["kind"] == "unknown" && self.kind_may_be_unknown(index) {
            return;
        }
        assert_fields(shown, json!({"kind": wanted.kind}));

        if wanted.kind == "vbase" {
            let offset = self.wanted().offset + wanted.value;
            let base = json!({"class": shown["class"], "offset": offset, "virtual": true});
            let subobjects = items(&self.shown_object["subobjects"]);
            let leads_there = subobjects.iter().any(|subobject| has_fields(subobject, &base));
            assert!(leads_there, "{shown} should lead to {base} in {}", self.shown_object);
        }
    }

    fn kind_may_be_unknown(&self, index: usize) -> bool {
        if self.is_read_by_a_thunk(index) {
            return false;
        }
        let from_here_outwards = &self.wanted().offsets[index..];
        let may_be_null_slots = self.position > 0
            && from_here_outwards.iter().all(|offset| offset.kind == "vcall" && offset.value == 0);
        // Only a list of the virtual bases tells their offsets from vcall offsets.
        may_be_null_slots || !self.case.build.knows_bases()
    }

    /// Whether the report itself has a thunk that reads this offset, which makes it a vcall offset.
    fn is_read_by_a_thunk(&self, index: usize) -> bool {
        let vptr = self.object.tables[&self.wanted().offset].vptr;
        let address = format!("{:#x}", vptr.wrapping_add_signed(self.distance_to(index)));
        let tables = items(&self.shown_object["vtables"]);
        let mut slots = tables.iter().flat_map(|table| items(&table["slots"]));
        slots.any(|slot| slot["thunk"]["vcall"]["address"] == address)
    }
}
