//! Classes by name, with no instance.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::catalog::{Catalog, Vtable};
use super::describe;
use super::limits::limits;
use super::lookup::{Query, not_found};
use crate::abi::{
    Class, ClassLayout, MAX_ENTRIES, MAX_SUBOBJECTS, NoVtable, Program, VtablePrefix,
};
use crate::image::Module;
use crate::memory::instance::may_be_vptr;
use crate::names::spelling::canonical;
use crate::report::Address;
use crate::report::SCHEMA;
use crate::report::class::{
    AskedVptr, ClassList, ClassReport, ConstructionVtable, Listed, UnreadableClass, VttEntry,
};
use crate::report::refusal::ClassRefusal;

/// Every class that has a vtable.
pub fn list(program: &Program) -> ClassList {
    let listed = |Vtable { module, prefix, is_surely_own }: &Vtable| Listed {
        class: prefix.class.label(),
        bases: prefix.class.direct_bases().iter().map(|base| base.class.label()).collect(),
        module: module.name(),
        vptr: describe::shown(&program.space, prefix.vptr),
        may_be_base: !is_surely_own,
    };
    let mut classes: Vec<_> = Catalog::of(program).vtables.iter().map(listed).collect();
    classes.sort_by(|left, right| left.class.cmp(&right.class));

    let main_file = program.space.search_order().next().and_then(Module::image);
    let may_lack_classes = main_file.is_some_and(|image| !image.has_all_symbols());
    ClassList { schema: SCHEMA, classes, may_lack_classes, limits: limits(program) }
}

/// The class that a name means; several where anonymous namespaces each have one of that name.
pub fn named(program: &Program, typed: &str) -> Result<Vec<ClassReport>> {
    let catalog = Catalog::of(program);
    let found = find(program, &catalog, typed)?;
    Ok(found.iter().map(|(module, layout)| report(program, &catalog, module, layout)).collect())
}

/// The layouts of the classes that [`named`] reports on. There is at least one.
pub fn layouts(program: &Program, typed: &str) -> Result<Vec<Arc<ClassLayout>>> {
    let found = find(program, &Catalog::of(program), typed)?;
    Ok(found.into_iter().map(|(_, layout)| layout).collect())
}

/// The class into whose tables a value points, if the value is a vptr.
pub fn of_vptr(program: &Program, value: u64) -> Option<ClassReport> {
    // Nearly every value is an object's address, and is not in a module's constants.
    if !may_be_vptr(program, value) {
        return None;
    }
    let prefix = program.prefix(value).ok()?;
    let layout = program.layout(&prefix, None).ok()?;
    let module = program.space.module_at(value - 1)?;
    let asked_vptr = Some(AskedVptr { value: Address(value), offset: -prefix.offset_to_top });
    Some(ClassReport { asked_vptr, ..report(program, &Catalog::of(program), module, &layout) })
}

fn find<'a>(
    program: &Program,
    catalog: &Catalog<'a>,
    typed: &str,
) -> Result<Vec<(&'a Module, Arc<ClassLayout>)>> {
    let query = Query::new(typed);
    let meant = query.choose(catalog.names()).map_err(|refusal| not_found(program, refusal))?;
    // A template's name is too little here, where each specialisation would get a whole view.
    if meant.iter().any(|name| canonical(name) != canonical(&meant[0])) {
        return Err(query.ambiguous(meant).into());
    }

    let found = distinct_classes(program, catalog, &meant)?;
    if found.is_empty() {
        let class = meant[0].clone();
        let derived = derived_from(program, catalog, |base| base.name.as_ref() == Some(&class));
        let refusal = ClassRefusal::NoOwnVtable { class, derived: derived.into_iter().next() };
        return Err(not_found(program, refusal).into());
    }
    Ok(found)
}

