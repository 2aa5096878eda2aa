//! One quick pass over a unit, which finds its scopes, classes and functions.
//!
//! An entry does not say what its parent is, so this is also how its scope is known.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use gimli::{Abbreviation, DwAt, DwTag, UnitOffset};
use rustc_hash::FxHashMap;

use super::unit::{Unit, is_class};
use crate::names::stem;

/// What an entry's abbreviation alone tells of it (7.5.3). A large program has millions of these.
struct Node {
    offset: u32,
    /// An index into the same list.
    parent: Option<u32>,
    tag: DwTag,
    is_declaration: bool,
    has_code: bool,
    has_signature: bool,
}

impl Node {
    fn new(offset: u32, parent: Option<u32>, abbreviation: &Abbreviation) -> Self {
        let has = |name: DwAt| abbreviation.attributes().iter().any(|spec| spec.name() == name);
        Self {
            offset,
            parent,
            tag: abbreviation.tag(),
            is_declaration: has(gimli::DW_AT_declaration),
            has_code: has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges),
            has_signature: has(gimli::DW_AT_signature),
        }
    }

    fn offset(&self) -> UnitOffset {
        UnitOffset(self.offset as usize)
    }
}

/// A node whose children are still being read.
struct OpenScope {
    depth: isize,
    node: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FunctionStart {
    address: u64,
    function: UnitOffset,
    /// Of the part that starts here.
    end: u64,
}

#[derive(Default)]
pub(super) struct Outline {
    /// In order of offset.
    nodes: Vec<Node>,
    /// Damage ended the pass, so the entries after the last node are not known.
    is_cut_short: bool,
    classes_by_stem: OnceLock<FxHashMap<String, Vec<UnitOffset>>>,
    /// Sorted.
    function_starts: OnceLock<Vec<FunctionStart>>,
}

impl Outline {
    pub fn of(unit: &Unit) -> Self {
        let mut nodes = Vec::new();
        let is_cut_short = unit.damage().checked(read_nodes(unit, &mut nodes)).is_none();
        Self { nodes, is_cut_short, ..Self::default() }
    }

    fn node_at(&self, offset: UnitOffset) -> Option<&Node> {
        let index = self.nodes.partition_point(|node| node.offset() < offset);
        self.nodes.get(index).filter(|node| node.offset() == offset)
    }
}

fn read_nodes(unit: &Unit, nodes: &mut Vec<Node>) -> Result<()> {
    let mut entries = unit.parsed.entries_raw(None)?;
    let mut open_scopes: Vec<OpenScope> = Vec::new();
    while !entries.is_empty() {
        let offset = entries.next_offset();
        let depth = entries.next_depth();
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;

        open_scopes.truncate(open_scopes.partition_point(|scope| scope.depth < depth));
        if is_outlined(abbreviation.tag()) {
            let offset = u32::try_from(offset.0).context("a unit is larger than 4 GiB")?;
            let parent = open_scopes.last().map(|scope| scope.node);
            open_scopes.push(OpenScope { depth, node: nodes.len() as u32 });
            nodes.push(Node::new(offset, parent, abbreviation));
        }
    }
    Ok(())
}

/// What is searched for, is a scope, or has a name that its scope qualifies.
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

impl Unit {
    fn outlined(&self, is_wanted: impl Fn(&Node) -> bool) -> impl Iterator<Item = UnitOffset> {
        self.outline().nodes.iter().filter(move |node| is_wanted(node)).map(Node::offset)
    }

    pub(super) fn imports(&self) -> impl Iterator<Item = UnitOffset> {
        self.outlined(|node| node.tag == gimli::DW_TAG_imported_unit)
    }

    /// Definitions, and stand-ins for those in type units.
    pub fn classes(&self) -> impl Iterator<Item = UnitOffset> {
        self.outlined(|node| is_class(node.tag) && (!node.is_declaration || node.has_signature))
    }

    pub fn declared_classes(&self) -> impl Iterator<Item = UnitOffset> {
        self.outlined(|node| is_class(node.tag) && node.is_declaration)
    }

    pub fn defined_functions(&self) -> impl Iterator<Item = UnitOffset> {
        self.outlined(|node| node.tag == gimli::DW_TAG_subprogram && !node.is_declaration)
    }

    /// The classes whose name, without scope or template arguments, is this.
    pub fn classes_with_stem(&self, wanted: &str) -> &[UnitOffset] {
        let index = self.outline().classes_by_stem.get_or_init(|| self.index_classes());
        index.get(wanted).map_or(&[], Vec::as_slice)
    }

    fn index_classes(&self) -> FxHashMap<String, Vec<UnitOffset>> {
        let mut index = FxHashMap::<_, Vec<_>>::default();
        for class in self.classes() {
            let Some(name) = self.text(class, gimli::DW_AT_name) else { continue };
            // Template arguments can be very long, and `stem` would parse them.
            let before_arguments = &name[..name.find('<').unwrap_or(name.len())];
            index.entry(stem(before_arguments).to_owned()).or_default().push(class);
        }
        index
    }

    /// The functions that start at this address, or that have a part that does.
    pub fn functions_at(&self, address: u64) -> impl Iterator<Item = UnitOffset> {
        let starts = self.function_starts();
        let first = starts.partition_point(|start| start.address < address);
        let here = starts[first..].iter().take_while(move |start| start.address == address);
        here.map(|start| start.function)
    }

    /// The functions that have code at this address.
    pub fn functions_around(&self, address: u64) -> impl Iterator<Item = UnitOffset> {
        let started = self.function_starts().iter().take_while(move |part| part.address <= address);
        // The linker moves code that it drops to address 0.
        let around = started.filter(move |part| part.address != 0 && address < part.end);
        around.map(|part| part.function)
    }

    fn function_starts(&self) -> &[FunctionStart] {
        self.outline().function_starts.get_or_init(|| self.index_functions())
    }

    fn index_functions(&self) -> Vec<FunctionStart> {
        let mut starts = Vec::new();
        for function in self.outlined(|node| node.has_code) {
            for range in self.code_ranges(function) {
                starts.push(FunctionStart { address: range.begin, function, end: range.end });
            }
        }
        starts.sort_unstable();
        starts
    }

    /// The namespace, class or function around a type or function.
    pub fn parent(&self, offset: UnitOffset) -> Option<UnitOffset> {
        let outline = self.outline();
        let parent = outline.node_at(offset)?.parent?;
        Some(outline.nodes[parent as usize].offset())
    }

    /// Whether this entry may have a parent that damage keeps [`Self::parent`] from telling.
    pub fn is_parent_lost(&self, offset: UnitOffset) -> bool {
        let outline = self.outline();
        outline.is_cut_short
            && outline.node_at(offset).is_none()
            && self.tag(offset).is_some_and(is_outlined)
    }
}
