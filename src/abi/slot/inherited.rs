//! Which slots of a table a base has too.
//!
//! A class starts its primary table with the slots of its primary base, in the same order, and adds
//! its own after them (Itanium ABI 2.5.2). So the question is how long the base's own table is.

use std::sync::Arc;

use super::cousins::most_slots;
use crate::abi::{OffsetKind, Program, Slot, VirtualTable, VtableGroup, catalog};

/// The tables of a complete object of a subobject's class, if the program has sound ones.
pub(in crate::abi) fn own_group(
    program: &Program,
    group: &VtableGroup,
    subobject: usize,
) -> Option<Arc<VtableGroup>> {
    let primary = catalog::vtable_of(program, &group.layout.subobjects[subobject].class)?;
    // The refusal is logged, and tables that are not sound are no evidence.
    let layout = program.layout(&primary, None).ok()?;
    Some(program.group(&layout))
}

/// Whether the class of one of a table's sharers has the slot. `None` where nothing tells.
pub(in crate::abi) fn has_slot(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
    sharer: usize,
    index: usize,
) -> Option<bool> {
    let layout = &group.layout;
    let is_outermost = table.sharers.iter().all(|&other| layout.contains(sharer, other));
    if is_outermost && group.is_dynamic[sharer] == Some(true) {
        return Some(true);
    }

    let mut later_declarers = table.slots[index..].iter().filter_map(Slot::declaring_subobject);
    if later_declarers.any(|declarer| layout.contains(sharer, declarer)) {
        return Some(true);
    }

    let Some(own) = own_group(program, group, sharer) else {
        let relatives = table.slots[index].relatives.as_ref()?;
        let most = relatives
            .most_slots
            .get_or_make(sharer, || most_slots(program, group, table, sharer))?;
        return if index < most { None } else { Some(false) };
    };
    let known_length = own.tables.first()?.slots.len();
    if index < known_length {
        Some(true)
    } else if index < known_length + possible_null_slots(&own, 0) {
        None
    } else {
        Some(false)
    }
}

/// How many entries after the last slot of the table at a position may be null slots of it.
pub(super) fn possible_null_slots(group: &VtableGroup, position: usize) -> usize {
    let Some(next) = group.tables.get(position + 1) else { return 0 };
    let outermost_first = next.offsets.iter().rev();
    outermost_first
        .take_while(|entry| entry.kind == OffsetKind::Unknown && entry.value == 0)
        .count()
}
