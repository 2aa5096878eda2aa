//! The tables of an object or a class.

use super::text::{
    ADDRESS, CLASS, FAINT, FUNCTION, Line, PLAIN, SOURCE, STRONG, THUNK, Text, WIDTH, WRONG,
    aligned, count,
};
use super::thunks;
use crate::names::{MemberName, components};
use crate::report::SourceLine;
use crate::report::object::{Destructor, Object, OffsetKind, Origin, Slot, SlotKind, Vtable};

const INDENT: usize = 5;

/// `asked` is the offset to mark, with its label.
pub fn tables(text: &mut Text, object: &Object, asked: Option<(i64, String)>) {
    let class = object.class.as_deref().filter(|it| !it.starts_with("std::")).unwrap_or_default();
    text.implied_scope = class[..class.len() - components(class).pop().map_or(0, str::len)].into();
    let slots = || object.vtables.iter().flat_map(|table| &table.slots);
    let rows_with = |is_brief: bool| {
        let rest = |slot: &Slot| {
            note(text, slot, is_brief).width()
                + slot.source.as_ref().map_or(0, |it| source(text, it).width())
        };
        let room = WIDTH.saturating_sub(INDENT + 10 + slots().map(rest).max().unwrap_or(0)).max(40);
        aligned(&slots().map(|slot| row(text, slot, room, is_brief)).collect::<Vec<_>>())
    };
    let fits =
        |rows: &Vec<Line>| text.verbose || rows.iter().all(|row| INDENT + row.width() <= WIDTH);
    let mut rows =
        Some(rows_with(false)).filter(fits).unwrap_or_else(|| rows_with(true)).into_iter();
    for table in &object.vtables {
        text.gap();
        header(
            text,
            object,
            table,
            asked.as_ref().filter(|(offset, _)| *offset == table.offset).map(|it| &*it.1),
        );
        offsets(text, object, table);
        if table.slots.is_empty() {
            text.indented(
                INDENT,
                Line::new(
                    FAINT,
                    "no slot is filled: this vptr leads to offsets and type information",
                ),
            );
        }
        for (slot, row) in table.slots.iter().zip(&mut rows) {
            text.indented(INDENT, row);
            details(text, slot);
        }
    }
    let plain = object.subobjects.iter().filter(|part| part.has_vptr == Some(false));
    let plain: Vec<_> = plain
        .filter_map(|it| Some(format!("{} at {:+}", text.name(it.class.as_ref()?), it.offset)))
        .collect();
    if !plain.is_empty() {
        text.gap();
        text.hanging(Line::plain("Bases with no vptr: "), 2, PLAIN, &plain.join(", "));
    }
    thunks::explain(text, object);
    text.implied_scope.clear();
    text.gap();
    if slots().any(|slot| {
        slot.function.is_none()
            && slot.other_names.is_empty()
            && slot.place.is_some()
            && slot.kind != SlotKind::Pure
            && slot.kind != SlotKind::Deleted
    }) {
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

fn header(text: &mut Text, object: &Object, table: &Vtable, mark: Option<&str>) {
    let is_virtual = |name: &String| {
        object
            .subobjects
            .iter()
            .any(|it| it.is_virtual && it.offset == table.offset && it.class.as_ref() == Some(name))
    };
    let name = |name: &String| {
        format!("{}{}", if is_virtual(name) { "virtual " } else { "" }, text.name_within(name, 40))
    };
    let classes = table.classes.iter().map(name).collect::<Vec<_>>().join(", ");
    let mut rest = Line::plain("vptr ").then(ADDRESS, table.vptr);
    if table.offset != 0 {
        rest = rest.and(format!(", offset to top {}", table.offset_to_top));
    }
    if let Some(found) = table.found {
        rest = rest.then(WRONG, format!(", but the object holds {found}"));
    }
    let rest = mark.iter().fold(rest, |line, mark| line.then(STRONG, format!("  <- {mark}")));
    let start = Line::new(STRONG, format!("{:<4} ", format!("{:+}", table.offset)));
    if start.width() + classes.chars().count() + 3 + rest.width() <= WIDTH {
        let gap = if classes.is_empty() { "" } else { "   " };
        return text.line(start.then(CLASS, classes).and(gap).join(&rest));
    }
    text.hanging(start, INDENT, CLASS, &classes);
    text.indented(INDENT, rest);
}

fn offsets(text: &mut Text, object: &Object, table: &Vtable) {
    let mut rows = Vec::new();
    for offset in
        table.offsets.iter().rev().filter(|it| text.verbose || it.kind == OffsetKind::Vbase)
    {
        let what = match (offset.kind, &offset.class) {
            (OffsetKind::Vbase, Some(class)) => format!(
                "vbase offset {}: {} is at {:+}",
                offset.value,
                text.name(class),
                table.offset + offset.value
            ),
            (OffsetKind::Vbase, None) => format!("vbase offset {}", offset.value),
            (OffsetKind::Vcall, _) => format!("vcall offset {}", offset.value),
            (OffsetKind::Unknown, _) => format!("offset {} of unknown kind", offset.value),
        };
        rows.push(vec![Line::new(FAINT, format!("vptr{}", offset.at)), Line::new(FAINT, what)]);
    }
    if text.verbose {
        let typeinfo = object.typeinfo.map_or("none".into(), |it| it.to_string());
        rows.push(vec![Line::new(
            FAINT,
            format!("offset to top {}, typeinfo {typeinfo}", table.offset_to_top),
        )]);
    }
    text.table(INDENT, &rows);
}

/// What a slot leads to, in at most about `room` columns.
pub fn target(text: &Text, slot: &Slot, room: usize) -> Line {
    match (&slot.function, slot.kind, slot.function_place.as_ref().or(slot.place.as_ref())) {
        (Some(function), ..) => {
            let name = text.name_within(function, room);
            // The class and the method matter more than their namespaces.
            let path = components(&name);
            let is_wide = name.chars().count() > room && !text.verbose;
            Line::new(
                FUNCTION,
                path[if is_wide { path.len().saturating_sub(2) } else { 0 }..].join("::"),
            )
        }
        (None, SlotKind::Null, _) => Line::new(FAINT, "null"),
        (None, SlotKind::Pure | SlotKind::Deleted, _) => Line::plain("?"),
        (None, _, Some(place)) => Line::new(ADDRESS, place),
        (None, _, None) => Line::new(ADDRESS, slot.address),
    }
}

fn row(text: &Text, slot: &Slot, room: usize, is_brief: bool) -> Vec<Line> {
    let location = slot.source.as_ref().map(|it| source(text, it)).unwrap_or_default();
    vec![
        Line::plain(format!("[{}]", slot.index)),
        target(text, slot, room),
        note(text, slot, is_brief),
        location,
    ]
}

pub fn source(text: &Text, at: &SourceLine) -> Line {
    let file = if text.verbose { &at.file } else { at.file.rsplit('/').next().unwrap_or_default() };
    Line::new(SOURCE, format!("{file}:{}", at.line))
}

fn note(text: &Text, slot: &Slot, is_brief: bool) -> Line {
    if let Some(thunk) = &slot.thunk {
        return Line::new(THUNK, thunks::summary(thunk));
    }
    match (slot.kind, slot.destructor, slot.origin, &slot.overrides) {
        (SlotKind::Pure, ..) => Line::new(WRONG, "pure virtual"),
        (SlotKind::Deleted, ..) => Line::new(WRONG, "deleted"),
        (SlotKind::Null, ..) => Line::new(FAINT, "left empty by the compiler"),
        (_, Some(Destructor::Complete), ..) if is_brief => Line::plain("complete"),
        (_, Some(Destructor::Deleting), ..) if is_brief => Line::plain("deleting"),
        (_, None, Some(Origin::Override), _) if is_brief => Line::plain("override"),
        (_, Some(Destructor::Complete), ..) => Line::plain("complete destructor"),
        (_, Some(Destructor::Deleting), ..) => Line::plain("deleting destructor"),
        (.., Some(Origin::New), _) => Line::plain("new"),
        (.., Some(Origin::Inherited), _) => Line::new(FAINT, "inherited"),
        (.., Some(base)) => Line::plain(format!("overrides {}", overridden(text, base))),
        _ => Line::default(),
    }
}

/// `Writer::write`, or only the class where that is long: the row has the name already.
fn overridden(text: &Text, function: &str) -> String {
    let whole = text.name_within(function, 24);
    let class =
        MemberName::parse(format!("{function}()")).filter(|_| whole.len() > 24 && !text.verbose);
    let Some(class) = class.map(|it| text.name_within(it.scope(), 22)) else { return whole };
    format!(
        "{}'s",
        if class.len() > 22 { components(&class).pop().unwrap_or(&class) } else { &class }
    )
}

fn details(text: &mut Text, slot: &Slot) {
    if text.verbose && slot.kind != SlotKind::Null {
        let place = slot.place.as_ref().map(|it| format!("  {it}")).unwrap_or_default();
        let symbol = slot.symbol.as_ref().map(|it| format!("  {it}")).unwrap_or_default();
        text.indented(INDENT + 5, Line::new(FAINT, format!("{}{place}{symbol}", slot.address)));
    }
    if slot.other_names.is_empty() || (slot.destructor.is_some() && !text.verbose) {
        return;
    }
    let shown = match (text.verbose, &slot.function) {
        (true, _) => slot.other_names.len(),
        (false, Some(_)) => 1,
        (false, None) => 3,
    };
    let names: Vec<_> =
        slot.other_names.iter().take(shown).map(|it| text.name_within(it, 50)).collect();
    let more = Some(slot.other_names.len() - names.len()).filter(|it| *it > 0);
    let more = more.map(|it| format!(" and {}", count(it, "other"))).unwrap_or_default();
    let lead = if slot.function.is_some() {
        "same code as"
    } else {
        "cannot tell which function; this code is named"
    };
    text.paragraph(INDENT + 5, FAINT, &format!("{lead} {}{more}", names.join(", ")));
}
