//! Finding a function's entry, its language and its result (3.3).

use std::sync::Arc;

use super::die::Die;
use super::units::Unit;
use super::{Dwarf, scopes, types};
use crate::debuginfo::Function;
use crate::names::{MemberName, stem};

/// The entry that defines a member function. Folded functions share an address, not an entry.
pub(super) fn find<'a>(dwarf: &'a Dwarf, function: Function) -> Option<Die<'a>> {
    dwarf.units.at_address(function.address).find_map(|unit| find_in_unit(dwarf, &unit, function))
}

fn find_in_unit<'a>(dwarf: &'a Dwarf, unit: &Arc<Unit>, function: Function) -> Option<Die<'a>> {
    let die_at = |offset| Die::new(dwarf, unit.clone(), offset);

    let mut at_address = unit.functions_at(function.address).map(die_at);
    if let Some(found) = at_address.find(|candidate| is_named(candidate, function.name)) {
        return Some(found);
    }

    // A function that was folded into another has lost its address. Without that, only a mangled
    // name tells it from its overloads.
    let mut anywhere = unit.defined_functions().map(die_at);
    anywhere.find(|candidate| is_named(candidate, function.name) && symbol(candidate).is_some())
}

fn symbol(function: &Die) -> Option<String> {
    function.origins().find_map(|origin| origin.linkage_name())
}

fn is_named(function: &Die, wanted: &MemberName) -> bool {
    let Some(name) = function.origins().find_map(|origin| origin.name()) else { return false };

    // This spares demangling most names. A conversion operator may spell its type in another way.
    let has_same_stem = stem(&name) == stem(wanted.name());
    if !has_same_stem && !name.starts_with("operator") {
        return false;
    }

    if let Some(symbol) = symbol(function) {
        return (function.dwarf.demangler)(&symbol).is_some_and(|own| own.full == wanted.full);
    }
    // g++ records no mangled name for a function with internal linkage.
    let class_name = function.scope().and_then(|class| class.name());
    has_same_stem && class_name.is_some_and(|class| stem(&class) == stem(wanted.scope()))
}

/// `None` for `void`, and where functions were folded, since theirs may differ.
pub(super) fn result_type(dwarf: &Dwarf, address: u64) -> Option<Die<'_>> {
    let scopes = scopes::at(dwarf, address).filter(|scopes| !scopes.is_folded)?;
    let function = &scopes.functions.last()?.entry;
    let starts_here = scopes.unit.functions_at(address).any(|start| start == function.offset);
    if !starts_here {
        return None;
    }
    types::of_declared(function)
}

/// A link-time optimiser mixes languages in one unit, but each function refers to the unit of its
/// source. A partial unit, into which dwz may have moved that entry, need not tell a language.
pub(super) fn is_c_code(dwarf: &Dwarf, address: u64) -> Option<bool> {
    let scopes = scopes::at(dwarf, address)?;
    let origins =
        scopes.functions.first().into_iter().flat_map(|function| function.entry.origins());
    let of_source = origins.filter_map(|origin| origin.unit.language()).last();
    let language = of_source.or_else(|| scopes.unit.language())?;
    Some(matches!(
        language,
        gimli::DW_LANG_C
            | gimli::DW_LANG_C89
            | gimli::DW_LANG_C99
            | gimli::DW_LANG_C11
            | gimli::DW_LANG_C17
    ))
}
