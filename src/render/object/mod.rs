//! The tables of an object or a class.

mod doubts;
mod folding;
mod slots;

use folding::Entry;
pub use slots::{source, target};

use super::text::{ADDRESS, CLASS, FAINT, Line, PLAIN, STRONG, Text, WIDTH, WRONG};
use super::thunks;
use crate::names::components;
use crate::report::object::{Object, Offset, OffsetKind, Slot, SlotKind, Vtable};

/// A table's contents line up after its offset, for which there is room up to `+999 `.
const INDENT: usize = 5;
/// Two classes of this width fit on a line of a table's header.
const HEADER_CLASS_WIDTH: usize = 40;
/// Between the classes and the vptr in a header. It is wider than the gap between two classes.
const HEADER_GAP: &str = "   ";
/// Of the lines that a wrapped list goes on in.
const HANGING_INDENT: usize = 2;

/// `asked` is the offset to mark, with its label.
pub fn tables(text: &mut Text, object: &Object, asked: Option<(i64, String)>) {
    text.implied_scope = enclosing_scope(object).to_owned();

    // The rows are aligned across all tables, so they are laid out before any is printed.
    let entries: Vec<_> =
        object.vtables.iter().map(|table| folding::entries(text, object, table)).collect();
    let shown: Vec<_> = entries.iter().flatten().filter_map(Entry::slot).collect();
    let mut rows = slots::rows(text, &shown).into_iter();
    for (table, entries) in object.vtables.iter().zip(entries) {
        let mark = match &asked {
            Some((offset, label)) if *offset == table.offset => Some(label.as_str()),
            _ => None,
        };
        text.gap();
        header(text, object, table, mark);
        offsets(text, object, table);
        if table.slots.is_empty() {
            let remark = "no slot is filled: this vptr leads to offsets and type information";
            text.indented(INDENT, Line::new(FAINT, remark));
        }
        for entry in entries {
            match entry {
                Entry::Slot(slot) => {
                    text.indented(INDENT, rows.next().expect("each shown slot has a row"));
                    slots::details(text, slot);
                }
                Entry::Folded(summary) => text.indented(INDENT, summary),
            }
        }
    }
    bases_without_vptr(text, object);
    doubts::possible_sharers(text, object);
    // The rows say what each thunk does; the sentences only explain that.
    if !text.brief {
        thunks::explain(text, object);
    }

    text.implied_scope.clear();
    text.gap();
    footnotes(text, object);
    doubts::notes(text, object);
}

/// `net::` for `net::Pipe`. Standard names keep their `std::`, by which they are abbreviated.
fn enclosing_scope(object: &Object) -> &str {
    match object.class.as_deref() {
        Some(class) if !class.starts_with("std::") => {
            let unqualified = components(class).pop().unwrap_or_default();
            &class[..class.len() - unqualified.len()]
        }
        _ => "",
    }
}

fn all_slots(object: &Object) -> impl Iterator<Item = &Slot> {
    object.vtables.iter().flat_map(|table| &table.slots)
}

/// `+16  Writer, Stream   vptr 0x4d18, offset to top -16`, on two lines if one is too short.
fn header(text: &mut Text, object: &Object, table: &Vtable, mark: Option<&str>) {
    let offset = Line::new(STRONG, format!("{:<+width$} ", table.offset, width = INDENT - 1));
    let classes = sharing_classes(text, object, table);
    let vptr = vptr_line(table, mark);

    if offset.width() + classes.chars().count() + HEADER_GAP.len() + vptr.width() <= WIDTH {
        let gap = if classes.is_empty() { "" } else { HEADER_GAP };
        text.line(offset.then(CLASS, classes).and(gap).join(&vptr));
    } else {
        text.hanging(offset, INDENT, CLASS, &classes);
        text.indented(INDENT, vptr);
    }
}

/// `Writer, virtual Stream`
fn sharing_classes(text: &Text, object: &Object, table: &Vtable) -> String {
    let mut names = Vec::new();
    for class in &table.classes {
        let is_virtual = object.subobjects.iter().any(|part| {
            part.is_virtual && part.offset == table.offset && part.class.as_ref() == Some(class)
        });
        let name = text.name_within(class, HEADER_CLASS_WIDTH);
        names.push(if is_virtual { format!("virtual {name}") } else { name });
    }
    names.join(", ")
}

fn vptr_line(table: &Vtable, mark: Option<&str>) -> Line {
    let mut line = Line::plain("vptr ").then(ADDRESS, table.vptr);
    if table.offset != 0 {
        line = line.and(format!(", offset to top {}", table.offset_to_top));
    }
    if let Some(found) = table.found {
        line = line.then(WRONG, format!(", but the object holds {found}"));
    }
    if let Some(mark) = mark {
        line = line.then(STRONG, format!("  <- {mark}"));
    }
    line
}

/// The entries before the address point, in the order of memory. Only the vbase offsets say
/// something about the object, so the rest are for the verbose view.
fn offsets(text: &mut Text, object: &Object, table: &Vtable) {
    let mut rows = Vec::new();
    for offset in table.offsets.iter().rev() {
        if text.verbose || offset.kind == OffsetKind::Vbase {
            rows.push(vec![
                Line::new(FAINT, format!("vptr{}", offset.at)),
                Line::new(FAINT, offset_meaning(text, table, offset)),
            ]);
        }
    }
    if text.verbose {
        let typeinfo = object.typeinfo.map_or("none".to_owned(), |address| address.to_string());
        let prefix = format!("offset to top {}, typeinfo {typeinfo}", table.offset_to_top);
        rows.push(vec![Line::new(FAINT, prefix)]);
    }
    text.table(INDENT, &rows);
}

fn offset_meaning(text: &Text, table: &Vtable, offset: &Offset) -> String {
    let value = offset.value;
    match (offset.kind, &offset.class) {
        (OffsetKind::Vbase, Some(class)) => {
            format!("vbase offset {value}: {} is at {:+}", text.name(class), table.offset + value)
        }
        (OffsetKind::Vbase, None) => format!("vbase offset {value}"),
        (OffsetKind::Vcall, _) => format!("vcall offset {value}"),
        (OffsetKind::Unknown, _) => format!("offset {value} of unknown kind"),
    }
}

/// They appear in no table's header.
fn bases_without_vptr(text: &mut Text, object: &Object) {
    let mut bases = Vec::new();
    for part in &object.subobjects {
        if let (Some(false), Some(class)) = (part.has_vptr, &part.class) {
            bases.push(format!("{} at {:+}", text.name(class), part.offset));
        }
    }
    if !bases.is_empty() {
        text.gap();
        text.hanging(Line::plain("Bases with no vptr: "), HANGING_INDENT, PLAIN, &bases.join(", "));
    }
}

/// What the tables lack, and what would supply it.
fn footnotes(text: &mut Text, object: &Object) {
    if all_slots(object).any(has_no_symbol) {
        text.paragraph(
            0,
            FAINT,
            "Slots shown as file+offset have no symbol. A debug file would name them \
             (--debug-dir).",
        );
    }
    if !object.bases_known {
        text.paragraph(0, FAINT, "Not all bases are known: that takes their RTTI or debug info.");
    }
}

fn has_no_symbol(slot: &Slot) -> bool {
    slot.function.is_none()
        && slot.other_names.is_empty()
        && slot.place.is_some()
        && !matches!(slot.kind, SlotKind::Pure | SlotKind::Deleted)
}
