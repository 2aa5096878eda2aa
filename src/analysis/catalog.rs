//! Every class of a program that has a vtable.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;

use crate::abi::{Class, Program, VtablePrefix, catalog};
use crate::image::Module;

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
}

impl<'a> Catalog<'a> {
    pub fn of(program: &'a Program) -> Self {
        let modules: Vec<_> = program.space.search_order().collect();
        let in_module = |module: &'a Module| {
            let prefixes = catalog::vtables_in(program, module).into_iter();
            prefixes.map(move |prefix| Vtable { module, prefix })
        };
        let mut vtables: Vec<_> = modules.into_par_iter().flat_map_iter(in_module).collect();
        vtables.retain(|vtable| is_of_complete_object(program, &vtable.prefix));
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
fn is_of_complete_object(program: &Program, prefix: &VtablePrefix) -> bool {
    if let Some(symbol) = &prefix.symbol {
        return symbol.construction.is_none();
    }
    // Only a base with virtual bases has construction tables (Itanium ABI 2.6).
    !prefix.class.may_have_virtual_bases()
        || program.layout(prefix, None).is_ok_and(|layout| layout.construction.is_none())
}
