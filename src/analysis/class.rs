//! Classes by name, with no instance.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::describe;
use super::limits::limits;
use super::lookup::Query;
use crate::abi::{ClassLayout, Program, VtablePrefix, catalog};
use crate::image::Module;
use crate::names::spelling::canonical;
use crate::report::SCHEMA;
use crate::report::class::{Class, ClassList, ConstructionVtable, Listed, VttEntry};

/// The vtables of a program's complete objects.
pub struct Catalog<'a> {
    program: &'a Program,
    /// In the order in which the loader searches their modules.
    pub vtables: Vec<(&'a Module, VtablePrefix)>,
}

impl<'a> Catalog<'a> {
    pub fn of(program: &'a Program) -> Self {
        let modules: Vec<_> = program.space.search_order().collect();
        let in_module = |module: &&'a Module| {
            let module = *module;
            catalog::vtables_in(program, module).into_iter().map(move |prefix| (module, prefix))
        };
        let mut vtables: Vec<_> = modules.par_iter().flat_map_iter(in_module).collect();
        vtables.retain(|(_, prefix)| match &prefix.symbol {
            Some(symbol) => symbol.construction.is_none(),
            None => {
                !prefix.class.may_have_virtual_bases()
                    || program.layout(prefix, None).is_ok_and(|it| it.construction.is_none())
            }
        });
        Self { program, vtables }
    }

    /// Those of the classes and of their bases.
    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        let classes = self.vtables.iter().flat_map(|(_, prefix)| {
            prefix.class.all_bases().into_iter().map(|it| &it.class).chain([&prefix.class])
        });
        let names: BTreeSet<_> = classes.filter_map(|class| class.name.as_deref()).collect();
        names.into_iter().map(str::to_owned).collect::<Vec<_>>().into_iter()
    }

    pub fn list(&self) -> ClassList {
        let listed = |(module, prefix): &(&Module, VtablePrefix)| Listed {
            class: prefix.class.label(),
            bases: prefix.class.direct_bases().iter().map(|base| base.class.label()).collect(),
            module: module.name(),
            vptr: describe::shown(&self.program.space, prefix.vptr),
        };
        let mut classes: Vec<_> = self.vtables.iter().map(listed).collect();
        classes.sort_by(|a, b| a.class.cmp(&b.class));
        ClassList { schema: SCHEMA, classes, limits: limits(self.program) }
    }

    /// Several where anonymous namespaces each have a class of this name.
    pub fn classes(&self, name: &str) -> Result<Vec<Class>> {
        let query = Query::new(name);
        let meant = query.choose(self.names())?;
        ensure!(
            meant.iter().all(|it| canonical(it) == canonical(&meant[0])),
            query.ambiguous(&meant)
        );
        let named = |name| {
            self.vtables.iter().filter(move |(_, prefix)| prefix.class.name.as_ref() == Some(name))
        };
        let mut layouts: Vec<(&Module, Arc<ClassLayout>)> = Vec::new();
        for (module, prefix) in meant.iter().flat_map(named) {
            let is_copy = layouts.iter().any(|(_, known)| known.prefix.class.is(&prefix.class));
            layouts.extend(
                self.program.layout(prefix, None).ok().filter(|_| !is_copy).map(|it| (*module, it)),
            );
        }
        if layouts.is_empty() {
            let derived = self.derived(|class| class.name.as_ref() == Some(&meant[0]));
            let hint = derived
                .first()
                .map(|it| format!("; try a class derived from it, such as {it}"))
                .unwrap_or_default();
            bail!(
                "{} has no vtable of its own here: it is only ever a base, or another file has \
                 it{hint}",
                meant[0]
            );
        }
        Ok(layouts.iter().map(|(module, layout)| self.class(module, layout)).collect())
    }

    fn derived(&self, is_base: impl Fn(&crate::abi::Class) -> bool) -> Vec<String> {
        // Without RTTI the bases take debug info to find.
        let class_of = |prefix: &VtablePrefix| match prefix.class.bases {
            Some(_) => prefix.class.clone(),
            None => self
                .program
                .layout(prefix, None)
                .map_or(prefix.class.clone(), |it| it.class().clone()),
        };
        let derived = self
            .vtables
            .iter()
            .map(|(_, prefix)| class_of(prefix))
            .filter(|it| it.all_bases().iter().any(|it| is_base(&it.class)));
        Vec::from_iter(derived.map(|class| class.label()).collect::<BTreeSet<_>>())
    }

    fn class(&self, module: &Module, layout: &Arc<ClassLayout>) -> Class {
        let (program, group) = (self.program, self.program.group(layout));
        let entries = program.vtt(layout);
        let built = |prefix: &VtablePrefix| {
            program.layout(prefix, None).ok().filter(|it| it.construction.is_some())
        };
        let entry = |prefix: &VtablePrefix| VttEntry {
            vptr: describe::shown(&self.program.space, prefix.vptr),
            class: prefix.class.label(),
            offset: -prefix.offset_to_top,
            is_construction: built(prefix).is_some(),
        };
        let mut seen = BTreeSet::new();
        let bases = entries.iter().filter_map(built).filter(|it| seen.insert(it.prefix.vptr));
        let construction = |base: Arc<ClassLayout>| ConstructionVtable {
            offset: base.construction.as_ref().and_then(|it| it.offset),
            object: describe::object(program, &program.group(&base), None),
        };
        Class {
            schema: SCHEMA,
            object: describe::object(program, &group, None),
            module: module.name(),
            is_abstract: group.is_abstract,
            derived: self.derived(|class| class.is(layout.class())),
            construction_vtables: bases.map(construction).collect(),
            vtt: entries.iter().map(entry).collect(),
            limits: limits(program),
        }
    }
}
