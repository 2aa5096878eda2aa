//! How long the table of a base can be, if it has no vtable of its own to show that.
//!
//! Optimisers drop the vtable of an interface, and an empty base never has one. But all classes that
//! derive from a base agree on its slots, so those end where two such classes first differ.

use tracing::debug;

use super::inherited::possible_null_slots;
use crate::abi::{Class, Program, VirtualTable, VtableGroup, VtablePrefix, catalog};
use crate::names::MemberName;

/// Classes that have only the base in common nearly always differ in the first slot after it.
const MAX_COUSINS: usize = 4;

/// Whether two functions can be in the same slot. A destructor's two slots share a signature.
pub(in crate::abi) fn fill_same_slot(left: &MemberName, right: &MemberName) -> bool {
    left.special == right.special && left.has_signature_of(right)
}

/// How many slots a sharer's class can have at most. `None` if no other class tells.
pub(super) fn most_slots(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
    sharer: usize,
) -> Option<usize> {
    let layout = &group.layout;
    let base = &layout.subobjects[sharer].class;
    let mut outer_sharers =
        table.sharers.iter().filter(|&&outer| outer != sharer && layout.contains(outer, sharer));
    let nearest = &layout.subobjects[*outer_sharers.next_back()?].class;

    let module = program.space.module_at(layout.prefix.vptr - 1)?;
    let most = catalog::vtables_in(program, module)
        .iter()
        .filter(|prefix| is_or_derives_from(prefix, base) && !is_or_derives_from(prefix, nearest))
        .take(MAX_COUSINS)
        .filter_map(|prefix| slots_in_common(program, table, prefix, base))
        .min();
    debug!(base = ?base.label(), most, "compared the slots of a base's derived classes");
    most
}

fn is_or_derives_from(prefix: &VtablePrefix, class: &Class) -> bool {
    prefix.class.is(class) || prefix.class.all_bases().iter().any(|base| base.class.is(class))
}

/// The first index at which a cousin's table for the base is seen to differ from `table`.
fn slots_in_common(
    program: &Program,
    table: &VirtualTable,
    cousin: &VtablePrefix,
    base: &Class,
) -> Option<usize> {
    // The refusal is logged, and tables that are not sound are no evidence.
    let layout = program.layout(cousin, None).ok()?;
    if layout.construction.is_some() {
        return None;
    }
    let offset = layout.subobjects.iter().find(|part| part.class.is(base))?.offset;
    let group = program.group(&layout);
    let Some(position) = group.tables.iter().position(|other| other.point.offset == offset) else {
        // The base has no vptr at all.
        return Some(0);
    };

    let slots = &group.tables[position].slots;
    let first_difference = slots.iter().zip(&table.slots).position(|(left, right)| {
        match (&left.function, &right.function) {
            (Some(left), Some(right)) => !fill_same_slot(left, right),
            _ => false,
        }
    });
    // Without a symbol, null slots at the end of a group go unnoticed.
    if first_difference.is_none() && layout.prefix.symbol.is_some() {
        return Some(slots.len() + possible_null_slots(&group, position));
    }
    first_difference
}
