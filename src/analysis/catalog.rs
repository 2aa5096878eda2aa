//! Every class of a program that has a vtable.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;

use crate::abi::{Class, NoVtable, Program, VtablePrefix, catalog};
use crate::image::Module;
use crate::names::is_internal;

/// The vtables of a program's complete objects.
pub struct Catalog<'a> {
    /// In the order in which the loader searches their modules.
    pub vtables: Vec<Vtable<'a>>,
}

/// One module's vtable group of one class.
pub struct Vtable<'a> {
    pub module: &'a Module,
    /// Of the primary table.
    pub prefix: VtablePrefix,
    /// False if it may as well be a construction group.
    pub is_surely_own: bool,
}

impl<'a> Catalog<'a> {
    pub fn of(program: &'a Program) -> Self {
        let modules: Vec<_> = program.space.search_order().collect();
        let in_module = |module: &'a Module| {
            let prefixes = catalog::vtables_in(program, module).into_iter();
            prefixes.map(move |prefix| (module, prefix))
        };
        let groups: Vec<_> = modules.into_par_iter().flat_map_iter(in_module).collect();

        let mut vtables = Vec::new();
        let mut in_doubt = BTreeSet::new();
        for (module, prefix) in groups {
            let is_surely_own = match ownership(program, &prefix) {
                Ownership::Own => true,
                // Groups in doubt are equal, so one of them stands for all.
                Ownership::InDoubt if in_doubt.insert(Arc::as_ptr(&prefix.class)) => false,
                Ownership::InDoubt | Ownership::NotOwn => continue,
            };
            vtables.push(Vtable { module, prefix, is_surely_own });
        }
        Self { vtables }
    }

    /// Those of the classes and of their bases, sorted.
    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        let classes = self.vtables.iter().flat_map(Vtable::hierarchy);
        let distinct: BTreeSet<_> = classes.filter_map(|class| class.name.as_deref()).collect();
        let owned: Vec<_> = distinct.into_iter().map(str::to_owned).collect();
        owned.into_iter()
    }
}

impl Vtable<'_> {
    pub fn class_name(&self) -> Option<&str> {
        self.prefix.class.name.as_deref()
    }

    /// The bases that RTTI gives, and then the class itself.
    pub fn hierarchy(&self) -> impl Iterator<Item = &Arc<Class>> {
        let bases = self.prefix.class.all_bases().into_iter().map(|base| &base.class);
        bases.chain([&self.prefix.class])
    }
}

/// Whether a group is a class's own, and no construction group.
enum Ownership {
    Own,
    InDoubt,
    NotOwn,
}

fn ownership(program: &Program, prefix: &VtablePrefix) -> Ownership {
    match &prefix.symbol {
        Some(symbol) if symbol.construction.is_none() => return Ownership::Own,
        // Only an internal class's own group can have been merged into a construction group.
        Some(_) if !prefix.class.name.as_deref().is_some_and(is_internal) => {
            return Ownership::NotOwn;
        }
        // Only a base with virtual bases has construction tables (Itanium ABI 2.6).
        None if !prefix.class.may_have_virtual_bases() => return Ownership::Own,
        Some(_) | None => {}
    }
    match program.layout(prefix, None) {
        Ok(layout) if layout.construction.is_some() => Ownership::NotOwn,
        Ok(layout) if layout.may_be_construction.is_some() => Ownership::InDoubt,
        Ok(_) => Ownership::Own,
        Err(NoVtable::TooLarge) if prefix.symbol.is_none() => Ownership::Own,
        Err(_) => Ownership::NotOwn,
    }
}
