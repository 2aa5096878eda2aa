//! Finding a class's definition by its demangled name. The quick ways come first.

use std::sync::Arc;

use rayon::prelude::*;
use tracing::debug;

use super::die::Die;
use super::units::Unit;
use super::{Dwarf, classes, functions};
use crate::debuginfo::{ClassInfo, EntryId, Function, Reach};
use crate::names::spelling::canonical;
use crate::names::{is_internal, stem};

/// How many of a class's functions are looked up. An inline one may lead to a unit that only
/// declares the class, and several of those can come before the first that is not inline.
const MAX_FUNCTIONS: usize = 16;

/// At how many addresses units are searched. Each may mean inflating much of `.debug_info`.
pub(super) const MAX_ADDRESSES: usize = 8;

/// The class that declares one of these functions. Unlike a name, that cannot be another class.
pub(super) fn through_functions(
    dwarf: &Dwarf,
    name: &str,
    own_functions: &[Function],
) -> Option<Arc<ClassInfo>> {
    for function in own_functions.iter().take(MAX_FUNCTIONS) {
        let method = &function.name.full;
        let Some(scope) = functions::find(dwarf, *function).and_then(|found| found.scope()) else {
            debug!(?name, ?method, "no unit describes this method");
            continue;
        };
        if let Some(class) = classes::defined_by(&scope) {
            debug!(?name, ?method, unit = ?scope.unit, "definition accepted: it has this method");
            return Some(class);
        }
        debug!(?name, ?method, unit = ?scope.unit, "the method's unit does not define the class");
    }

    if own_functions.len() > MAX_FUNCTIONS {
        debug!(?name, "search cut short after {MAX_FUNCTIONS} of {} methods", own_functions.len());
    }
    None
}

/// Looks in the units of the class's own functions, and then in those of `nearby` code.
pub(super) fn near_code(
    dwarf: &Dwarf,
    name: &str,
    own_functions: &[Function],
    nearby: &[u64],
) -> Option<Arc<ClassInfo>> {
    let mut addresses: Vec<_> = own_functions.iter().map(|function| function.address).collect();
    // In another unit, the name of an internal class means another class.
    if !is_internal(name) {
        addresses.extend(nearby);
    }

    for &address in addresses.iter().take(MAX_ADDRESSES) {
        let units = dwarf.units.with_imports(dwarf.units.at_address(address).collect());
        if let Some(found) = definitions(dwarf, name, &units).next() {
            debug!(?name, unit = ?found.die.unit, "definition accepted: it is near {address:#x}");
            return Some(found.class);
        }
        debug!(?name, ?units, "not defined in the units at {address:#x}");
    }

    if addresses.len() > MAX_ADDRESSES {
        debug!(?name, "search cut short after {MAX_ADDRESSES} of {} addresses", addresses.len());
    }
    None
}

/// The first definition in any unit, unless the name may mean different classes in different ones.
pub(super) fn in_all_units(dwarf: &Dwarf, name: &str, reach: Reach) -> Option<Arc<ClassInfo>> {
    if reach == Reach::Quick && !dwarf.units.are_quick_to_load() {
        debug!(?name, "search cut short: the debug info is too large to read whole in a quick one");
        return None;
    }

    let mut found = definitions(dwarf, name, dwarf.units.all());
    let Some(first) = found.next() else {
        debug!(?name, "no unit defines this class");
        return None;
    };
    if is_internal(name)
        && let Some(rival) = found.find(|other| !other.is_copy_of(&first))
    {
        let units = [&first.die.unit, &rival.die.unit];
        debug!(?name, ?units, "definitions refused: different internal classes have this name");
        return None;
    }
    debug!(?name, unit = ?first.die.unit, "definition accepted: the first of this name");
    Some(first.class)
}

/// The definition of a class that this entry may only declare.
pub(super) fn completed(die: &Die, reach: Reach) -> Option<Arc<ClassInfo>> {
    classes::defined_by(die).or_else(|| in_all_units(die.dwarf, &die.qualified_name(), reach))
}

