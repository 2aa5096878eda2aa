//! `vtable_mismatch`: the modules of one process were built from different versions of a class.

use std::collections::{BTreeMap, BTreeSet};

use super::inputs::is_system_module;
use crate::abi::{Program, TableEnd, VtablePrefix};
use crate::analysis::catalog::Catalog;
use crate::debuginfo::Reach;
use crate::image::Module;
use crate::report::defect::{Defect, Disagreement, InModule};
use crate::report::findings::Finding;

/// A module's vtables all come from one version of a class, so a few of them tell it.
const MAX_VTABLES: usize = 4;

/// A module that knows some class, with its vtables of that class and of derived ones.
struct User<'a> {
    module: &'a Module,
    vtables: Vec<&'a VtablePrefix>,
}

/// By the module's address.
type Users<'a> = BTreeMap<u64, User<'a>>;

pub fn check(program: &Program, catalog: &Catalog, classes: &BTreeSet<String>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (class, users) in users_by_class(program, catalog, classes) {
        if users.len() < 2 {
            continue;
        }
        let versions: Vec<_> =
            users.values().map(|user| Version::of(program, class, user)).collect();
        if let Some(disagreement) = first_disagreement(&versions) {
            findings.push(Finding::new(
                class,
                Defect::VtableMismatch { class: class.clone(), disagreement },
            ));
        }
    }
    findings
}

fn users_by_class<'a>(
    program: &'a Program,
    catalog: &'a Catalog,
    classes: &'a BTreeSet<String>,
) -> BTreeMap<&'a String, Users<'a>> {
    let mut by_class: BTreeMap<&String, Users> = BTreeMap::new();
    for vtable in &catalog.vtables {
        for class in vtable.hierarchy().filter_map(|class| classes.get(class.name.as_ref()?)) {
            user(by_class.entry(class).or_default(), vtable.module).vtables.push(&vtable.prefix);
        }
    }
    // A module that only calls a class's functions tells its version through debug info alone.
    for module in program.space.modules() {
        if !is_system_module(module) && program.debug_info_of(module).is_some() {
            for users in by_class.values_mut() {
                user(users, module);
            }
        }
    }
    by_class
}

/// The module's entry, which is added if it has none.
fn user<'a, 'b>(users: &'b mut Users<'a>, module: &'a Module) -> &'b mut User<'a> {
    users.entry(module.base()).or_insert(User { module, vtables: Vec::new() })
}

fn first_disagreement(versions: &[Version]) -> Option<Disagreement> {
    for (position, version) in versions.iter().enumerate() {
        for (other_position, other) in versions.iter().enumerate() {
            if position != other_position
                && let Some(disagreement) = version.disagreement_with(other)
            {
                return Some(disagreement);
            }
        }
    }
    None
}

/// What one module takes a class's primary table to be. Slots map to signatures.
#[derive(Default)]
struct Version {
    module: String,
    /// Known where the module has the class's own vtable.
    slot_count: Option<usize>,
    /// The slots that are known to be the class's own.
    own: BTreeMap<usize, String>,
    /// The slots of the tables that start with it, which may go on with a derived class's.
    extended: BTreeMap<usize, String>,
}

impl Version {
    fn of(program: &Program, class: &str, user: &User) -> Self {
        let mut version = Self { module: user.module.name(), ..Self::default() };
        let mut vtables = user.vtables.clone();
        // The class's own vtable tells the most, so it goes first.
        vtables.sort_by_key(|prefix| prefix.class.name.as_deref() != Some(class));
        for prefix in vtables.into_iter().take(MAX_VTABLES) {
            version.learn_from_vtable(program, class, prefix);
        }
        if !is_system_module(user.module) {
            version.learn_from_debug_info(program, class, user.module);
        }
        version
    }

    fn learn_from_vtable(&mut self, program: &Program, class: &str, prefix: &VtablePrefix) {
        let Ok(layout) = program.layout(prefix, None) else { return };
        let group = program.group(&layout);
        let Some(subobject) =
            layout.subobjects.iter().position(|part| part.class.name.as_deref() == Some(class))
        else {
            return;
        };
        if group.is_dynamic[subobject] != Some(true) {
            return;
        }
        let Some(table) = group.tables.iter().find(|table| table.sharers.contains(&subobject))
        else {
            return;
        };

        let slots = table.slots.iter().enumerate();
        let named =
            slots.filter_map(|(index, slot)| Some((index, slot.function.as_ref()?.signature())));
        self.extended.extend(named.clone());

        let is_own_vtable = subobject == 0;
        if is_own_vtable {
            self.slot_count = (table.end == TableEnd::Exact).then_some(table.slots.len());
            self.own.extend(named);
        }
    }

    fn learn_from_debug_info(&mut self, program: &Program, class: &str, module: &Module) {
        let Some(debug_info) = program.debug_info_of(module) else { return };
        let Some(class) = debug_info.class_anywhere(class, Reach::Quick) else { return };
        for method in &class.methods {
            if let Some(slot) = method.slot
                && let Some(name) = debug_info.method_name(&class, method)
            {
                self.own.insert(slot as usize, name.signature());
            }
        }
    }

    fn disagreement_with(&self, other: &Self) -> Option<Disagreement> {
        // The first slots of a derived class's table are the class's own too.
        let known_length = self.slot_count.or(other.slot_count).unwrap_or(0);
        for (slot, own) in self.own.iter().chain(self.extended.range(..known_length)) {
            if let Some(theirs) = other.own.get(slot).or(other.extended.get(slot))
                && theirs != own
            {
                let signatures = [self.has(own.clone()), other.has(theirs.clone())];
                return Some(Disagreement::Slot { slot: *slot, signatures });
            }
        }
        match (self.slot_count, other.slot_count) {
            (Some(own), Some(theirs)) if own != theirs => {
                Some(Disagreement::SlotCount([self.has(own), other.has(theirs)]))
            }
            _ => None,
        }
    }

    fn has<T>(&self, value: T) -> InModule<T> {
        InModule { module: self.module.clone(), value }
    }
}
