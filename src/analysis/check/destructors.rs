//! `non_virtual_destructor`: deleting through such a base skips the derived destructor.

use std::collections::BTreeMap;

use super::inputs::{Inputs, source_of};
use crate::abi::Definition;
use crate::debuginfo::{EntryId, Method, Reach};
use crate::report::defect::{Defect, OwningMember};
use crate::report::findings::Finding;
use crate::runtime::library::is_standard_class;

/// How deep and how wide a member's own bases and members are searched for a destructor. The
/// result only adds detail to a finding, so a short search will do.
const MAX_DEPTH: usize = 8;
const MAX_PARTS: usize = 16;

/// A base whose destructor is not virtual, and the classes that suffer from that.
struct Trap<'a> {
    base: &'a Definition,
    derived: Vec<&'a Definition>,
}

pub fn check(inputs: &Inputs) -> Vec<Finding> {
    let mut traps: BTreeMap<&str, Trap> = BTreeMap::new();
    for base in inputs.own_classes().filter(|class| is_trap(inputs, class)) {
        traps.insert(&base.class.name, Trap { base, derived: Vec::new() });
    }
    for derived in inputs.classes.values() {
        for base in inputs.public_bases(derived).described {
            if let Some(trap) = traps.get_mut(base.class.name.as_str()) {
                trap.derived.push(derived);
            }
        }
    }

    // Mending a base mends all that derive from it, so only the roots are reported.
    let is_derived = |name: &str| {
        traps.values().flat_map(|trap| &trap.derived).any(|derived| derived.class.name == name)
    };
    let roots = traps
        .values()
        .filter(|trap| !trap.derived.is_empty() && !is_derived(&trap.base.class.name));
    roots.map(finding).collect()
}

/// Whether a class has virtual functions, and anybody can `delete` it with no virtual destructor.
fn is_trap(inputs: &Inputs, definition: &Definition) -> bool {
    let bases = inputs.all_bases(definition);
    // A base that is only declared may have the virtual destructor.
    if !bases.are_all_described || bases.is_damaged {
        return false;
    }
    let own = &definition.class.methods;
    let all = || bases.described.iter().flat_map(|base| &base.class.methods).chain(own);
    let is_barred = |method: &Method| !method.is_public || method.is_deleted;

    let is_polymorphic = all().any(|method| method.is_virtual);
    let has_virtual_destructor = all().any(|method| method.is_virtual && method.is_destructor());
    let forbids_delete = own.iter().any(|method| method.is_destructor() && is_barred(method))
        || all().any(|method| method.name == "operator delete" && is_barred(method));
    is_polymorphic && !has_virtual_destructor && !forbids_delete
}

fn finding(trap: &Trap) -> Finding {
    let class = &trap.base.class;
    let defect = Defect::NonVirtualDestructor {
        class: class.name.clone(),
        derived: trap.derived.iter().map(|derived| derived.class.name.clone()).collect(),
        leaked: trap.derived.iter().flat_map(|derived| owning_members(derived)).collect(),
    };
    Finding { source: source_of(trap.base, class.id), ..Finding::new(&class.name, defect) }
}

fn owning_members(holder: &Definition) -> Vec<OwningMember> {
    let mut owning = Vec::new();
    for member in holder.debug_info.members(&holder.class, Reach::Quick) {
        if member.class.is_some_and(|class| has_destructor(holder, class, 0))
            && let Some(name) = member.name
        {
            owning.push(OwningMember {
                class: holder.class.name.clone(),
                name,
                type_name: member.type_name,
            });
        }
    }
    owning
}

/// Whether destroying a class in the holder's debug info has work to do.
fn has_destructor(holder: &Definition, id: EntryId, depth: usize) -> bool {
    let debug_info = &holder.debug_info;
    let Some(class) = debug_info.class(id) else {
        // The standard classes that are only declared, such as strings and streams, own something.
        return is_standard_class(&debug_info.qualified_name(id));
    };
    if class.methods.iter().any(|method| method.is_destructor() && !method.is_defaulted) {
        return true;
    }
    if depth >= MAX_DEPTH {
        return false;
    }
    let bases = class.bases.iter().map(|base| base.id);
    let members =
        debug_info.members(&class, Reach::Quick).into_iter().filter_map(|member| member.class);
    bases.chain(members).take(MAX_PARTS).any(|part| has_destructor(holder, part, depth + 1))
}
