//! The virtual functions that moved, came or went between two builds.

use std::collections::{BTreeMap, HashSet};

use super::class::Catalog;
use super::limits::limits;
use crate::abi::symbol::is_mangled;
use crate::abi::{Program, Slot, SlotKind, VirtualTable, VtableGroup, VtablePrefix};
use crate::image::link_symbols;
use crate::names::{Special, is_internal};
use crate::report::SCHEMA;
use crate::report::findings::{Code, Finding, Findings};

/// What stays the same about a slot when it moves. A covariant function has several slots, which
/// keep their order.
type Key = (String, bool, usize);

pub(super) fn signature(slot: &Slot) -> Option<(String, bool)> {
    let function = slot.function.as_ref()?;
    Some((function.signature(), function.special == Some(Special::DeletingDestructor)))
}

fn keys(table: &VirtualTable) -> Vec<Option<Key>> {
    let signatures: Vec<_> = table.slots.iter().map(signature).collect();
    let key = |(index, own): (usize, &Option<(String, bool)>)| {
        let (text, is_deleting) = own.clone()?;
        Some((text, is_deleting, signatures[..index].iter().filter(|it| *it == own).count()))
    };
    signatures.iter().enumerate().map(key).collect()
}

/// A class in an anonymous namespace has no callers outside its own build.
fn classes(program: &Program) -> BTreeMap<String, VtablePrefix> {
    let vtables = Catalog::of(program).vtables.into_iter();
    vtables
        .filter_map(|(_, prefix)| {
            Some((prefix.class.name.clone().filter(|it| !is_internal(it))?, prefix))
        })
        .collect()
}

/// Not on rayon's threads, since either side may wait for an index that those are building.
fn both<T: Send>(old: impl FnOnce() -> T + Send, new: impl FnOnce() -> T) -> (T, T) {
    std::thread::scope(|scope| {
        let (old, new) = (scope.spawn(old), new());
        (old.join().expect("reading a build does not panic"), new)
    })
}

pub fn diff(old: &Program, new: &Program) -> Findings {
    let (before, after) = both(|| classes(old), || classes(new));
    let groups = |program: &Program, classes: &BTreeMap<String, VtablePrefix>| -> Vec<_> {
        before
            .keys()
            .map(|name| Some(program.group(&program.layout(classes.get(name)?, None).ok()?)))
            .collect()
    };
    let (olds, news) = both(|| groups(old, &before), || groups(new, &after));
    let mut pairs: Vec<_> = before
        .keys()
        .zip(olds)
        .zip(news)
        .filter_map(|((name, old), new)| Some((name, old?, new)))
        .collect();
    // A base's change repeats in every class derived from it, and is told once.
    pairs.sort_by_key(|(_, old, _)| old.layout.subobjects.len());
    let mut findings = Vec::new();
    let lost = if pairs.iter().any(|(.., new)| new.is_none()) {
        lost_symbols(old, new)
    } else {
        HashSet::new()
    };
    for (name, old, new) in &pairs {
        match new {
            Some(new) => compare(name, old, new, &mut findings),
            None => findings.push(Finding {
                breaks: old
                    .slots()
                    .any(|slot| slot.symbol.as_ref().is_some_and(|it| lost.contains(it))),
                ..Finding::new(
                    Code::ClassRemoved,
                    name,
                    format!("The new build has no vtable for {name}."),
                )
            }),
        }
    }
    // Pure slots have no names without debug info, but a derived class's slots speak for them.
    let is_named = |group: &VtableGroup| group.slots().all(|it| it.function.is_some());
    let named =
        pairs.iter().filter(|(_, old, new)| is_named(old) && new.as_deref().is_some_and(is_named));
    let spoken_for: HashSet<_> = named
        .flat_map(|(_, old, _)| &old.layout.subobjects)
        .filter_map(|it| it.class.name.as_ref())
        .collect();
    findings.retain(|it| {
        it.code != Code::SlotAdded || it.function.is_some() || !spoken_for.contains(&it.class)
    });
    let is_blind = |group: &VtableGroup| {
        group.slots().any(|it| it.function.is_none() && it.kind != SlotKind::Null)
    };
    let blind =
        pairs.iter().filter(|(_, old, new)| is_blind(old) || new.as_deref().is_some_and(is_blind));
    let unnamed = blind.filter(|(name, ..)| !spoken_for.contains(name)).count();
    let mut told = HashSet::new();
    findings.retain(|it| it.function.is_none() || told.insert(it.message.clone()));
    findings.sort_by_key(|it| (!it.breaks, it.class.clone()));
    let unchecked = (unnamed > 0).then(|| {
        format!(
            "In {unnamed} of {} classes some slots have no name, so moves among those would go \
             unseen; debug info names them.",
            pairs.len()
        )
    });
    let nothing = pairs
        .is_empty()
        .then(|| "Anything: the old build has no vtable with RTTI or a symbol.".into());
    let (mut limits, other) = (limits(old), limits(new));
    limits.notes.extend(other.notes);
    Findings {
        schema: SCHEMA,
        findings,
        classes: pairs.len(),
        unchecked: Vec::from_iter(unchecked.or(nothing)),
        limits,
    }
}