/// Modules can each have a copy of one class's vtable. The first is the one that the loader uses.
fn distinct_classes<'a>(
    program: &Program,
    catalog: &Catalog<'a>,
    names: &[String],
) -> Result<Vec<(&'a Module, Arc<ClassLayout>)>, UnreadableClass> {
    let mut refusal = None;
    let mut found: Vec<(&Module, Arc<ClassLayout>)> = Vec::new();
    for name in names {
        for vtable in catalog.vtables.iter().filter(|vtable| vtable.class_name() == Some(name)) {
            let is_copy =
                found.iter().any(|(_, known)| known.prefix.class.is(&vtable.prefix.class));
            if is_copy {
                continue;
            }
            match program.layout(&vtable.prefix, None) {
                Ok(layout) => found.push((vtable.module, layout)),
                Err(reason) => refusal = Some(unreadable(name.clone(), reason)),
            }
        }
    }
    match refusal {
        Some(refusal) if found.is_empty() => Err(refusal),
        _ => Ok(found),
    }
}

fn unreadable(class: String, reason: NoVtable) -> UnreadableClass {
    match reason {
        NoVtable::TooLarge => UnreadableClass::PastLimit {
            class,
            max_bases: MAX_SUBOBJECTS,
            max_entries: MAX_ENTRIES,
        },
        NoVtable::NotDumped => UnreadableClass::NotDumped { class },
        NoVtable::NotOne | NoVtable::Nameless => UnreadableClass::Damaged { class },
    }
}

/// The sorted names of the classes that have such a base, directly or not.
fn derived_from(
    program: &Program,
    catalog: &Catalog,
    is_base: impl Fn(&Class) -> bool,
) -> Vec<String> {
    let classes = catalog.vtables.iter().map(|vtable| with_bases(program, &vtable.prefix));
    let derived = classes.filter(|class| class.all_bases().iter().any(|base| is_base(&base.class)));
    let names: BTreeSet<_> = derived.map(|class| class.label()).collect();
    names.into_iter().collect()
}

/// Without RTTI only the layout, which asks debug info, knows a class's bases.
fn with_bases(program: &Program, prefix: &VtablePrefix) -> Arc<Class> {
    if prefix.class.bases.is_none()
        && let Ok(layout) = program.layout(prefix, None)
    {
        return layout.class().clone();
    }
    prefix.class.clone()
}

fn report(
    program: &Program,
    catalog: &Catalog,
    module: &Module,
    layout: &Arc<ClassLayout>,
) -> ClassReport {
    let group = program.group(layout);
    let vtt = program.vtt(layout);
    ClassReport {
        schema: SCHEMA,
        object: describe::object(program, &group, None),
        module: module.name(),
        is_abstract: group.is_abstract,
        derived: derived_from(program, catalog, |base| base.is(layout.class())),
        construction_vtables: construction_vtables(program, layout, &vtt),
        vtt: vtt.iter().map(|prefix| vtt_entry(program, layout, prefix)).collect(),
        asked_vptr: None,
        limits: limits(program),
    }
}

/// The layout of the base that is being built, if this entry of `complete`'s VTT is a construction
/// vtable. One that may be the base's own too is certainly one here.
fn under_construction(
    program: &Program,
    complete: &ClassLayout,
    prefix: &VtablePrefix,
) -> Option<Arc<ClassLayout>> {
    let layout = program.layout(prefix, None).ok()?;
    let is_own = layout.prefix.vptr == complete.prefix.vptr;
    let serves_base = layout.construction.is_some() || layout.may_be_construction.is_some();
    (serves_base && !is_own).then_some(layout)
}

fn vtt_entry(program: &Program, complete: &ClassLayout, prefix: &VtablePrefix) -> VttEntry {
    VttEntry {
        vptr: describe::shown(&program.space, prefix.vptr),
        class: prefix.class.label(),
        offset: -prefix.offset_to_top,
        is_construction: under_construction(program, complete, prefix).is_some(),
    }
}

/// A VTT lists each table of a construction group, and the group is reported once.
fn construction_vtables(
    program: &Program,
    complete: &ClassLayout,
    vtt: &[VtablePrefix],
) -> Vec<ConstructionVtable> {
    let mut seen = BTreeSet::new();
    let mut vtables = Vec::new();
    for base in vtt.iter().filter_map(|prefix| under_construction(program, complete, prefix)) {
        if seen.insert(base.prefix.vptr) {
            let construction = base.construction.as_ref().or(base.may_be_construction.as_ref());
            vtables.push(ConstructionVtable {
                offset: construction.and_then(|construction| construction.offset),
                object: describe::object(program, &program.group(&base), None),
            });
        }
    }
    vtables
}
