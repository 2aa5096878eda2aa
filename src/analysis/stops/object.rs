//! The code and the vptrs of one object.

use std::collections::BTreeSet;

use super::entries::{Entries, Entry};
use crate::abi::Program;
use crate::analysis::describe;
use crate::memory::instance::Instance;
use crate::report::Address;
use crate::report::call::Call;
use crate::report::object::Slot;
use crate::report::stops::{Code, StopRefusal, Subject};

pub fn subject(object: &Instance) -> Subject {
    Subject { class: object.label(), address: Address(object.top) }
}

/// The primary vptr comes first, since that is the one which `free` overwrites.
pub fn vptr_offsets(object: &Instance) -> Vec<i64> {
    let mut offsets: Vec<_> =
        object.layout.address_points.iter().map(|point| point.offset).collect();
    offsets.sort_by_key(|offset| offset.unsigned_abs());
    offsets
}

/// The names of its virtual functions, sorted.
pub fn method_names(program: &Program, object: &Instance) -> BTreeSet<String> {
    let group = program.group(&object.layout);
    let functions = group.slots().filter_map(|slot| slot.function.as_ref());
    functions.map(|function| function.name().to_owned()).collect()
}

/// Those of each virtual function.
pub fn entries_of_object(program: &Program, object: &Instance) -> Result<Vec<Entry>, StopRefusal> {
    let mut entries = Entries::new(program);
    for (slot, this) in slots(program, object) {
        entries.add_slot(&slot, Some(this));
    }
    some_or(entries, StopRefusal::NoVirtualFunctions { class: object.label() })
}

/// Those of the function that a call reaches, through whichever base the program calls it.
pub fn entries_of_call(
    program: &Program,
    object: &Instance,
    call: &Call,
    typed: &str,
) -> Result<Vec<Entry>, StopRefusal> {
    let mut entries = Entries::new(program);
    if let Some(lookup) = &call.lookup {
        let wanted = &lookup.slot;
        let receiver = received(wanted, lookup.vptr_address.0);
        for (slot, this) in slots(program, object) {
            let is_same_function = match &wanted.function {
                Some(name) => slot.function.as_ref() == Some(name),
                None => code_of(&slot) == code_of(wanted),
            };
            if is_same_function && received(&slot, this) == receiver {
                entries.add_slot(&slot, Some(this));
            }
        }
    } else if let (Some(Address(address)), Some(Address(this))) = (call.function_address, call.this)
    {
        let code = Code {
            function: call.function.clone(),
            place: None,
            source: call.source.clone(),
            is_thunk: false,
            is_folded: describe::sole_name(&program.space, address).is_none(),
        };
        entries.add(address, address, Some(this), code);
    }
    let method = call.function.clone().unwrap_or_else(|| typed.to_owned());
    some_or(entries, StopRefusal::NoCode { method })
}

pub(super) fn some_or(entries: Entries, refusal: StopRefusal) -> Result<Vec<Entry>, StopRefusal> {
    let entries = entries.finish();
    if entries.is_empty() { Err(refusal) } else { Ok(entries) }
}

/// Each slot, with the `this` that a call through it passes.
fn slots(program: &Program, object: &Instance) -> Vec<(Slot, u64)> {
    let described = describe::object(program, &program.group(&object.layout), Some(object.top));
    let mut slots = Vec::new();
    for table in described.vtables {
        let this = object.address_of(table.offset);
        slots.extend(table.slots.into_iter().map(|slot| (slot, this)));
    }
    slots
}

fn received(slot: &Slot, passed: u64) -> u64 {
    passed.wrapping_add_signed(slot.thunk.as_ref().map_or(0, |thunk| thunk.this_total))
}

fn code_of(slot: &Slot) -> Address {
    slot.function_address.unwrap_or(slot.address)
}
