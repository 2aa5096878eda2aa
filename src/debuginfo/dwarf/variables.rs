//! Finding the global or static variable that lies at an address (4.1).

use std::sync::Arc;

use gimli::{Operation, UnitOffset};
use rayon::prelude::*;
use tracing::debug;

use super::die::Die;
use super::memo::Memo;
use super::search::MAX_ADDRESSES;
use super::units::{Unit, is_class};
use super::{Dwarf, MAX_DEPTH, types};
use crate::debuginfo::model::UnitId;
use crate::debuginfo::{Reach, Variable};

/// A variable with a fixed address.
struct Static {
    start: u64,
    entry: UnitOffset,
}

/// Each unit's variables, listed on first use.
#[derive(Default)]
pub(super) struct VariableIndex {
    /// Sorted by their start.
    by_unit: Memo<UnitId, Arc<[Static]>>,
}

/// Looks in the units of `nearby` code, and then in all that `reach` allows.
pub(super) fn at(dwarf: &Dwarf, address: u64, nearby: &[u64], reach: Reach) -> Option<Variable> {
    let in_unit = |unit: &Arc<Unit>| in_unit(dwarf, unit, address, reach);
    for &code in nearby.iter().take(MAX_ADDRESSES) {
        if let Some(found) = dwarf.units.at_address(code).find_map(|unit| in_unit(&unit)) {
            return Some(found);
        }
    }

    if reach == Reach::Quick && !dwarf.units.are_quick_to_load() {
        debug!("search for a variable at {address:#x} cut short: the debug info is too large");
        return None;
    }
    dwarf.units.all().par_iter().find_map_first(in_unit)
}

fn in_unit(dwarf: &Dwarf, unit: &Arc<Unit>, address: u64, reach: Reach) -> Option<Variable> {
    let statics = dwarf.variables.by_unit.get_or_make(unit.id, || statics_of(dwarf, unit));
    let started = &statics[..statics.partition_point(|known| known.start <= address)];
    let start = started.last()?.start;

    // One of no size may share its address with the next.
    let nearest = started.iter().rev().take_while(|known| known.start == start);
    let found = nearest
        .filter_map(|known| read(&Die::new(dwarf, unit.clone(), known.entry), start, reach))
        .find(|variable| address - start < variable.size)?;
    debug!(name = ?found.name, ?unit, "this variable holds {address:#x}");
    Some(found)
}

/// `None` if its size is not known.
fn read(variable: &Die, start: u64, reach: Reach) -> Option<Variable> {
    let of_type = types::of_declared(variable)?;
    let element = types::element_type(&of_type)?;
    Some(Variable {
        name: variable.origins().find_map(|origin| origin.name()),
        of_type: Some(of_type.id()),
        start,
        size: types::size_of(&of_type, reach)?,
        element_size: types::element_size(&of_type, reach),
        class: is_class(element.tag()).then(|| element.id()),
    })
}

fn statics_of(dwarf: &Dwarf, unit: &Arc<Unit>) -> Arc<[Static]> {
    let mut statics = Vec::new();
    // Type units and partial units have no source file, and define no variables.
    if unit.source_name().is_some() {
        collect(&Die::new(dwarf, unit.clone(), unit.root()), 0, &mut statics);
    }
    statics.sort_by_key(|known| known.start);
    statics.into()
}

fn collect(scope: &Die, depth: usize, statics: &mut Vec<Static>) {
    if depth >= MAX_DEPTH {
        return;
    }
    let scope_tag = scope.tag();
    // Only a function's own classes have the definitions of their methods inside them.
    let is_local = !matches!(scope_tag, gimli::DW_TAG_compile_unit | gimli::DW_TAG_namespace);

    for child in scope.unit.children(scope.offset).children {
        let die = scope.neighbour(child.offset);
        match child.tag {
            gimli::DW_TAG_variable => {
                if let Some(start) = fixed_address(&die) {
                    statics.push(Static { start, entry: child.offset });
                }
            }
            gimli::DW_TAG_namespace | gimli::DW_TAG_subprogram | gimli::DW_TAG_lexical_block => {
                collect(&die, depth + 1, statics);
            }
            tag if is_class(tag) && is_local => collect(&die, depth + 1, statics),
            _ => {}
        }
    }
}

/// `None` for a variable on a stack, in a register, in pieces, or of which each thread has a copy.
fn fixed_address(variable: &Die) -> Option<u64> {
    let expression = variable.value(gimli::DW_AT_location)?.exprloc_value()?;
    let mut operations = expression.operations(variable.unit.encoding());

    // An operation that gimli does not know is a vendor's, and gives no plain address either.
    let mut address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => variable.unit.address(index)?,
        _ => return None,
    };
    // The linker moves what it drops to address 0.
    if address == 0 {
        return None;
    }
    while let Some(operation) = operations.next().ok()? {
        // clang merges neighbouring variables on some processors, and adds each one's offset.
        let Operation::PlusConstant { value } = operation else { return None };
        address = address.checked_add(value)?;
    }
    Some(address)
}
