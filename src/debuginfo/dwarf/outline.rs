//! One quick pass over a unit, which finds its scopes, classes and functions.

use std::sync::{Arc, OnceLock};

use gimli::{DwTag, UnitOffset};
use rustc_hash::FxHashMap;

use super::Die;
use super::units::Unit;
use crate::names::stem;

struct Node {
    offset: u32,
    /// An index into the same list.
    parent: Option<u32>,
    tag: DwTag,
    is_declaration: bool,
    has_code: bool,
    has_signature: bool,
}

#[derive(Default)]
pub struct Outline {
    /// In order of offset.
    nodes: Vec<Node>,
    by_stem: OnceLock<FxHashMap<String, Vec<UnitOffset>>>,
    /// Sorted.
    by_address: OnceLock<Vec<(u64, UnitOffset)>>,
}

pub fn is_class(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type
    )
}

fn is_outlined(tag: DwTag) -> bool {
    is_class(tag)
        || matches!(
            tag,
            gimli::DW_TAG_namespace
                | gimli::DW_TAG_subprogram
                | gimli::DW_TAG_enumeration_type
                | gimli::DW_TAG_typedef
                | gimli::DW_TAG_imported_unit
        )
}

impl Outline {
    /// Stops at the first damaged entry.
    fn read(&mut self, unit: &Unit) -> gimli::Result<()> {
        let mut entries = unit.inner.entries_raw(None)?;
        let mut open: Vec<(isize, u32)> = Vec::new();
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset().0 as u32, entries.next_depth());
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            open.truncate(open.partition_point(|(outer, _)| *outer < depth));
            if is_outlined(abbreviation.tag()) {
                let has = |name| abbreviation.attributes().iter().any(|it| it.name() == name);
                let parent = open.last().map(|(_, index)| *index);
                open.push((depth, self.nodes.len() as u32));
                self.nodes.push(Node {
                    offset,
                    parent,
                    tag: abbreviation.tag(),
                    is_declaration: has(gimli::DW_AT_declaration),
                    has_code: has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges),
                    has_signature: has(gimli::DW_AT_signature),
                });
            }
        }
        Ok(())
    }
}

impl Unit {
    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| {
            let mut outline = Outline::default();
            outline.read(self).ok();
            outline
        })
    }

    fn nodes(self: &Arc<Self>, wanted: impl Fn(&Node) -> bool) -> impl Iterator<Item = Die> {
        let nodes = self.outline().nodes.iter().filter(move |node| wanted(node));
        nodes.map(|node| Die::new(self, UnitOffset(node.offset as usize)))
    }

    pub fn imports(self: &Arc<Self>) -> impl Iterator<Item = Die> {
        self.nodes(|node| node.tag == gimli::DW_TAG_imported_unit)
    }

    /// Definitions, and stand-ins for those in type units.
    pub fn classes(self: &Arc<Self>) -> impl Iterator<Item = Die> {
        self.nodes(|node| is_class(node.tag) && (!node.is_declaration || node.has_signature))
    }

    pub fn declared_classes(self: &Arc<Self>) -> impl Iterator<Item = Die> {
        self.nodes(|node| is_class(node.tag) && node.is_declaration)
    }

    pub fn defined_functions(self: &Arc<Self>) -> impl Iterator<Item = Die> {
        self.nodes(|node| node.tag == gimli::DW_TAG_subprogram && !node.is_declaration)
    }

    /// The classes whose name, without scope or template arguments, is this.
    pub fn classes_named(self: &Arc<Self>, wanted: &str) -> impl Iterator<Item = Die> {
        let index = self.outline().by_stem.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for class in self.classes() {
                if let Some(name) = class.name() {
                    let name = &name[..name.find('<').unwrap_or(name.len())];
                    index.entry(stem(name).to_owned()).or_default().push(class.offset);
                }
            }
            index
        });
        index.get(wanted).into_iter().flatten().map(|offset| Die::new(self, *offset))
    }

    /// The functions that start at this address.
    pub fn functions_at(self: &Arc<Self>, address: u64) -> impl Iterator<Item = Die> {
        let index = self.outline().by_address.get_or_init(|| {
            let mut index = Vec::new();
            for function in self.nodes(|node| node.has_code) {
                let ranges = function.entry().and_then(|entry| self.get().die_ranges(&entry).ok());
                let Some(mut ranges) = ranges else { continue };
                while let Ok(Some(range)) = ranges.next() {
                    index.push((range.begin, function.offset));
                }
            }
            index.sort_unstable();
            index
        });
        let from = &index[index.partition_point(|(start, _)| *start < address)..];
        let here = from.iter().take_while(move |(start, _)| *start == address);
        here.map(|(_, offset)| Die::new(self, *offset))
    }
}

impl Die {
    /// The namespace, class or function around a type or function.
    pub(super) fn parent(&self) -> Option<Self> {
        let nodes = &self.unit.outline().nodes;
        let at = nodes.binary_search_by_key(&self.offset.0, |node| node.offset as usize).ok()?;
        let parent = &nodes[nodes[at].parent? as usize];
        Some(Self::new(&self.unit, UnitOffset(parent.offset as usize)))
    }
}