/// A declaration of a class that may be defined nowhere.
pub(super) fn declaration<'a>(dwarf: &'a Dwarf, name: &str) -> Option<Die<'a>> {
    let wanted = WantedName::new(name);
    for unit in dwarf.units.all() {
        for offset in unit.declared_classes() {
            let class = Die::new(dwarf, unit.clone(), offset);
            if class.name().is_some_and(|own| wanted.is_stem_of(&own))
                && canonical(&class.qualified_name()) == wanted.spelling
            {
                debug!(?name, ?unit, "declaration accepted");
                return Some(class);
            }
        }
    }
    debug!(?name, "no unit declares this class");
    None
}

/// The definitions of classes with a vptr, by name. One that units repeat comes once for each.
pub(super) fn polymorphic_classes(dwarf: &Dwarf) -> Vec<(String, EntryId)> {
    dwarf.units.all().par_iter().flat_map_iter(|unit| polymorphic_in_unit(dwarf, unit)).collect()
}

fn polymorphic_in_unit(dwarf: &Dwarf, unit: &Arc<Unit>) -> impl Iterator<Item = (String, EntryId)> {
    unit.classes()
        .map(move |offset| Die::new(dwarf, unit.clone(), offset))
        // Both compilers use this attribute to name the class that holds the vptr.
        .filter(|class| class.has(gimli::DW_AT_containing_type))
        .map(|class| (class.qualified_name(), class.id()))
}

struct Definition<'a> {
    die: Die<'a>,
    class: Arc<ClassInfo>,
}

impl Definition<'_> {
    /// Whether both come from the same lines of a header, and so are alike in each unit.
    fn is_copy_of(&self, other: &Self) -> bool {
        self.class.size == other.class.size && self.die.location() == other.die.location()
    }
}

/// The definitions of a name in these units. Each unit is indexed when the iterator comes to it.
fn definitions<'a>(
    dwarf: &'a Dwarf,
    name: &'a str,
    units: &'a [Arc<Unit>],
) -> impl Iterator<Item = Definition<'a>> {
    let wanted = WantedName::new(name);
    let candidates = units.iter().flat_map(move |unit| {
        let offsets = unit.classes_with_stem(wanted.stem).iter();
        offsets.map(move |offset| Die::new(dwarf, unit.clone(), *offset))
    });
    candidates.filter(move |candidate| wanted.is_name_of(candidate)).filter_map(|candidate| {
        let class = classes::defined_by(&candidate)?;
        Some(Definition { die: candidate.through_signature(), class })
    })
}

/// A demangled name, prepared for comparing with what compilers write in debug info.
struct WantedName<'a> {
    full: &'a str,
    stem: &'a str,
    spelling: String,
}

impl<'a> WantedName<'a> {
    /// libstdc++ has two classes of many names, one for each of its ABIs. The newer one has this in
    /// its namespace or in its ABI tag.
    const NEW_ABI: &'static str = "cxx11";
    const NEW_ABI_TAG: &'static str = "[abi:cxx11]";

    fn new(full: &'a str) -> Self {
        Self { full, stem: stem(full), spelling: canonical(full) }
    }

    /// `own` has no scope, so its first letters rule out nearly all without its being parsed.
    fn is_stem_of(&self, own: &str) -> bool {
        own.starts_with(self.stem) && stem(own) == self.stem
    }

    fn is_name_of(&self, class: &Die) -> bool {
        // Only a mangled name settles how a template's arguments are to be spelt.
        let children = class.children();
        let method = children.tagged(gimli::DW_TAG_subprogram).find_map(Die::demangled_name);
        let mangled_as = method.as_ref().map(|method| method.scope());
        if mangled_as.is_some_and(|scope| self.is_spelt(scope)) {
            return true;
        }

        // The name in debug info has no ABI tag, so it cannot speak for a class that has one.
        let written_as = class.qualified_name();
        let is_tagged = mangled_as.is_some_and(|scope| scope.contains(Self::NEW_ABI_TAG));
        if self.is_spelt(&written_as) && !is_tagged {
            return true;
        }
        let name = self.full;
        debug!(?name, ?written_as, ?mangled_as, unit = ?class.unit, "refused: another class");
        false
    }

    fn is_spelt(&self, other: &str) -> bool {
        canonical(other) == self.spelling
            && other.contains(Self::NEW_ABI) == self.full.contains(Self::NEW_ABI)
    }
}
