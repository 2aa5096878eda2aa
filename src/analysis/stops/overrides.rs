//! A virtual function and all that override it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::entries::{Entries, Entry};
use super::object::some_or;
use crate::abi::symbol::readable;
use crate::abi::{Program, TableEnd, VtableGroup};
use crate::analysis::call::is_method_meant;
use crate::analysis::catalog::Catalog;
use crate::analysis::describe;
use crate::analysis::lookup::{Query, not_found};
use crate::analysis::source::site::source_frames;
use crate::cpu::Functions;
use crate::names::MemberName;
use crate::report::Address;
use crate::report::object::Slot;
use crate::report::stops::StopRefusal;

/// The entries of each overload that `method` may mean, in `class` and all classes derived from it.
pub fn entries_of_overrides(program: &Program, class: &str, method: &str) -> Result<Vec<Entry>> {
    let catalog = Catalog::of(program);
    let meant =
        Query::new(class).choose(catalog.names()).map_err(|refusal| not_found(program, refusal))?;
    let is_meant = |name: &Option<String>| name.as_ref().is_some_and(|name| meant.contains(name));

    let own_vtables = catalog.vtables.iter().filter(|vtable| is_meant(&vtable.prefix.class.name));
    let own_layouts = own_vtables.filter_map(|vtable| program.layout(&vtable.prefix, None).ok());
    let own_slots =
        own_layouts.filter_map(|layout| known_slot_count(&program.group(&layout))).max();

    let mut entries = Entries::new(program);
    for vtable in &catalog.vtables {
        // Without RTTI only the layout, which asks debug info, knows the bases.
        let may_derive = vtable.prefix.class.bases.is_none()
            || vtable.hierarchy().any(|class| is_meant(&class.name));
        if !may_derive {
            continue;
        }
        // No call goes through tables that lead to no layout.
        let Ok(layout) = program.layout(&vtable.prefix, None) else { continue };
        let bases: Vec<_> = (0..layout.subobjects.len())
            .filter(|part| is_meant(&layout.subobjects[*part].class.name))
            .collect();
        for slot in slots_for(program, &program.group(&layout), &bases, own_slots, method) {
            entries.add_slot(&slot, None);
        }
    }
    let refusal = StopRefusal::NoOverrides { class: class.into(), method: method.into() };
    Ok(some_or(entries, refusal)?)
}

/// Whether debug info lists a thunk's copy of its function as an inlined one.
pub fn is_known_as_inlined(program: &Program, entry: &Entry) -> bool {
    if !entry.code.is_thunk || entry.function_address == entry.address {
        return false;
    }
    let Ok(thunk) = Functions::new(&program.space).around(entry.address) else { return false };
    thunk.instructions().any(|instruction| {
        let frames = source_frames(program, instruction.address);
        let mut inlined = frames.iter().rev().skip(1);
        inlined.any(|frame| frame.function.as_deref().map(readable) == entry.code.function)
    })
}

/// Of the primary table. Zeros at its end may be slots, as an abstract class's destructors are.
fn known_slot_count(group: &VtableGroup) -> Option<usize> {
    let table = group.table_at(0)?;
    (table.end == TableEnd::Exact).then_some(table.slots.len())
}

/// The slots, in any table, of the functions that a call through one of `bases` reaches. Past
/// the first `own_slots` of a base's table are functions that derived classes have added.
fn slots_for(
    program: &Program,
    group: &VtableGroup,
    bases: &[usize],
    own_slots: Option<usize>,
    method: &str,
) -> Vec<Slot> {
    let is_of_base =
        |sharer: &usize| bases.iter().any(|base| group.layout.contains(*base, *sharer));
    let base_tables = group.tables.iter().filter(|table| table.sharers.iter().any(is_of_base));
    let reached: BTreeSet<&str> = base_tables
        .flat_map(|table| {
            let is_primary = table.sharers.iter().any(|sharer| bases.contains(sharer));
            table.slots.iter().take(own_slots.filter(|_| is_primary).unwrap_or(usize::MAX))
        })
        .filter_map(|slot| slot.function.as_ref())
        .filter(|function| is_method_meant(function, method))
        .map(|function| function.full.as_str())
        .collect();

    let is_reached = |function: &MemberName| reached.contains(function.full.as_str());
    let mut slots = Vec::new();
    for table in &group.tables {
        for (index, slot) in table.slots.iter().enumerate() {
            if slot.function.as_ref().is_some_and(is_reached) {
                // A report gives file addresses for a program that has not started.
                slots.push(Slot {
                    address: Address(slot.address),
                    function_address: slot.function_address.map(Address),
                    ..describe::slot(program, group, table, index, None)
                });
            }
        }
    }
    slots
}
