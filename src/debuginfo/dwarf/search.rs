//! Finding a class's definition.

use std::sync::Arc;

use gimli::SectionId;
use rayon::prelude::*;

use super::Reach;
use super::units::Unit;
use super::{ClassInfo, Die, Dwarf, Function};
use crate::names::spelling::canonical;
use crate::names::{is_internal, stem};

/// Debug info of up to this size is searched whole in a fraction of a second.
const SMALL: usize = 48 << 20;

impl Dwarf {
    /// The class whose demangled name this is. `functions` are some of its own member functions,
    /// which lead to its unit at once and tell classes of the same name apart. `nearby` are
    /// addresses of other code whose units are worth a look.
    pub(super) fn find_class(
        &self,
        name: &str,
        functions: &[Function],
        nearby: &[u64],
        reach: Reach,
    ) -> Option<Arc<ClassInfo>> {
        let through_function =
            |function: &Function| self.class(&self.scope(&self.function(*function)?)?);
        let nearby = nearby.iter().filter(|_| !is_internal(name));
        let addresses = functions.iter().map(|function| &function.address).chain(nearby);
        let in_units_at = |address: &u64| {
            self.definitions(name, &self.with_imports(self.units_at(*address))).next()
        };
        (functions.iter().take(4).find_map(through_function))
            .or_else(|| addresses.take(8).find_map(in_units_at))
            .or_else(|| self.class_anywhere(name, reach))
    }

    /// The definition of a class that this entry may only declare.
    pub(super) fn completed(&self, die: &Die, reach: Reach) -> Option<Arc<ClassInfo>> {
        self.class(die).or_else(|| self.class_anywhere(&self.qualified_name(die), reach))
    }

    pub(super) fn class_anywhere(&self, name: &str, reach: Reach) -> Option<Arc<ClassInfo>> {
        // With split units only the line tables tell how large the program is.
        let size = |id| self.units.main.size(id);
        let is_small = size(SectionId::DebugInfo).max(6 * size(SectionId::DebugLine)) <= SMALL;
        if reach == Reach::Quick && !is_small {
            return None;
        }
        let mut found = self.definitions(name, self.all_units());
        let first = found.next()?;
        let is_twin = |other: Arc<ClassInfo>| {
            (other.size, self.location(&self.die(other.id)))
                == (first.size, self.location(&self.die(first.id)))
        };
        (!is_internal(name) || found.all(is_twin)).then_some(first)
    }

    fn definitions(&self, name: &str, units: &[Arc<Unit>]) -> impl Iterator<Item = Arc<ClassInfo>> {
        let (stem, spelling) = (stem(name), canonical(name));
        let is_it = move |die: &Die| {
            // Only a mangled name settles how a template's arguments are to be spelt.
            let mangled_scope = || {
                let methods = die.children(gimli::DW_TAG_subprogram).into_iter();
                let mut symbols = methods.filter_map(|method| method.linkage_name());
                symbols.find_map(|symbol| (self.demangler)(&symbol))
            };
            // libstdc++ has two classes of many names, one for each of its ABIs.
            let is_alike = |other: &str| {
                canonical(other) == spelling && other.contains("cxx11") == name.contains("cxx11")
            };
            let (own, mangled) = (self.qualified_name(die), mangled_scope());
            let is_tagged = mangled.as_ref().is_some_and(|it| it.scope().contains("[abi:cxx11]"));
            mangled.is_some_and(|it| is_alike(it.scope())) || (is_alike(&own) && !is_tagged)
        };
        let named = units.iter().flat_map(move |unit| unit.classes_named(stem));
        named.filter(is_it).filter_map(|die| self.class(&die))
    }

    /// The definitions of classes with a vptr, by name. One that units repeat comes once for each.
    pub(super) fn polymorphic_classes(&self) -> Vec<(String, Die)> {
        let is_polymorphic = |die: &Die| die.has(gimli::DW_AT_containing_type);
        let in_unit = |unit| {
            Unit::classes(unit).filter(is_polymorphic).map(|die| (self.qualified_name(&die), die))
        };
        self.all_units().par_iter().flat_map_iter(in_unit).collect()
    }

    /// The source files that were compiled.
    pub(super) fn sources(&self) -> impl Iterator<Item = String> {
        self.all_units().iter().filter_map(|unit| {
            Some(String::from_utf8_lossy(unit.inner.name.as_ref()?).into_owned())
        })
    }

    /// A declaration of a class that may be defined nowhere.
    pub(super) fn declaration(&self, name: &str) -> Option<Die> {
        let (stem_wanted, spelling) = (stem(name), canonical(name));
        self.all_units().iter().flat_map(Unit::declared_classes).find(|die| {
            die.name().is_some_and(|own| stem(&own) == stem_wanted)
                && canonical(&self.qualified_name(die)) == spelling
        })
    }
}
