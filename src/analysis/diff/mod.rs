//! The virtual functions that moved, came or went between two builds.

mod tables;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::catalog::Catalog;
use super::limits::limits;
use crate::abi::symbol::is_mangled;
use crate::abi::{Program, SlotKind, VtableGroup, VtablePrefix};
use crate::image::{LinkSymbol, link_symbols};
use crate::names::is_internal;
use crate::report::SCHEMA;
use crate::report::defect::{Defect, NotChecked};
use crate::report::findings::{Finding, Findings};

/// A class of the old build, and what has become of it.
struct Pair {
    name: String,
    old: Arc<VtableGroup>,
    /// `None` if the class is gone.
    new: Option<Arc<VtableGroup>>,
}

pub fn diff(old: &Program, new: &Program) -> Findings {
    let pairs = pair_classes(old, new);
    let has_removal = pairs.iter().any(|pair| pair.new.is_none());
    let lost = if has_removal { lost_symbols(old, new) } else { HashSet::new() };

    let mut findings = Vec::new();
    for pair in &pairs {
        match &pair.new {
            Some(new) => findings.extend(tables::compare(&pair.name, &pair.old, new)),
            None => findings.push(class_removed(pair, &lost)),
        }
    }

    let spoken_for = spoken_for(&pairs);
    findings.retain(|finding| {
        !matches!(finding.defect, Defect::TableGrew { .. }) || !spoken_for.contains(&finding.class)
    });
    // A base's change repeats in every class derived from it. Bases come first, and it is told once.
    let mut told = HashSet::new();
    findings.retain(|finding| finding.function.is_none() || told.insert(finding.defect.clone()));
    findings.sort_by_key(|finding| (!finding.breaks, finding.class.clone()));

    let mut old_limits = limits(old);
    old_limits.notes.extend(limits(new).notes);
    Findings {
        schema: SCHEMA,
        findings,
        classes: pairs.len(),
        unchecked: gaps(&pairs, &spoken_for),
        limits: old_limits,
    }
}

/// Every class of the old build, bases before those that derive from them.
fn pair_classes(old: &Program, new: &Program) -> Vec<Pair> {
    let (old_classes, new_classes) = side_by_side(|| public_classes(old), || public_classes(new));
    let groups_in = |program: &Program, classes: &BTreeMap<String, VtablePrefix>| -> Vec<_> {
        old_classes.keys().map(|name| group_of(program, classes.get(name)?)).collect()
    };
    let (old_groups, new_groups) =
        side_by_side(|| groups_in(old, &old_classes), || groups_in(new, &new_classes));

    let mut pairs = Vec::new();
    for ((name, old), new) in old_classes.into_keys().zip(old_groups).zip(new_groups) {
        if let Some(old) = old {
            pairs.push(Pair { name, old, new });
        }
    }
    pairs.sort_by_key(|pair| pair.old.layout.subobjects.len());
    pairs
}

/// Not on rayon's threads, since either side may wait for an index that those are building.
fn side_by_side<T: Send>(old: impl FnOnce() -> T + Send, new: impl FnOnce() -> T) -> (T, T) {
    std::thread::scope(|scope| {
        let old = scope.spawn(old);
        let new = new();
        (old.join().expect("reading a build does not panic"), new)
    })
}

/// A class in an anonymous namespace has no callers outside its own build.
fn public_classes(program: &Program) -> BTreeMap<String, VtablePrefix> {
    let mut classes = BTreeMap::new();
    for vtable in Catalog::of(program).vtables {
        if let Some(name) = vtable.class_name()
            && !is_internal(name)
        {
            classes.insert(name.to_owned(), vtable.prefix);
        }
    }
    classes
}

fn group_of(program: &Program, prefix: &VtablePrefix) -> Option<Arc<VtableGroup>> {
    match program.layout(prefix, None) {
        Ok(layout) => Some(program.group(&layout)),
        Err(refusal) => {
            tracing::debug!(class = ?prefix.class.label(), ?refusal, "its tables cannot be compared");
            None
        }
    }
}

/// The functions that only the old build defines out of line. Callers have their own inline ones.
fn lost_symbols(old: &Program, new: &Program) -> HashSet<String> {
    let kept: HashSet<_> = defined_symbols(new).map(|symbol| symbol.name).collect();
    let out_of_line = defined_symbols(old).filter(|symbol| !symbol.is_weak);
    out_of_line.map(|symbol| symbol.name).filter(|name| !kept.contains(name)).collect()
}

fn defined_symbols(program: &Program) -> impl Iterator<Item = LinkSymbol> {
    let images = program.space.modules().iter().filter_map(|module| module.image());
    // A slot has a symbol only if its table could be read, so a damaged one has nothing to lose.
    let symbols = images.flat_map(|image| link_symbols(image, is_mangled).unwrap_or_default());
    symbols.filter(|symbol| symbol.is_defined)
}

fn class_removed(pair: &Pair, lost: &HashSet<String>) -> Finding {
    let mut symbols = pair.old.slots().filter_map(|slot| slot.symbol.as_ref());
    Finding {
        breaks: symbols.any(|symbol| lost.contains(symbol)),
        ..Finding::new(&pair.name, Defect::ClassRemoved { class: pair.name.clone() })
    }
}

/// Pure slots have no names without debug info, but a derived class's slots speak for them. These
/// are the classes, and the bases of the classes, whose slots all have names in both builds.
fn spoken_for(pairs: &[Pair]) -> HashSet<&String> {
    let is_named = |group: &VtableGroup| group.slots().all(|slot| slot.function.is_some());
    let named = pairs
        .iter()
        .filter(|pair| is_named(&pair.old) && pair.new.as_deref().is_some_and(is_named));
    let subobjects = named.flat_map(|pair| &pair.old.layout.subobjects);
    subobjects.filter_map(|part| part.class.name.as_ref()).collect()
}

fn gaps(pairs: &[Pair], spoken_for: &HashSet<&String>) -> Vec<NotChecked> {
    if pairs.is_empty() {
        return vec![NotChecked::NoOldVtables];
    }
    let has_nameless = |group: &VtableGroup| {
        group.slots().any(|slot| slot.function.is_none() && slot.kind != SlotKind::Null)
    };
    let is_blind =
        |pair: &&Pair| has_nameless(&pair.old) || pair.new.as_deref().is_some_and(has_nameless);
    match pairs.iter().filter(is_blind).filter(|pair| !spoken_for.contains(&pair.name)).count() {
        0 => Vec::new(),
        affected => vec![NotChecked::NamelessSlots { affected, compared: pairs.len() }],
    }
}
