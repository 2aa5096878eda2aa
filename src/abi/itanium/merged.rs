//! Groups that may stand for more than their symbol says.
//!
//! LLVM merges constants of equal contents (its pass `ConstantMerge`). A group with internal
//! linkage then vanishes with its symbol, and its objects point at the other one.

use std::ops::Range;

use tracing::debug;

use super::code::code_at;
use super::entries::module_of_table;
use super::mangling::{class_of_metadata, is_type_metadata, is_vtable, member_name};
use super::split::may_be_from_llvm;
use crate::abi::{Class, ClassLayout, MAX_ENTRIES, Program};
use crate::image::{Module, SymbolKind, without_clone_suffix};
use crate::names::is_internal;

/// Whether a group without RTTI may be that of other classes too. Internal classes that add
/// nothing to the same base all have equal groups.
pub(super) fn may_serve_other_classes(
    program: &Program,
    class: &Class,
    group: &Range<u64>,
) -> bool {
    let space = &program.space;
    let Some((name, module)) = class.name.as_deref().zip(space.module_at(group.start)) else {
        return false;
    };
    if !is_internal(name) || !may_be_from_llvm(module) {
        return false;
    }

    let entries = group.clone().step_by(space.arch().word as usize).take(MAX_ENTRIES as usize);
    let has_own_function = entries.clone().any(|entry| {
        let code = space.pointer(entry).map(|pointer| code_at(program, pointer));
        code.is_ok_and(|code| code.callees.iter().any(|callee| callee.name.scope() == name))
    });
    if has_own_function {
        return false;
    }

    // Unless they were inlined, the constructors that use the group say whose it is. What points at
    // its end means the next constant.
    let mut users = entries.flat_map(|entry| module.users_of(entry));
    let has_unknown_user = users.any(|user| !is_own_use(module, user, name));
    debug!(class = ?name, has_unknown_user, "its vtable has no function of its own");
    has_unknown_user
}

/// Whether this is in a member function of the class, or in a VTT.
fn is_own_use(module: &Module, user: u64, class: &str) -> bool {
    module.symbols_containing(user).iter().any(|symbol| {
        let name = without_clone_suffix(symbol.name);
        is_type_metadata(name) || member_name(name).is_some_and(|member| member.scope() == class)
    })
}

/// Whether a group with a construction group's symbol may have taken in the base's own group.
pub(super) fn may_hold_own_group(program: &Program, layout: &ClassLayout) -> bool {
    let vptr = layout.prefix.vptr;
    let Some((name, module)) =
        layout.class().name.as_deref().zip(module_of_table(&program.space, vptr))
    else {
        return false;
    };
    if !is_internal(name) || !may_be_from_llvm(module) {
        return false;
    }

    // A complete object gets its vptr from code or from an initialiser, and never from a VTT.
    let is_used_directly = !module.are_users_known()
        || module.is_used_by_code(vptr)
        || module.data_using(vptr).any(|user| !module.is_constant(user));
    is_used_directly && !has_vtable_symbol(module, name)
}

fn has_vtable_symbol(module: &Module, class: &str) -> bool {
    let names_class = |symbol: &str| {
        is_vtable(symbol)
            && class_of_metadata(without_clone_suffix(symbol)).as_deref() == Some(class)
    };
    !module.symbols_where(SymbolKind::Data, names_class).is_empty()
}
