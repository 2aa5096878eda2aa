//! What is not known about an object's tables.

use super::HANGING_INDENT;
use crate::render::text::{Line, PLAIN, STRONG, Text};
use crate::report::object::{Object, TableEnd};

/// They appear in no table's header.
pub(super) fn possible_sharers(text: &mut Text, object: &Object) {
    let mut bases = Vec::new();
    for table in &object.vtables {
        for class in &table.possible_classes {
            bases.push(format!("{} at {:+}", text.name(class), table.offset));
        }
    }
    if !bases.is_empty() {
        text.gap();
        let label = Line::plain("Bases that are empty or share the vptr: ");
        text.hanging(label, HANGING_INDENT, PLAIN, &bases.join(", "));
    }
}

pub(super) fn notes(text: &mut Text, object: &Object) {
    let mut notes = Vec::new();
    if let Some(class) = &object.vtable_of {
        notes.push(format!(
            "This is the vtable of {}. It has no function of that class, so the compiler may have \
             merged those of other classes into it, and without RTTI nothing tells them apart.",
            text.name(class)
        ));
    }
    if let Some(doubt) = &object.may_be_base {
        let derived = doubt.of.as_ref().map_or("a derived class".into(), |name| text.name(name));
        notes.push(format!(
            "These tables may also, or only, serve this class as a base of {derived} while that is \
             built or destroyed. Nothing here tells the two apart."
        ));
    }
    if object.has_lost_names {
        notes.push(
            "Functions with the same code were folded here, and kept only one name. A slot may be \
             named for another such function, and one shown as inherited may be an override."
                .into(),
        );
    }
    if let Some(tables) = tables_ending(object, TableEnd::Unknown) {
        notes.push(format!(
            "Nothing marks the end of {tables}, so the last slots may belong to something else."
        ));
    }
    if let Some(tables) = tables_ending(object, TableEnd::NullsMayFollow) {
        notes.push(format!("The zeros after {tables} may be null slots."));
    }
    for note in notes {
        text.labelled(STRONG, "Note", &note);
    }
}

/// `the tables at +0, +16`
fn tables_ending(object: &Object, end: TableEnd) -> Option<String> {
    let tables = object.vtables.iter().filter(|table| table.end == end);
    let offsets: Vec<String> = tables.map(|table| format!("{:+}", table.offset)).collect();
    match &offsets[..] {
        [] => None,
        [only] => Some(format!("the table at {only}")),
        several => Some(format!("the tables at {}", several.join(", "))),
    }
}
