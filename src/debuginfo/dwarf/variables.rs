//! Finding the global or static variable that lies at an address (4.1).

use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebugAddr, DebugAddrIndex, Operation, RunTimeEndian, UnitOffset};
use rayon::prelude::*;
use tracing::debug;

use super::die::Die;
use super::memo::Memo;
use super::search::MAX_ADDRESSES;
use super::sections::{Reader, reader};
use super::units::{Unit, is_class};
use super::{Dwarf, MAX_DEPTH, types};
use crate::debuginfo::model::UnitId;
use crate::debuginfo::{Reach, Variable};
use crate::image::DebugFile;

/// A variable with a fixed address.
struct Static {
    start: u64,
    entry: UnitOffset,
}

/// Each unit's variables, listed on first use.
pub(super) struct VariableIndex {
    file: DebugFile,
    /// `.debug_addr`, through which clang gives addresses (7.27).
    addresses: OnceLock<Option<DebugAddr<Reader>>>,
    /// Sorted by their start.
    by_unit: Memo<UnitId, Arc<[Static]>>,
}

impl VariableIndex {
    pub fn new(file: DebugFile) -> Self {
        Self { file, addresses: OnceLock::new(), by_unit: Memo::default() }
    }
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
    let of_type = variable.origins().find_map(|origin| types::type_of(&origin))?;
    let element = types::element_type(&of_type)?;
    Some(Variable {
        name: variable.origins().find_map(|origin| origin.name()),
        start,
        size: types::size_of(&of_type, reach)?,
        element_size: types::element_size(&of_type, reach),
        class: is_class(element.tag()).then(|| element.id()),
    })
}

fn statics_of(dwarf: &Dwarf, unit: &Arc<Unit>) -> Arc<[Static]> {
    let mut statics = Vec::new();
    if let Some(root) = root_of(dwarf, unit) {
        collect(&root, &root, 0, &mut statics);
    }
    statics.sort_by_key(|known| known.start);
    statics.into()
}

/// The entry that owns all others in a full compilation unit of the main file. It follows the
/// header (7.5.1.1). Type units and partial units have no source file, and define no variables.
fn root_of<'a>(dwarf: &'a Dwarf, unit: &Arc<Unit>) -> Option<Die<'a>> {
    const VERSION_AND_ADDRESS_SIZE: u8 = 3;
    const FIRST_WITH_UNIT_TYPE: u16 = 5;

    if unit.source_name().is_none() || !unit.damage().is_of_same_file(dwarf.units.damage()) {
        return None;
    }
    let gimli::Encoding { format, version, .. } = unit.encoding();
    let mut size = format.initial_length_size() + format.word_size() + VERSION_AND_ADDRESS_SIZE;
    if version >= FIRST_WITH_UNIT_TYPE {
        size += 1;
    }
    Some(Die::new(dwarf, unit.clone(), UnitOffset(size.into())))
}

fn collect(root: &Die, scope: &Die, depth: usize, statics: &mut Vec<Static>) {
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
                if let Some(start) = fixed_address(root, &die) {
                    statics.push(Static { start, entry: child.offset });
                }
            }
            gimli::DW_TAG_namespace | gimli::DW_TAG_subprogram | gimli::DW_TAG_lexical_block => {
                collect(root, &die, depth + 1, statics);
            }
            tag if is_class(tag) && is_local => collect(root, &die, depth + 1, statics),
            _ => {}
        }
    }
}

/// `None` for a variable on a stack, in a register, in pieces, or of which each thread has a copy.
fn fixed_address(root: &Die, variable: &Die) -> Option<u64> {
    let expression = variable.value(gimli::DW_AT_location)?.exprloc_value()?;
    let mut operations = expression.operations(variable.unit.encoding());

    // An operation that gimli does not know is a vendor's, and gives no plain address either.
    let mut address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => indexed_address(root, index)?,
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

fn indexed_address(root: &Die, index: DebugAddrIndex) -> Option<u64> {
    let AttributeValue::DebugAddrBase(base) = root.value(gimli::DW_AT_addr_base)? else {
        return None;
    };
    let dwarf = root.dwarf;
    let damage = dwarf.units.damage();
    let table = dwarf.variables.addresses.get_or_init(|| {
        let section = dwarf.variables.file.section(gimli::SectionId::DebugAddr.name());
        let bytes = damage.checked(section.and_then(|contents| contents.whole()))?;
        let endian = if dwarf.is_big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Some(reader(bytes, endian).into())
    });
    damage.checked(table.as_ref()?.get_address(root.unit.encoding().address_size, base, index))
}
