//! Telling C's tables of function pointers from vtables.
//!
//! `thing->operations->run(thing)` has the very same instructions as a virtual call.

use super::declarations::debug_info_at;
use super::static_type::AtPlace;
use crate::abi::Program;
use crate::abi::symbol::{is_mangled, is_type_metadata};
use crate::analysis::describe;
use crate::image::SymbolKind;
use crate::memory::instance::owner_of_vptr;

/// Whether the call at `at` is shown to be no virtual one. `declared` is what is at `this`.
pub fn is_c_table(program: &Program, at: u64, this: Option<u64>, declared: &AtPlace) -> bool {
    match declared {
        AtPlace::Vptr(_) => false,
        AtPlace::Member => true,
        AtPlace::Start(_) | AtPlace::Unknown => {
            is_c_code(program, at) || this.is_some_and(|this| points_at_variable(program, this))
        }
    }
}

pub fn is_c_code(program: &Program, at: u64) -> bool {
    if let Some((module, debug_info)) = debug_info_at(program, at)
        && let Some(is_c) = debug_info.is_c_code(module.to_file(at))
    {
        return is_c;
    }
    // A small C++ program may link nothing of its runtime, but its own names still tell.
    program.space.module_at(at).is_some_and(|module| {
        !program.may_have_cxx(module)
            && module.symbols_where(SymbolKind::Function, is_mangled).is_empty()
    })
}

/// Whether the table is the start of a named variable, or has been filled with functions at run
/// time, in no object that has a vptr.
fn points_at_variable(program: &Program, this: u64) -> bool {
    let space = &program.space;
    let Ok(table) = space.pointer(this) else { return false };
    if program.prefix(table).is_ok() {
        return false;
    }

    let starts_symbol = describe::sole_name(space, table).is_some_and(|(_, offset)| offset == 0);
    let is_variable = !space.is_code(table)
        && !space.symbols_containing(table).iter().any(|symbol| is_type_metadata(symbol.name));
    let is_constant = space.module_at(table).is_some_and(|module| module.is_constant(table));
    let is_filled = !is_constant && space.pointer(table).is_ok_and(|first| space.is_code(first));
    (starts_symbol || is_filled) && is_variable && owner_of_vptr(program, this).is_none()
}
