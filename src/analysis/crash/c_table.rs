//! Telling C's tables of function pointers from vtables.

use super::blame::Blame;
use crate::abi::Program;
use crate::abi::symbol::is_type_metadata;
use crate::analysis::describe;
use crate::memory::instance::owner_of_vptr;
use crate::report::crash::Stage;

/// C code calls `thing->operations->run(thing)` with the very same instructions as a virtual call.
/// What gives it away is the table: the start of a named variable, in no object that has a vptr.
pub(super) fn is_c_table(program: &Program, blame: &Blame) -> bool {
    let space = &program.space;
    // A call that failed any earlier has no table to judge by.
    let (Some(Stage::Jumping), Some(this)) = (blame.stage, blame.this) else {
        return false;
    };
    let Ok(table) = space.pointer(this) else {
        return false;
    };
    if program.prefix(table).is_ok() {
        return false;
    }

    let starts_symbol = describe::sole_name(space, table).is_some_and(|(_, offset)| offset == 0);
    let is_variable = !space.is_code(table)
        && !space.symbols_containing(table).iter().any(|symbol| is_type_metadata(symbol.name));
    starts_symbol && is_variable && owner_of_vptr(program, this).is_none()
}
