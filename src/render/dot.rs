//! An object as a Graphviz picture: its vptrs, their tables, and the thunks and functions.
//!
//! The node `object` has a port `vptrN` for each vptr, and the node `tables` a port `tNsM` for
//! slot M of table N. Each thunk and each function is a node `codeN`.

use std::collections::{HashMap, HashSet};

use super::escape::escape;
use super::object::target;
use super::show::{doubts, title};
use super::text::{Line, Text};
use super::thunks;
use crate::report::Address;
use crate::report::object::{Destructor, Object, Offset, OffsetKind, Slot, SlotKind, Vtable};
use crate::report::show::{Show, Verdict};

const GRAPH_STYLE: &str = "rankdir=LR, fontname=Helvetica, nodesep=0.15, ranksep=0.9";
const NODE_STYLE: &str = "shape=plain, fontname=Helvetica, fontsize=11";
const CODE_STYLE: &str = r#"shape=box, style="rounded,filled", height=0.3"#;
const TABLE_START: &str = r#"<table border="0" cellborder="1" cellspacing="0" cellpadding="4">"#;

// Pale forms of the text view's colours for classes, offsets, thunks and functions.
const TITLE_COLOUR: &str = "#e3f2fd";
const PREFIX_COLOUR: &str = "#eeeeee";
const THUNK_COLOUR: &str = "#f3e5f5";
const FUNCTION_COLOUR: &str = "#fff8e1";

/// A class shares its cell with others or with an offset, and the widest cell sizes its table.
const CLASS_WIDTH: usize = 30;
/// A function has a box to itself.
const FUNCTION_WIDTH: usize = 60;

pub fn show(text: &mut Text, report: &Show) {
    let mut sentences = Vec::new();
    if let Some(explanation) = &report.explanation {
        sentences.push(explanation.evidence.to_string());
    }
    sentences.extend(doubts(report).iter().map(ToString::to_string));
    let caption = if sentences.is_empty() { None } else { Some(sentences.join(" ")) };

    // The picture of a freed object would look like that of a live one.
    let object = if report.verdict == Verdict::Freed { None } else { report.object.as_ref() };
    graph(text, object, caption.as_deref());
}

pub fn graph(text: &mut Text, object: Option<&Object>, caption: Option<&str>) {
    let mut graph = Graph::default();
    graph.statement(format!("graph [{GRAPH_STYLE}]"));
    graph.statement(format!("node [{NODE_STYLE}]"));
    if let Some(caption) = caption {
        graph.statement(format!("label=<{}>", markup(caption)));
    }
    if let Some(object) = object {
        draw_object(&mut graph, text, object);
    }

    text.line(Line::plain("digraph vtbl {"));
    for statement in graph.statements {
        text.line(Line::plain(format!("  {statement};")));
    }
    text.line(Line::plain("}"));
}

/// A thunk or a function. Folded functions share an address, so the label is part of its identity.
#[derive(PartialEq, Eq, Hash)]
struct Code {
    address: Address,
    label: String,
}

/// The statements so far. Slots can share code, so each node and edge is drawn only once.
#[derive(Default)]
struct Graph {
    statements: Vec<String>,
    code_nodes: HashMap<Code, String>,
    edges: HashSet<String>,
}

impl Graph {
    fn statement(&mut self, statement: String) {
        self.statements.push(statement);
    }

    fn table_node(&mut self, name: &str, rows: &str) {
        self.statement(format!("{name} [label=<{TABLE_START}{rows}</table>>]"));
    }

