//! Which slots `--brief` folds into one line, and the words for them.

use std::ops::Range;

use crate::names::MemberName;
use crate::names::spelling::may_be_same;
use crate::render::text::{FAINT, Line, Text};
use crate::report::Address;
use crate::report::object::{Object, Origin, Slot, SlotKind, Vtable};

/// A slot on its own takes one line either way, and its row says more.
const SHORTEST_FOLD: usize = 2;
/// This many bases of this width fit on the line.
const MAX_NAMED_BASES: usize = 3;
const BASE_WIDTH: usize = 20;

/// A line of a table.
pub(super) enum Entry<'a> {
    Slot(&'a Slot),
    Folded(Line),
}

impl<'a> Entry<'a> {
    pub fn slot(&self) -> Option<&'a Slot> {
        match self {
            Self::Slot(slot) => Some(slot),
            Self::Folded(_) => None,
        }
    }
}

pub(super) fn entries<'a>(text: &Text, object: &Object, table: &'a Vtable) -> Vec<Entry<'a>> {
    // With lost names an override can seem inherited, and a table not in force is itself suspect.
    if !text.brief || object.has_lost_names || table.found.is_some() {
        return table.slots.iter().map(Entry::Slot).collect();
    }

    let mut entries = Vec::new();
    let mut rest = &table.slots[..];
    while let Some(first) = rest.first() {
        let bases: Vec<_> = rest.iter().map_while(|slot| inherited_from(object, slot)).collect();
        if bases.len() < SHORTEST_FOLD {
            entries.push(Entry::Slot(first));
            rest = &rest[1..];
        } else {
            let indexes = first.index..first.index + bases.len();
            entries.push(Entry::Folded(summary(text, indexes, &bases)));
            rest = &rest[bases.len()..];
        }
    }
    entries
}

/// The base whose function a slot calls, if there is nothing else to say about the slot.
fn inherited_from(object: &Object, slot: &Slot) -> Option<String> {
    let is_callable = matches!(slot.kind, SlotKind::Function | SlotKind::Thunk);
    if !is_callable || slot.origin != Some(Origin::Inherited) {
        return None;
    }
    let owner = class_of(slot.function.as_ref()?)?;

    // The function of a class that is no base may have been patched in. A file on its own cannot
    // list the bases that another file defines, but nothing has patched what it imports.
    let mut bases = object.subobjects.iter().skip(1).filter_map(|part| part.class.as_ref());
    let is_imported = slot.address == Address(0);
    (is_imported || bases.any(|base| may_be_same(base, &owner))).then_some(owner)
}

fn class_of(function: &str) -> Option<String> {
    Some(MemberName::parse(function.to_owned())?.scope().to_owned())
}

/// `[5-31] 27 inherited from QWidget, QObject`
fn summary(text: &Text, indexes: Range<usize>, bases: &[String]) -> Line {
    let mut distinct = Vec::new();
    for base in bases {
        if !distinct.contains(&base) {
            distinct.push(base);
        }
    }
    let named = distinct.iter().take(MAX_NAMED_BASES);
    let names: Vec<_> = named.map(|base| text.name_within(base, BASE_WIDTH)).collect();
    let mut words = format!("{} inherited from {}", indexes.len(), names.join(", "));
    if distinct.len() > names.len() {
        words += &format!(" and {} more", distinct.len() - names.len());
    }
    Line::new(FAINT, format!("[{}-{}] {words}", indexes.start, indexes.end - 1))
}
