//! `non_virtual_destructor`: deleting through such a base skips the derived destructor.

use std::collections::BTreeMap;

use super::inputs::{Inputs, source_of};
use super::some_of;
use crate::abi::Definition;
use crate::debuginfo::Reach;
use crate::report::findings::{Code, Finding};

const MAX_DEPTH: usize = 8;

pub fn check(inputs: &Inputs) -> Vec<Finding> {
    let traps: BTreeMap<_, _> = inputs
        .own_classes()
        .filter(|it| is_trap(inputs, it))
        .map(|it| (&it.class.name, it))
        .collect();
    let mut derived: BTreeMap<&String, Vec<&Definition>> = BTreeMap::new();
    for class in inputs.classes.values() {
        for base in inputs.bases(class, |base| base.is_public).0 {
            traps
                .get_key_value(&base.class.name)
                .into_iter()
                .for_each(|(name, _)| derived.entry(name).or_default().push(class));
        }
    }
    // Mending a base mends all that derive from it.
    let is_root = |name: &String| !derived.values().flatten().any(|it| it.class.name == *name);
    let finding = |(name, classes): (&&String, &Vec<&Definition>)| {
        let names: Vec<_> = classes.iter().map(|it| it.class.name.clone()).collect();
        let leaked: Vec<_> = classes.iter().flat_map(|it| owning_members(it)).collect();
        let leak = if leaked.is_empty() {
            String::new()
        } else {
            format!(", and leaks {}", some_of(&leaked))
        };
        let message = format!(
            "{name} has virtual functions, but a public destructor that is not virtual. `delete` \
             through a pointer to it skips the destructor of {}{leak}. Make it virtual or \
             protected.",
            some_of(&names)
        );
        Finding {
            source: source_of(traps[name], traps[name].class.id),
            ..Finding::new(Code::NonVirtualDestructor, name, message)
        }
    };
    derived.iter().filter(|(name, _)| is_root(name)).map(finding).collect()
}

fn is_trap(inputs: &Inputs, class: &Definition) -> bool {
    let (bases, are_known) = inputs.bases(class, |_| true);
    let methods = || bases.iter().chain([class]).flat_map(|it| &it.class.methods);
    let forbids_delete =
        methods().any(|it| it.name == "operator delete" && (!it.is_public || it.is_deleted));
    are_known
        && methods().any(|it| it.is_virtual)
        && !methods().any(|it| it.is_virtual && it.is_destructor())
        && class
            .class
            .methods
            .iter()
            .all(|it| !it.is_destructor() || (it.is_public && !it.is_deleted))
        && !forbids_delete
}

/// The members whose destructor has work to do.
fn owning_members(class: &Definition) -> Vec<String> {
    let members = class.debug_info.members(&class.class, Reach::Quick).into_iter();
    let owning = members.filter(|it| it.class.is_some_and(|id| has_destructor(class, id, 0)));
    owning
        .filter_map(|it| Some(format!("{}::{} ({})", class.class.name, it.name?, it.type_name)))
        .collect()
}

fn has_destructor(holder: &Definition, id: crate::debuginfo::EntryId, depth: usize) -> bool {
    let Some(class) = holder.debug_info.class(id) else {
        return holder.debug_info.qualified_name(id).starts_with("std::");
    };
    let inner = || {
        let members =
            holder.debug_info.members(&class, Reach::Quick).into_iter().filter_map(|it| it.class);
        class
            .bases
            .iter()
            .map(|it| it.id)
            .chain(members)
            .take(16)
            .any(|it| has_destructor(holder, it, depth + 1))
    };
    class.methods.iter().any(|it| it.is_destructor() && !it.is_defaulted)
        || (depth < MAX_DEPTH && inner())
}