    /// Returns the node's name.
    fn code_node(&mut self, code: Code, colour: &str) -> String {
        if let Some(name) = self.code_nodes.get(&code) {
            return name.clone();
        }
        let name = format!("code{}", self.code_nodes.len());
        let label = markup(&code.label);
        self.statement(format!(r#"{name} [{CODE_STYLE}, fillcolor="{colour}", label=<{label}>]"#));
        self.code_nodes.insert(code, name.clone());
        name
    }

    fn edge(&mut self, from: &str, to: &str) {
        let edge = format!("{from} -> {to}");
        if self.edges.insert(edge.clone()) {
            self.statement(edge);
        }
    }
}

fn draw_object(graph: &mut Graph, text: &Text, object: &Object) {
    graph.table_node("object", &object_rows(text, object));
    let tables = object.vtables.iter().enumerate();
    let rows: String = tables.map(|(position, table)| table_rows(text, position, table)).collect();
    graph.table_node("tables", &rows);

    // Edges leave a cell on its east side, and arrive on the west.
    for (position, table) in object.vtables.iter().enumerate() {
        let vptr = format!("object:{}:e", vptr_port(position));
        graph.edge(&vptr, &format!("tables:{}:w", slot_port(position, 0)));
        for slot in table.slots.iter().filter(|slot| slot.kind != SlotKind::Null) {
            draw_call(graph, text, format!("tables:{}:e", slot_port(position, slot.index)), slot);
        }
    }
}

/// From a slot's cell, through its thunk if it has one, to its function.
fn draw_call(graph: &mut Graph, text: &Text, cell: String, slot: &Slot) {
    let mut from = cell;
    if let Some(thunk) = &slot.thunk {
        let code = Code { address: slot.address, label: thunks::summary(thunk) };
        let node = graph.code_node(code, THUNK_COLOUR);
        graph.edge(&from, &node);
        from = node;
    }
    let address = slot.function_address.unwrap_or(slot.address);
    let code = Code { address, label: function_label(text, slot) };
    let node = graph.code_node(code, FUNCTION_COLOUR);
    graph.edge(&from, &node);
}

fn function_label(text: &Text, slot: &Slot) -> String {
    let suffix = match (slot.kind, slot.destructor) {
        (SlotKind::Pure, _) => " = 0",
        (SlotKind::Deleted, _) => " = delete",
        (_, Some(Destructor::Deleting)) => ", deleting",
        _ => "",
    };
    target(text, slot, FUNCTION_WIDTH).unstyled() + suffix
}

fn vptr_port(table: usize) -> String {
    format!("vptr{table}")
}

fn slot_port(table: usize, slot: usize) -> String {
    format!("t{table}s{slot}")
}

fn object_rows(text: &Text, object: &Object) -> String {
    let mut rows = coloured_row(TITLE_COLOUR, &title(text, object).unstyled());
    for (position, table) in object.vtables.iter().enumerate() {
        let classes: Vec<_> =
            table.classes.iter().map(|class| text.name_within(class, CLASS_WIDTH)).collect();
        let content = format!("{:+}  vptr of {}", table.offset, classes.join(", "));
        rows += &port_row(&vptr_port(position), &content);
    }
    rows
}

/// A table's entries, in the order of memory.
fn table_rows(text: &Text, position: usize, table: &Vtable) -> String {
    let mut rows = String::new();
    for offset in table.offsets.iter().rev() {
        rows += &coloured_row(PREFIX_COLOUR, &offset_label(text, offset));
    }
    rows += &coloured_row(PREFIX_COLOUR, &format!("offset to top {}", table.offset_to_top));
    rows += &coloured_row(PREFIX_COLOUR, "typeinfo");

    for slot in &table.slots {
        let remark = if slot.kind == SlotKind::Null { " null" } else { "" };
        rows += &port_row(&slot_port(position, slot.index), &format!("[{}]{remark}", slot.index));
    }
    // The vptr's edge needs a cell to end at.
    if table.slots.is_empty() {
        rows += &port_row(&slot_port(position, 0), "no slots");
    }
    rows
}

fn offset_label(text: &Text, offset: &Offset) -> String {
    match (offset.kind, &offset.class) {
        (OffsetKind::Vbase, Some(class)) => {
            format!("vbase offset {} ({})", offset.value, text.name_within(class, CLASS_WIDTH))
        }
        (OffsetKind::Vcall, _) => format!("vcall offset {}", offset.value),
        _ => format!("offset {}", offset.value),
    }
}

fn coloured_row(colour: &str, content: &str) -> String {
    row(&format!(r#"bgcolor="{colour}""#), content)
}

fn port_row(port: &str, content: &str) -> String {
    row(&format!(r#"port="{port}""#), content)
}

fn row(attributes: &str, content: &str) -> String {
    format!(r#"<tr><td align="left" {attributes}>{}</td></tr>"#, markup(content))
}

/// Text as it must be written in an HTML-like label.
fn markup(content: &str) -> String {
    let mut markup = String::new();
    for character in escape(content).chars() {
        match character {
            '&' => markup += "&amp;",
            '<' => markup += "&lt;",
            '>' => markup += "&gt;",
            '"' => markup += "&quot;",
            // Graphviz expands sequences such as `\N` even here.
            '\\' => markup += r"\\",
            // Some versions fail on a closing bracket in a label.
            ']' => markup += "&#93;",
            _ => markup.push(character),
        }
    }
    markup
}

#[cfg(test)]
mod tests {
    use super::markup;

    #[test]
    fn a_name_cannot_close_its_label_or_name_a_node() {
        assert_eq!(
            markup(r#"A<"&">::operator[]\N"#),
            r"A&lt;&quot;&amp;&quot;&gt;::operator[&#93;\\N"
        );
    }
}
