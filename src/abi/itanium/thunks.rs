//! Following thunks to the functions that they lead to.
//!
//! A slot of a secondary table gets the base as `this`. Where a derived class overrides the
//! function, the slot holds a thunk that moves `this` to that class (Itanium ABI 2.5.3).

use tracing::debug;

use super::code::code_at;
use super::entries::stored_offset;
use super::mangling::ThunkName;
use crate::abi::{CallOffset, ClassLayout, Program, Slot, SlotKind, Thunk, VtableGroup};
use crate::cpu;
use crate::image::{AddressSpace, SymbolKind};

/// What an adjustment does to the subobject at `offset`. `None` if it reads a vcall offset that is
/// not there.
pub(super) fn thunk_from(
    space: &AddressSpace,
    layout: &ClassLayout,
    offset: i64,
    this: CallOffset,
) -> Option<Thunk> {
    let mut vcall = None;
    if let Some(stored_at) = this.stored_at {
        // The fixed part leads to the virtual base, whose table has the rest.
        let stored = stored_offset(space, layout, offset.checked_add(this.fixed)?, stored_at)?;
        vcall = Some((stored.address, stored.value));
    }
    Some(Thunk { this, vcall, result: None, is_decoded: false })
}

/// Finds where named thunks lead, and decodes nameless ones.
pub(super) fn resolve_thunks(program: &Program, group: &mut VtableGroup) {
    // Each slot is judged by the others as they were, so that the order does not matter.
    let resolved: Vec<Vec<Slot>> = group
        .tables
        .iter()
        .map(|table| {
            let slots = table.slots.iter();
            slots.map(|slot| resolved_slot(program, group, table.point.offset, slot)).collect()
        })
        .collect();
    for (table, slots) in group.tables.iter_mut().zip(resolved) {
        table.slots = slots;
    }
}

pub(super) fn resolved_slot(
    program: &Program,
    group: &VtableGroup,
    offset: i64,
    slot: &Slot,
) -> Slot {
    if let Some(thunk) = slot.thunk {
        let arrives_at = offset.wrapping_add(thunk.total());
        let function_address =
            target_in_table(group, arrives_at, slot).or_else(|| target_by_name(program, slot));
        return Slot { function_address, ..slot.clone() };
    }

    let may_be_thunk =
        slot.kind == SlotKind::Unknown && slot.function.is_none() && group.tables.len() > 1;
    if may_be_thunk && let Some(decoded) = decode(program, group, offset, slot.address) {
        debug!(thunk = ?decoded.thunk, "the code at {:#x} reads as a thunk", slot.address);
        return Slot {
            other_names: slot.other_names.clone(),
            relatives: slot.relatives.clone(),
            ..decoded
        };
    }
    slot.clone()
}

fn slots_at(group: &VtableGroup, offset: i64) -> &[Slot] {
    group.table_at(offset).map_or(&[], |table| &table.slots)
}

/// An overrider has a slot of its own in its class's table.
fn target_in_table(group: &VtableGroup, arrives_at: i64, thunk: &Slot) -> Option<u64> {
    let mut slots = slots_at(group, arrives_at).iter();
    slots.find(|slot| slot.thunk.is_none() && slot.function == thunk.function)?.function_address
}

/// Internal functions of different units can share a name, and then it is the nearest.
fn target_by_name(program: &Program, thunk: &Slot) -> Option<u64> {
    let target = ThunkName::parse(thunk.symbol.as_ref()?)?.target;
    let module = program.space.module_at(code_at(program, thunk.address).address)?;
    let functions = module.symbols_named(&target, SymbolKind::Function);
    let addresses = functions.iter().map(|function| function.address);
    addresses.min_by_key(|address| address.abs_diff(thunk.address))
}

/// Reads nameless code as a thunk. Any function may add to `this` and end in a jump, so this one
/// must also arrive at a derived class, and jump to one of that class's slots.
fn decode(program: &Program, group: &VtableGroup, offset: i64, address: u64) -> Option<Slot> {
    let space = &program.space;
    let layout = &group.layout;
    let code = cpu::decode_thunk(space, space.arch().code_address(address))?;
    let this = CallOffset { fixed: code.fixed, stored_at: code.vcall_at };
    let thunk = Thunk { is_decoded: true, ..thunk_from(space, layout, offset, this)? };

    let arrives_at = offset.wrapping_add(thunk.total());
    let destination = code_at(program, code.target).address;
    let target = slots_at(group, arrives_at).iter().find(|slot| {
        slot.thunk.is_none() && code_at(program, slot.address).address == destination
    })?;

    let arrives_at_derived = layout
        .at(arrives_at)
        .any(|derived| layout.at(offset).any(|base| layout.contains(derived, base)));
    if layout.is_whole && !arrives_at_derived {
        return None;
    }
    // The destination might be a covariant thunk itself, and then is not what finally runs.
    if !cpu::cannot_adjust_result(space, destination) {
        return None;
    }

    Some(Slot {
        address,
        kind: SlotKind::Thunk,
        function: target.function.clone(),
        function_address: Some(destination),
        owner: target.owner,
        thunk: Some(thunk),
        ..Slot::default()
    })
}
