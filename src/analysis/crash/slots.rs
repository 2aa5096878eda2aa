//! The pure slots of a crashed call's object.

use tracing::debug;

use crate::abi::{Program, SlotKind, VirtualTable, VtableGroup};
use crate::memory::instance::instance_at;

/// Those of the table that `this` has now. None if it is no longer an object.
pub(super) fn pure_slots(program: &Program, this: u64) -> Vec<u64> {
    let listed = with_table(program, this, |_, table| {
        let slots = (0..).zip(&table.slots);
        Some(
            slots.filter(|(_, slot)| slot.kind == SlotKind::Pure).map(|(index, _)| index).collect(),
        )
    });
    listed.unwrap_or_default()
}

/// The method of a slot, if that is pure. Related classes may have to tell.
pub(super) fn pure_method(program: &Program, this: u64, slot: u64) -> Option<String> {
    with_table(program, this, |group, table| {
        let index = usize::try_from(slot).ok()?;
        table.slots.get(index).filter(|slot| slot.kind == SlotKind::Pure)?;
        let settled = program.settled_slot(group, table, index);
        settled
            .function
            .as_ref()
            .map(|function| function.full.clone())
            .or(settled.signature.clone())
    })
}

fn with_table<T>(
    program: &Program,
    this: u64,
    read: impl FnOnce(&VtableGroup, &VirtualTable) -> Option<T>,
) -> Option<T> {
    let Ok(instance) = instance_at(program, this) else {
        debug!("{this:#x} is not an object now, so its pure slots are not known");
        return None;
    };
    let group = program.group(&instance.layout);
    read(&group, group.table_at(instance.offset_of(this))?)
}
