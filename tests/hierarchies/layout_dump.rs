//! What clang says that each vtable holds, from `-Xclang -fdump-vtable-layouts`.

use std::collections::BTreeMap;

use regex::Regex;

#[derive(Debug, Default)]
pub struct Table {
    pub offset: i64,
    /// Outermost first, as (kind, value).
    pub offsets: Vec<(String, i64)>,
    pub slots: Vec<Slot>,
}

#[derive(Debug, Default)]
pub struct Slot {
    pub function: String,
    /// No call reaches it, and each compiler fills it in its own way.
    pub is_unused: bool,
    pub fixed: i64,
    pub vcall_at: Option<i64>,
    pub adjusts_result: bool,
}

pub fn parse(dump: &str) -> BTreeMap<String, Vec<Table>> {
    let (number, function) =
        (Regex::new(r"-?\d+").unwrap(), Regex::new(r"\w+::~?\w+\(\)").unwrap());
    let mut classes = BTreeMap::new();
    for block in dump.split("\n\n").filter_map(|block| Some(block.split_once("Vtable for '")?.1)) {
        let (mut tables, mut offsets) = (Vec::<Table>::new(), Vec::new());
        for line in block.lines().skip(1) {
            let entry = line.split_once("| ").map_or(line.trim(), |it| it.1);
            let mut numbers = number
                .find_iter(entry.split("] method").next().unwrap())
                .map(|it| it.as_str().parse::<i64>().unwrap());
            let slots = tables.last_mut().map(|table| &mut table.slots);
            if entry.starts_with("offset_to_top") {
                tables.push(Table {
                    offset: -numbers.next().unwrap(),
                    offsets: std::mem::take(&mut offsets),
                    slots: Vec::new(),
                });
            } else if let Some((kind, _)) = entry.split_once("_offset (") {
                offsets.push((kind.into(), numbers.next().unwrap()));
            } else if entry.starts_with("[this adjustment") {
                let slot = slots.unwrap().last_mut().unwrap();
                (slot.fixed, slot.vcall_at) = (numbers.next().unwrap(), numbers.next());
            } else if entry.starts_with("[return adjustment") {
                slots.unwrap().last_mut().unwrap().adjusts_result = true;
            } else if let Some(name) = function.find(entry) {
                slots.unwrap().push(Slot {
                    function: name.as_str().into(),
                    is_unused: entry.starts_with("[unused]"),
                    ..Slot::default()
                });
            }
        }
        classes.insert(block.split('\'').next().unwrap().to_owned(), tables);
    }
    classes
}
