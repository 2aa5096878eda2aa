//! An object as a Graphviz picture: its vptrs, their tables, and the thunks and functions.

use std::collections::HashMap;

use super::object::target;
use super::text::{Line, Text};
use super::{show as show_view, thunks};
use crate::report::object::{Destructor, Object, OffsetKind, Slot, SlotKind, Vtable};
use crate::report::show::{Show, Verdict};

const BOX: &str = r#"shape=box, style="rounded,filled", height=0.3"#;
const TABLE: &str = r#"<table border="0" cellborder="1" cellspacing="0" cellpadding="4">"#;

pub fn show(text: &mut Text, report: &Show) {
    let caption = report.explanation.as_ref().map(|it| it.evidence.to_string());
    graph(
        text,
        report.object.as_ref().filter(|_| report.verdict != Verdict::Freed),
        caption.as_deref(),
    );
}

pub fn graph(text: &mut Text, object: Option<&Object>, caption: Option<&str>) {
    let mut lines = vec![
        "digraph vtbl {".to_owned(),
        "  graph [rankdir=LR, fontname=Helvetica, nodesep=0.15, ranksep=0.9];".into(),
    ];
    lines.push("  node [shape=plain, fontname=Helvetica, fontsize=11];".into());
    lines.extend(caption.map(|caption| format!("  label=<{}>;", markup(caption))));
    if let Some(object) = object {
        lines.push(object_node(text, object));
        let mut nodes = HashMap::new();
        let tables = object
            .vtables
            .iter()
            .enumerate()
            .map(|(position, table)| table_rows(text, position, table));
        lines.push(format!("  tables [label=<{TABLE}{}</table>>];", tables.collect::<String>()));
        for (position, table) in object.vtables.iter().enumerate() {
            lines.push(format!("  object:vptr{position}:e -> tables:t{position}s0:w;"));
            for slot in table.slots.iter().filter(|slot| slot.kind != SlotKind::Null) {
                let mut from = format!("tables:t{position}s{}:e", slot.index);
                let thunk =
                    slot.thunk.as_ref().map(|it| (slot.address, thunks::summary(it), "#f3e5f5"));
                let function = (
                    slot.function_address.unwrap_or(slot.address),
                    function_label(text, slot),
                    "#fff8e1",
                );
                for (address, label, colour) in thunk.into_iter().chain([function]) {
                    let next = nodes.len();
                    let id = *nodes.entry((address, label.clone())).or_insert(next);
                    if id == next {
                        let style = format!(r#"{BOX}, fillcolor="{colour}""#);
                        lines.push(format!("  code{id} [{style}, label=<{}>];", markup(&label)));
                    }
                    let edge = format!("  {from} -> code{id};");
                    lines.extend(Some(edge).filter(|edge| !lines.contains(edge)));
                    from = format!("code{id}");
                }
            }
        }
    }
    lines.push("}".into());
    lines.into_iter().for_each(|line| text.line(Line::plain(line)));
}

fn function_label(text: &Text, slot: &Slot) -> String {
    let suffix = match (slot.kind, slot.destructor) {
        (SlotKind::Pure, _) => " = 0",
        (SlotKind::Deleted, _) => " = delete",
        (_, Some(Destructor::Deleting)) => ", deleting",
        _ => "",
    };
    target(text, slot, 60).unstyled() + suffix
}

fn cell(attributes: &str, content: &str) -> String {
    format!(r#"<tr><td align="left" {attributes}>{}</td></tr>"#, markup(content))
}

fn object_node(text: &Text, object: &Object) -> String {
    let mut rows = cell(r##"bgcolor="#e3f2fd""##, &show_view::title(text, object).unstyled());
    for (position, table) in object.vtables.iter().enumerate() {
        let classes: Vec<_> =
            table.classes.iter().map(|class| text.name_within(class, 30)).collect();
        rows += &cell(
            &format!(r#"port="vptr{position}""#),
            &format!("{:+}  vptr of {}", table.offset, classes.join(", ")),
        );
    }
    format!("  object [label=<{TABLE}{rows}</table>>];")
}

fn table_rows(text: &Text, position: usize, table: &Vtable) -> String {
    let offsets = table.offsets.iter().rev().map(|offset| match (offset.kind, &offset.class) {
        (OffsetKind::Vbase, Some(class)) => {
            format!("vbase offset {} ({})", offset.value, text.name_within(class, 30))
        }
        (OffsetKind::Vcall, _) => format!("vcall offset {}", offset.value),
        _ => format!("offset {}", offset.value),
    });
    let prefix =
        offsets.chain([format!("offset to top {}", table.offset_to_top), "typeinfo".into()]);
    let mut rows: String = prefix.map(|entry| cell(r##"bgcolor="#eeeeee""##, &entry)).collect();
    for slot in &table.slots {
        let null = if slot.kind == SlotKind::Null { " null" } else { "" };
        rows += &cell(
            &format!(r#"port="t{position}s{}""#, slot.index),
            &format!("[{}]{null}", slot.index),
        );
    }
    if table.slots.is_empty() {
        rows += &cell(&format!(r#"port="t{position}s0""#), "no slots");
    }
    rows
}

/// Graphviz also expands backslash sequences, such as `\N`, inside markup.
fn markup(content: &str) -> String {
    let replacements = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("\"", "&quot;"),
        ("\\", "\\\\"),
        ("]", "&#93;"),
    ];
    replacements
        .iter()
        .fold(super::escape::escape(content), |text, (from, to)| text.replace(from, to))
}
