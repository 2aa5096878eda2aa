//! What clang says that each vtable holds, from `-Xclang -fdump-vtable-layouts`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

#[derive(Debug)]
pub struct Table {
    /// Of the vptr in the complete object.
    pub offset: i64,
    /// The entries before the offset to top, nearest first.
    pub offsets: Vec<Offset>,
    pub slots: Vec<Slot>,
}

#[derive(Debug)]
pub struct Offset {
    /// "vbase" or "vcall".
    pub kind: String,
    pub value: i64,
}

#[derive(Debug, Default)]
pub struct Slot {
    /// The number of the final overrider's class.
    pub class: usize,
    /// Such as "method2_0" or "~K3".
    pub method: String,
    /// "complete" or "deleting".
    pub destructor: Option<String>,
    pub is_pure: bool,
    /// No call reaches it, so the compiler may leave it null.
    pub is_unused: bool,
    /// A thunk adds this to `this`, and then the vcall offset at `vcall_at` from the vptr there.
    pub this_fixed: i64,
    pub vcall_at: Option<i64>,
    pub adjusts_result: bool,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

/// The heading leaves out template arguments. All instances of a template here have one layout.
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^Vtable for '[^']*\bK(\d+)"));
static OFFSET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\| (?<kind>vbase|vcall)_offset \((?<value>-?\d+)\)"));
static OFFSET_TO_TOP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\| offset_to_top \((-?\d+)\)"));
/// The first class on the line is the function's own, and any other is a template argument.
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\| .*?\bK(?<class>\d+).*::(?<method>~?\w+)\(\).*?(\[(?<kind>complete|deleting)\].*)?$",
    )
});
static THIS_ADJUSTMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\[this adjustment: (?<fixed>-?\d+) non-virtual(, (?<vcall>-?\d+) vcall)?")
});

/// The tables of each class, by its number, in the order in which they lie in their group.
pub fn parse(dump: &str) -> BTreeMap<usize, Vec<Table>> {
    let mut classes = BTreeMap::new();
    for paragraph in dump.split("\n\n") {
        if let Some(heading) = HEADING.captures(paragraph) {
            classes.insert(heading[1].parse().unwrap(), parse_group(paragraph));
        }
    }
    classes
}

fn parse_group(paragraph: &str) -> Vec<Table> {
    let mut tables: Vec<Table> = Vec::new();
    let mut offsets = Vec::new();
    for line in paragraph.lines() {
        if let Some(found) = OFFSET.captures(line) {
            let value = found["value"].parse().unwrap();
            offsets.insert(0, Offset { kind: found["kind"].into(), value });
        } else if let Some(found) = OFFSET_TO_TOP.captures(line) {
            let offset = -found[1].parse::<i64>().unwrap();
            tables.push(Table { offset, offsets: std::mem::take(&mut offsets), slots: Vec::new() });
        } else if let Some(found) = FUNCTION.captures(line) {
            tables.last_mut().unwrap().slots.push(parse_slot(line, &found));
        } else if let Some(found) = THIS_ADJUSTMENT.captures(line) {
            let slot = last_slot(&mut tables);
            slot.this_fixed = found["fixed"].parse().unwrap();
            slot.vcall_at = found.name("vcall").map(|place| place.as_str().parse().unwrap());
        } else if line.contains("[return adjustment") {
            last_slot(&mut tables).adjusts_result = true;
        }
    }
    tables
}

fn parse_slot(line: &str, function: &Captures) -> Slot {
    Slot {
        class: function["class"].parse().unwrap(),
        method: function["method"].into(),
        destructor: function.name("kind").map(|kind| kind.as_str().into()),
        is_pure: line.contains("[pure]"),
        is_unused: line.contains("[unused]"),
        ..Slot::default()
    }
}

fn last_slot(tables: &mut [Table]) -> &mut Slot {
    let slot = tables.last_mut().and_then(|table| table.slots.last_mut());
    slot.expect("an adjustment follows its slot")
}
