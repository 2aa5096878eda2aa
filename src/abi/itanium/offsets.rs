//! The vcall and vbase offsets before each table's prefix (Itanium ABI 2.5.2).
//!
//! Between one table's last filled slot and the next table's prefix lies a *gap*:
//!
//! ```text
//!   last filled slot | null slots ... | ... offsets | offset to top
//! ```
//!
//! A null slot and a zero offset look alike, so the boundary has to be counted from one side. Where
//! no count is certain, the entries in doubt are reported as unknown.

use std::collections::BTreeSet;

use super::ends::{declared_slot_count, judge_open_ends, may_end_in_null};
use super::entries::{Entries, PREFIX_ENTRIES, index_of_place, place_of_index};
use super::prefix::is_offset;
use super::split::module_if_splittable;
use super::vbases::{VbaseOffsets, vbase_offsets};
use crate::abi::{
    MAX_ENTRIES, Offset, OffsetKind, Program, Slot, TableEnd, VirtualTable, VtableGroup,
};

/// Fills in each table's offsets, and the null slots that turn out to end the table before it.
pub(super) fn read_offsets(program: &Program, group: &mut VtableGroup) {
    judge_open_ends(program, group);
    let all_vbases = vbase_offsets(&program.space, &group.layout, &group.is_dynamic);

    // Later tables first: counting a table's vcall offsets needs all the slots of that table and
    // of later ones, and the null ones at their ends come from the gaps after them.
    for (position, vbases) in all_vbases.iter().enumerate().rev() {
        let gap = Gap::before(program, group, position, vbases);
        let split = if group.layout.is_split { gap.own_offsets() } else { gap.split() };
        group.tables[position].offsets = split.offsets;
        if position > 0 && !group.layout.is_split {
            let previous = &mut group.tables[position - 1];
            previous.slots.extend(std::iter::repeat_n(Slot::null(), split.null_slots));
            previous.end = split.previous_end;
        }
    }
}

struct Gap<'a> {
    program: &'a Program,
    group: &'a VtableGroup,
    previous: Option<&'a VirtualTable>,
    /// The table that follows the gap.
    table: &'a VirtualTable,
    entries: Entries<'a>,
    vbases: &'a VbaseOffsets,
    /// In entries.
    length: usize,
    /// The entries by their place. There are fewer than `length` if one cannot be read.
    values: Vec<i64>,
}

struct Split {
    null_slots: usize,
    offsets: Vec<Offset>,
    previous_end: TableEnd,
}

impl<'a> Gap<'a> {
    fn before(
        program: &'a Program,
        group: &'a VtableGroup,
        position: usize,
        vbases: &'a VbaseOffsets,
    ) -> Self {
        let prefix = &group.layout.prefix;
        let table = &group.tables[position];
        let previous = group.tables[..position].last();
        let entries = Entries::of(&program.space, prefix).at(table.point.vptr);

        let length_from =
            |start: u64| entries.count_since(start).saturating_sub(PREFIX_ENTRIES) as usize;
        let value_at = |place| entries.number(index_of_place(place)).ok();
        let length = if group.layout.is_split {
            let numbers = (0..MAX_ENTRIES as usize).map_while(value_at);
            numbers.take_while(|&number| is_offset(&program.space, number)).count()
        } else if let Some(previous) = previous {
            length_from(entries.at(previous.point.vptr).address_of(previous.slots.len() as i64))
        } else if let Some(symbol) = &prefix.symbol {
            length_from(symbol.range.start)
        } else {
            vbases.extent()
        };
        let values = (0..length).map_while(value_at).collect();
        Self { program, group, previous, table, entries, vbases, length, values }
    }

    fn split(&self) -> Split {
        let vcalls = self.places_read_by_thunks();
        let least = self.least_count(&vcalls);
        let counted = if self.may_be_padded() { None } else { self.count_by_abi() };
        let exact = counted
            .or_else(|| self.count_by_debug_info())
            .filter(|count| (least..=self.length).contains(count));

        let is_readable = self.values.len() == self.length;
        let count = exact.unwrap_or(self.length);
        let surely_offsets = exact.unwrap_or(least);
        let is_settled = is_readable && (exact.is_some() || least >= self.length);
        Split {
            null_slots: if is_readable { self.length - count } else { 0 },
            offsets: self.offsets(count, surely_offsets, &vcalls),
            previous_end: if is_settled { TableEnd::Exact } else { TableEnd::NullsMayFollow },
        }
    }

    /// Before a table that was split off its group lies anything, so only sure offsets are given.
    fn own_offsets(&self) -> Split {
        let vcalls = self.places_read_by_thunks();
        let mut least = self.vbases.extent().max(vcalls.last().map_or(0, |place| place + 1));
        if self.virtual_base_of_table().is_some() {
            least = least.max(self.least_count(&vcalls));
        }
        let count = self.count_by_bases().filter(|count| (least..=self.length).contains(count));
        let count = count.unwrap_or(least);
        let offsets = self.offsets(count, count, &vcalls);
        Split { null_slots: 0, offsets, previous_end: TableEnd::Exact }
    }