/// The functions that only the old build defines out of line. Callers have their own inline ones.
fn lost_symbols(old: &Program, new: &Program) -> HashSet<String> {
    let symbols = |program: &Program| {
        let images = program.space.modules().iter().filter_map(|it| it.image());
        images
            .flat_map(|it| link_symbols(it, is_mangled).unwrap_or_default())
            .filter(|it| it.is_defined)
            .collect::<Vec<_>>()
    };
    let kept: HashSet<_> = symbols(new).into_iter().map(|it| it.name).collect();
    symbols(old)
        .into_iter()
        .filter(|it| !it.is_weak && !kept.contains(&it.name))
        .map(|it| it.name)
        .collect()
}

fn compare(class: &str, old: &VtableGroup, new: &VtableGroup, findings: &mut Vec<Finding>) {
    let base_of = |group: &VtableGroup, table: &VirtualTable| {
        table.sharers.first().map(|it| group.layout.subobjects[*it].class.label())
    };
    for (position, table) in old.tables.iter().enumerate() {
        let base = base_of(old, table);
        let earlier_twins =
            old.tables[..position].iter().filter(|it| base_of(old, it) == base).count();
        let Some(other) =
            new.tables.iter().filter(|it| base_of(new, it) == base).nth(earlier_twins)
        else {
            let base = base.unwrap_or(format!("The base at {:+}", table.point.offset));
            findings.push(Finding::new(
                Code::BaseMoved,
                class,
                format!("{base} no longer has a vptr of its own in {class}."),
            ));
            continue;
        };
        let is_found_at_run_time = table.sharers.first().is_some_and(|it| {
            old.layout.path_to(*it).iter().any(|it| old.layout.subobjects[*it].is_virtual())
        });
        if other.point.offset != table.point.offset && !is_found_at_run_time {
            let (base, from, to) =
                (base.as_deref().unwrap_or("A base"), table.point.offset, other.point.offset);
            let message = format!(
                "{base} moved from {from:+} to {to:+} in {class}. An old caller that converts to \
                 it uses the wrong vptr."
            );
            findings.push(Finding::new(Code::BaseMoved, class, message));
        }
        let of_table = base
            .filter(|_| position > 0)
            .map(|base| format!(" of its {base} table"))
            .unwrap_or_default();
        compare_slots(class, &of_table, table, other, findings);
    }
}

fn compare_slots(
    class: &str,
    of_table: &str,
    old: &VirtualTable,
    new: &VirtualTable,
    findings: &mut Vec<Finding>,
) {
    let (before, after) = (keys(old), keys(new));
    let name = |slot: &Slot| {
        slot.function.as_ref().map_or("a function with no name".into(), |it| it.full.clone())
    };
    let reached = |index: usize| match new.slots.get(index) {
        Some(slot) if slot.kind == SlotKind::Pure && slot.function.is_none() => {
            "a pure virtual function".into()
        }
        Some(slot) => name(slot),
        None => "whatever lies past the end of the table".into(),
    };
    let mut report = |code, slot: &Slot, message| {
        let function = slot.function.as_ref().map(|it| it.full.clone());
        findings.push(Finding {
            function,
            breaks: code != Code::SlotAdded || slot.function.is_none(),
            ..Finding::new(code, class, message)
        });
    };
    let mut has_removal = false;
    for (index, (slot, key)) in
        old.slots.iter().zip(&before).enumerate().filter(|(_, (_, key))| key.is_some())
    {
        let (own, caller) = (name(slot), format!("An old caller now reaches {}.", reached(index)));
        match after.iter().position(|other| other == key) {
            Some(now) if now == index => {}
            Some(now) => report(
                Code::SlotMoved,
                slot,
                format!("{own} moved from slot {index} to slot {now}{of_table}. {caller}"),
            ),
            None if after.get(index) == Some(&None) => {}
            None => {
                has_removal = true;
                report(
                    Code::SlotRemoved,
                    slot,
                    format!("{own} is gone from slot {index}{of_table}. {caller}"),
                );
            }
        }
    }
    for (index, (slot, key)) in new.slots.iter().zip(&after).enumerate() {
        let is_new = if key.is_some() {
            !before.contains(key) && before.get(index) != Some(&None)
        } else {
            index >= before.len() && slot.kind != SlotKind::Null
        };
        match (is_new, key) {
            (true, Some(_)) => report(
                Code::SlotAdded,
                slot,
                format!("{} is new in slot {index}{of_table}.", name(slot)),
            ),
            (true, None) => {
                let (from, to) = (before.len(), after.len());
                report(
                    Code::SlotAdded,
                    slot,
                    format!(
                        "The table grew from {from} to {to} slots. Without names, a move cannot \
                         be ruled out."
                    ),
                );
                break;
            }
            _ => {}
        }
    }
    if let Some(last) = old
        .slots
        .last()
        .filter(|it| after.len() < before.len() && !has_removal && it.kind != SlotKind::Null)
    {
        let (from, to) = (before.len(), after.len());
        let message = format!(
            "The table shrank from {from} to {to} slots. An old caller of the last reaches {}.",
            reached(from - 1)
        );
        report(Code::SlotRemoved, &Slot { function: None, ..last.clone() }, message);
    }
}
