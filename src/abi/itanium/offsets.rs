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

use super::entries::{Entries, PREFIX_ENTRIES, index_of_place, place_of_index};
use super::vbases::{VbaseOffsets, may_be_virtual_primary, vbase_offsets};
use crate::abi::{Offset, OffsetKind, Program, Slot, SlotKind, VirtualTable, VtableGroup};

/// A virtual destructor has a complete and a deleting variant.
const DESTRUCTOR_SLOTS: usize = 2;

/// Fills in each table's offsets, and the null slots that turn out to end the table before it.
pub(super) fn read_offsets(program: &Program, group: &mut VtableGroup) {
    let all_vbases = vbase_offsets(&program.space, &group.layout, &group.is_dynamic);

    // Later tables first: counting a table's vcall offsets needs all the slots of that table and
    // of later ones, and the null ones at their ends come from the gaps after them.
    for (position, vbases) in all_vbases.iter().enumerate().rev() {
        let split = Gap::before(program, group, position, vbases).split();
        group.tables[position].offsets = split.offsets;
        if let Some(previous) = position.checked_sub(1) {
            let nulls = std::iter::repeat_n(Slot::null(), split.null_slots);
            group.tables[previous].slots.extend(nulls);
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
}

struct Split {
    null_slots: usize,
    offsets: Vec<Offset>,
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
        let length = if let Some(previous) = previous {
            length_from(entries.at(previous.point.vptr).address_of(previous.slots.len() as i64))
        } else if let Some(symbol) = &prefix.symbol {
            length_from(symbol.range.start)
        } else {
            vbases.extent()
        };
        Self { program, group, previous, table, entries, vbases, length }
    }

    fn split(&self) -> Split {
        let vcalls = self.places_read_by_thunks();
        let least = self.least_count(&vcalls);
        let by_debug_info = self.count_by_debug_info();
        let exact = self
            .count_by_abi()
            .or(by_debug_info)
            .filter(|count| (least..=self.length).contains(count));

        let surely_offsets = exact.unwrap_or(least);
        let kind_at = |place: usize| {
            if let Some(&base) = self.vbases.places.get(&place) {
                OffsetKind::Vbase(base)
            } else if vcalls.contains(&place) || (self.vbases.are_all && place < surely_offsets) {
                OffsetKind::Vcall
            } else {
                OffsetKind::Unknown
            }
        };

        let count = exact.unwrap_or(self.length);
        let offsets = (0..count)
            .map(|place| Offset {
                kind: kind_at(place),
                at: index_of_place(place) * self.entries.entry_size() as i64,
                value: self.value_at(place),
            })
            .collect();
        Split { null_slots: self.length - count, offsets }
    }

    /// An entry that cannot be read counts as 0.
    fn value_at(&self, place: usize) -> i64 {
        self.entries.number(index_of_place(place)).unwrap_or(0)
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
        let is_offset = |place: &usize| self.value_at(*place) != 0 || vcalls.contains(place);
        let furthest = (0..self.length).rfind(is_offset);
        furthest.map_or(0, |place| place + 1).max(self.vbases.extent())
    }

    /// How many offsets the table has, where the ABI's rules tell.
    fn count_by_abi(&self) -> Option<usize> {
        if !self.previous.is_some_and(|previous| may_end_in_null(self.group, previous)) {
            return Some(self.length);
        }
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

/// Slots are null in an abstract class, in a construction group, and where a primary base was lost.
/// A null slot elsewhere in the group shows that an optimiser has been emptying them.
fn may_end_in_null(group: &VtableGroup, table: &VirtualTable) -> bool {
    let layout = &group.layout;
    group.is_abstract
        || layout.construction.is_some()
        || !layout.is_whole
        || group.slots().any(|slot| slot.kind == SlotKind::Null)
        || table.sharers.iter().any(|&sharer| layout.has_virtual_bases(sharer))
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
    for (position, table) in group.tables.iter().enumerate() {
        if !table.sharers.iter().any(|&sharer| is_non_virtual_part(sharer)) {
            continue;
        }
        if may_have_more_slots(group, position) {
            return None;
        }
        for slot in &table.slots {
            signatures.insert(slot.function.as_ref()?.signature());
        }
    }
    Some(signatures.len())
}

/// Whether null slots at the end of a table may have gone unnoticed.
fn may_have_more_slots(group: &VtableGroup, position: usize) -> bool {
    match group.tables.get(position + 1) {
        Some(next) => next.offsets.last().is_some_and(|offset| offset.kind == OffsetKind::Unknown),
        None => {
            group.layout.prefix.symbol.is_none() && may_end_in_null(group, &group.tables[position])
        }
    }
}

/// How many slots debug info gives a table. It records no slot for a destructor, which takes the
/// two that are left.
fn declared_slot_count(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
) -> Option<usize> {
    let layout = &group.layout;
    let parts = &layout.subobjects[*table.sharers.first()?].parts;

    // A lost primary base has slots in this table, though it is not among the sharers.
    let may_be_lost =
        |part: usize| may_be_virtual_primary(layout, part) && !table.sharers.contains(&part);
    if !layout.is_whole || parts.iter().any(|&part| may_be_lost(part)) {
        return None;
    }

    let mut slots = BTreeSet::new();
    let mut has_destructor = false;
    for &part in parts.iter().filter(|&&part| group.is_dynamic[part] != Some(false)) {
        let methods = &program.definition(layout, part)?.class.methods;
        has_destructor |= methods.iter().any(|method| method.is_virtual && method.is_destructor());
        if table.sharers.contains(&part) {
            slots.extend(methods.iter().filter_map(|method| method.slot));
        }
    }

    let count = slots.len() + if has_destructor { DESTRUCTOR_SLOTS } else { 0 };
    let has_unexplained_slots = slots.last().is_some_and(|&last| last >= count as u64);
    if has_unexplained_slots { None } else { Some(count) }
}