    /// The nearest `count` entries, or as many as can be read.
    fn offsets(
        &self,
        count: usize,
        surely_offsets: usize,
        vcalls: &BTreeSet<usize>,
    ) -> Vec<Offset> {
        let kind_at = |place: usize| {
            if let Some(&base) = self.vbases.places.get(&place) {
                OffsetKind::Vbase(base)
            } else if vcalls.contains(&place) || (self.vbases.are_all && place < surely_offsets) {
                OffsetKind::Vcall
            } else {
                OffsetKind::Unknown
            }
        };
        let offset = |(place, &value)| {
            let at = index_of_place(place) * self.entries.entry_size() as i64;
            Offset { kind: kind_at(place), at, value }
        };
        self.values.iter().enumerate().take(count).map(offset).collect()
    }

    /// Whether a value can be an offset of this table. Each leads to a subobject.
    fn leads_to_subobject(&self, value: i64) -> bool {
        let layout = &self.group.layout;
        !layout.is_whole || layout.at(self.table.point.offset.wrapping_add(value)).next().is_some()
    }

    /// Whether the gap may start with something that is neither a slot nor an offset. In a stripped
    /// file, split tables can lie in their usual order, with padding in between. A VTT rules that
    /// out, since whole-program optimisation leaves none.
    fn may_be_padded(&self) -> bool {
        let layout = &self.group.layout;
        let Some(&outermost) = self.values.last() else { return false };
        let is_explained = self.group.is_abstract || !layout.is_whole;
        let is_suspect = (outermost == 0 && !is_explained) || !self.leads_to_subobject(outermost);
        is_suspect
            && self.previous.is_some()
            && module_if_splittable(self.program, &layout.prefix)
                .is_some_and(|module| module.data_using(layout.prefix.vptr).next().is_none())
    }

    /// The entries that some virtual thunk of the group is known to read: vcall offsets for sure.
    fn places_read_by_thunks(&self) -> BTreeSet<usize> {
        let vcalls = self.group.slots().filter_map(|slot| slot.thunk?.vcall);
        vcalls
            .filter_map(|(address, _)| place_of_index(-(self.entries.count_since(address) as i64)))
            .filter(|&place| place < self.length)
            .collect()
    }

    /// The offsets reach at least to the furthest entry that cannot be a null slot.
    fn least_count(&self, vcalls: &BTreeSet<usize>) -> usize {
        let may_be_other_data =
            module_if_splittable(self.program, &self.group.layout.prefix).is_some();
        let values = self.values.iter();
        let own = values.take_while(|&&value| !may_be_other_data || self.leads_to_subobject(value));
        let is_offset = |place: &usize| self.values[*place] != 0 || vcalls.contains(place);
        let furthest = (0..own.count()).rfind(is_offset);
        furthest.map_or(0, |place| place + 1).max(self.vbases.extent())
    }

    /// How many offsets the table has, where the ABI's rules tell.
    fn count_by_abi(&self) -> Option<usize> {
        if !self.previous.is_some_and(|previous| may_end_in_null(self.group, previous)) {
            return Some(self.length);
        }
        self.count_by_bases()
    }

    /// How many offsets the table's classes need.
    fn count_by_bases(&self) -> Option<usize> {
        if !self.vbases.are_all {
            return None;
        }
        match self.virtual_base_of_table() {
            Some(base) => Some(vcall_count(self.group, base)? + self.vbases.places.len()),
            None => Some(self.vbases.extent()),
        }
    }

    /// The virtual base that the table is for, if it is for one. It then has vcall offsets.
    fn virtual_base_of_table(&self) -> Option<usize> {
        let layout = &self.group.layout;
        let sharers = &self.table.sharers;
        let is_outermost = |sharer: usize| {
            !sharers.iter().any(|&other| other != sharer && layout.contains(other, sharer))
        };
        let mut outermost = sharers.iter().copied().filter(|&sharer| is_outermost(sharer));
        outermost.find(|&sharer| layout.subobjects[sharer].is_virtual())
    }

    /// What is left of the gap once the table before has all the slots that its class declares.
    fn count_by_debug_info(&self) -> Option<usize> {
        let previous = self.previous?;
        let declared = declared_slot_count(self.program, self.group, previous)?;
        let null_slots = declared.checked_sub(previous.slots.len())?;
        self.length.checked_sub(null_slots)
    }
}

/// A virtual base has a vcall offset for each signature among its own virtual functions and those
/// of its non-virtual bases (Itanium ABI 2.5.3). `None` unless all of those have names.
fn vcall_count(group: &VtableGroup, base: usize) -> Option<usize> {
    let layout = &group.layout;
    let is_non_virtual_part = |part: usize| {
        let mut path = layout.path_to(part).into_iter();
        path.rfind(|&step| layout.subobjects[step].is_virtual()) == Some(base)
    };

    let mut signatures = BTreeSet::new();
    for table in &group.tables {
        if !table.sharers.iter().any(|&sharer| is_non_virtual_part(sharer)) {
            continue;
        }
        if table.end != TableEnd::Exact {
            return None;
        }
        for slot in &table.slots {
            signatures.insert(slot.function.as_ref()?.signature());
        }
    }
    Some(signatures.len())
}
