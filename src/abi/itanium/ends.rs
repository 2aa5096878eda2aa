//! How sure the end of a table is, where neither a symbol nor the next table of its group marks it.

use std::collections::BTreeSet;

use super::address_points::class_typeinfo;
use super::entries::{Entries, Format, PREFIX_ENTRIES, module_of_table};
use super::split::module_if_splittable;
use super::vbases::{may_be_virtual_primary, may_have_lost_primary};
use crate::abi::{Program, Slot, SlotKind, TableEnd, VirtualTable, VtableGroup};

/// A virtual destructor has a complete and a deleting variant.
const DESTRUCTOR_SLOTS: usize = 2;

/// Judges the end of each such table, and adds the null slots that debug info tells of.
pub(super) fn judge_open_ends(program: &Program, group: &mut VtableGroup) {
    let layout = &group.layout;
    if layout.prefix.symbol.is_some() {
        return;
    }
    let first_open = if layout.is_split { 0 } else { group.tables.len() - 1 };
    for position in first_open..group.tables.len() {
        let table = &group.tables[position];
        if let Some(nulls) = nulls_by_debug_info(program, group, table) {
            group.tables[position].slots.extend(std::iter::repeat_n(Slot::null(), nulls));
        } else {
            group.tables[position].end = open_end(program, group, table);
        }
    }
}

/// The view from the first entry after a table's slots.
fn after_slots<'a>(program: &'a Program, group: &VtableGroup, table: &VirtualTable) -> Entries<'a> {
    let entries = Entries::of(&program.space, &group.layout.prefix).at(table.point.vptr);
    entries.moved(table.slots.len() as i64)
}

/// How many null slots must follow, if as many zeros do.
fn nulls_by_debug_info(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
) -> Option<usize> {
    let nulls = declared_slot_count(program, group, table)?.checked_sub(table.slots.len())?;
    let following = after_slots(program, group, table).slots(nulls as u64);
    (following.filter(|&address| address == 0).count() == nulls).then_some(nulls)
}

fn open_end(program: &Program, group: &VtableGroup, table: &VirtualTable) -> TableEnd {
    let module = module_of_table(&program.space, table.point.vptr);
    // A thunk is in no array of functions.
    let may_be_array =
        table.slots.len() > 1 && table.slots.last().is_some_and(|slot| slot.thunk.is_none());
    if may_be_array && !module.is_some_and(|module| module.are_users_known()) {
        return TableEnd::Unknown;
    }

    let after = after_slots(program, group, table);
    let next_group_starts =
        || class_typeinfo(program, after.moved(PREFIX_ENTRIES as i64)).is_some();
    let may_be_emptied = group.layout.is_split
        || (table.slots.is_empty()
            && module_if_splittable(program, &group.layout.prefix).is_some());
    if (may_be_emptied || may_end_in_null(group, table))
        && after.number(0) == Ok(0)
        && !next_group_starts()
    {
        return TableEnd::NullsMayFollow;
    }
    TableEnd::Exact
}

/// Slots are null in an abstract class, in a construction group, and where a primary base was lost.
/// In a relative table, those of pure and deleted functions are.
/// A null slot elsewhere in the group shows that an optimiser has been emptying them.
pub(super) fn may_end_in_null(group: &VtableGroup, table: &VirtualTable) -> bool {
    let layout = &group.layout;
    group.is_abstract
        || layout.construction.is_some()
        || layout.may_be_construction.is_some()
        || layout.prefix.format == Format::Relative
        || !layout.is_whole
        || group.slots().any(|slot| slot.kind == SlotKind::Null)
        || (table.sharers.iter().any(|&sharer| layout.has_virtual_bases(sharer))
            && may_have_lost_primary(layout))
}

/// How many slots debug info gives a table. It records no slot for a destructor, which takes the
/// two that are left.
pub(super) fn declared_slot_count(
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
        let class = &program.definition(layout, part)?.class;
        if class.is_partly_read {
            return None;
        }
        let methods = &class.methods;
        has_destructor |= methods.iter().any(|method| method.is_virtual && method.is_destructor());
        if table.sharers.contains(&part) {
            slots.extend(methods.iter().filter_map(|method| method.slot));
        }
    }

    let count = slots.len() + if has_destructor { DESTRUCTOR_SLOTS } else { 0 };
    let has_unexplained_slots = slots.last().is_some_and(|&last| last >= count as u64);
    if has_unexplained_slots { None } else { Some(count) }
}
