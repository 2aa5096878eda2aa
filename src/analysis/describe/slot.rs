//! One slot of a virtual table: what it calls, through which thunk, and where that is defined.

use super::address::{place, shown, source_line};
use crate::abi::symbol::readable;
use crate::abi::{self, Overrides, Program, VirtualTable, VtableGroup};
use crate::debuginfo::{Function, Location};
use crate::image::AddressSpace;
use crate::names::Special;
use crate::report::Address;
use crate::report::object::{Destructor, Origin, ReturnAdjustment, Slot, SlotKind, Thunk, Vcall};

/// The linker can give an empty function thousands of names.
const MAX_OTHER_NAMES: usize = 64;

/// `this` is the address of the table's vptr in an object, if there is one.
pub fn slot(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
    index: usize,
    this: Option<u64>,
) -> Slot {
    let space = &program.space;
    let slot = &program.settled_slot(group, table, index);
    let overridden = match (slot.owner, &slot.function) {
        (Some(owner), Some(function)) => Some(program.overrides(group, owner, function)),
        _ => None,
    };
    let other_names = slot.other_names.iter().take(MAX_OTHER_NAMES);
    Slot {
        index,
        address: shown(space, slot.address),
        kind: kind(slot),
        function: match &slot.function {
            Some(function) => Some(function.full.clone()),
            None => slot.signature.clone(),
        },
        destructor: destructor(slot),
        thunk: thunk(space, group, slot, this),
        symbol: slot.symbol.clone(),
        place: place(space, slot.address),
        function_address: function_address(space, slot),
        function_place: slot.function_address.and_then(|address| place(space, address)),
        source: source(program, group, slot).map(source_line),
        origin: origin(group, slot, overridden.as_ref()),
        overrides: match overridden {
            Some(Overrides::Function(name)) => Some(name),
            _ => None,
        },
        other_names: other_names.map(|name| readable(name)).collect(),
    }
}

fn kind(slot: &abi::Slot) -> SlotKind {
    match slot.kind {
        abi::SlotKind::Function => SlotKind::Function,
        abi::SlotKind::Thunk => SlotKind::Thunk,
        abi::SlotKind::Pure => SlotKind::Pure,
        abi::SlotKind::Deleted => SlotKind::Deleted,
        abi::SlotKind::Null => SlotKind::Null,
        abi::SlotKind::Unknown => SlotKind::Unknown,
    }
}

fn destructor(slot: &abi::Slot) -> Option<Destructor> {
    match slot.function.as_ref()?.special? {
        Special::CompleteDestructor => Some(Destructor::Complete),
        Special::DeletingDestructor => Some(Destructor::Deleting),
        Special::Constructor => None,
    }
}

/// `None` also for a function that a file on its own leaves to another.
fn function_address(space: &AddressSpace, slot: &abi::Slot) -> Option<Address> {
    match shown(space, slot.function_address?) {
        Address(0) => None,
        address => Some(address),
    }
}

fn thunk(
    space: &AddressSpace,
    group: &VtableGroup,
    slot: &abi::Slot,
    this: Option<u64>,
) -> Option<Thunk> {
    let thunk = slot.thunk?;
    let vcall = match (thunk.this.stored_at, thunk.vcall) {
        (Some(at), Some((address, value))) => {
            Some(Vcall { at, address: shown(space, address), value })
        }
        _ => None,
    };
    Some(Thunk {
        this_total: thunk.total(),
        this_fixed: thunk.this.fixed,
        vcall,
        this_in: this.map(Address),
        this_out: this.map(|this| Address(space.arch().offset(this, thunk.total()))),
        arrives_in: declaring_class(group, slot),
        result: thunk
            .result
            .map(|result| ReturnAdjustment { vbase_at: result.stored_at, fixed: result.fixed }),
        decoded: thunk.is_decoded,
    })
}

/// From the hierarchy, or else from the function's own name.
fn declaring_class(group: &VtableGroup, slot: &abi::Slot) -> Option<String> {
    if let Some(owner) = slot.owner
        && let Some(name) = &group.layout.subobjects[owner].class.name
    {
        return Some(name.clone());
    }
    Some(slot.function.as_ref()?.scope().to_owned())
}

fn origin(group: &VtableGroup, slot: &abi::Slot, overridden: Option<&Overrides>) -> Option<Origin> {
    let is_inherited = match (slot.owner, &group.layout.class().name) {
        (Some(owner), _) => owner != 0,
        (None, Some(class)) => {
            let is_foreign = slot.function.as_ref()?.scope() != class;
            // Every base is known and none has it, so it was patched in or folded.
            if is_foreign && group.layout.is_whole {
                return None;
            }
            is_foreign
        }
        (None, None) => false,
    };
    if is_inherited {
        return Some(Origin::Inherited);
    }
    match overridden? {
        Overrides::Nothing => Some(Origin::New),
        Overrides::Function(_) | Overrides::SomeFunction => Some(Origin::Override),
        Overrides::Unknown => None,
    }
}

/// A function's definition, or the declaration of one that is pure or deleted.
fn source(program: &Program, group: &VtableGroup, slot: &abi::Slot) -> Option<Location> {
    let name = slot.function.as_ref()?;
    if matches!(slot.kind, abi::SlotKind::Pure | abi::SlotKind::Deleted) {
        let definition = program.definition(&group.layout, slot.owner?)?;
        return definition.debug_info.location(definition.virtual_like(name)?.id);
    }
    let address = slot.function_address?;
    let module = program.space.module_at(address)?;
    let function = Function { address: module.to_file(address), name };
    program.debug_info_of(module)?.definition_of(function)
}
