//! A handle to one debugging information entry, and the attributes that all kinds share.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, UnitOffset};

use super::sections::Reader;
use super::units::Unit;
use super::{Dwarf, Location};

/// How far references and scopes are followed. Damaged debug info can have cycles.
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Clone)]
pub struct Die {
    pub(super) unit: Arc<Unit>,
    pub(super) offset: UnitOffset,
}

impl PartialEq for Die {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.unit, &other.unit) && self.offset == other.offset
    }
}

impl Eq for Die {}

impl Hash for Die {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Arc::as_ptr(&self.unit), self.offset).hash(state);
    }
}

impl Die {
    pub(super) fn new(unit: &Arc<Unit>, offset: UnitOffset) -> Self {
        Self { unit: unit.clone(), offset }
    }

    pub(super) fn entry(&self) -> Option<DebuggingInformationEntry<Reader>> {
        self.unit.inner.entry(self.offset).ok()
    }

    pub(super) fn tag(&self) -> DwTag {
        let read = || {
            Some(
                self.unit
                    .inner
                    .entries_raw(Some(self.offset))
                    .ok()?
                    .read_abbreviation()
                    .ok()??
                    .tag(),
            )
        };
        read().unwrap_or(gimli::DW_TAG_null)
    }

    pub(super) fn value(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.entry()?.attr_value(name)
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.value(name).is_some()
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        self.entry()?.attr(name)?.udata_value()
    }

    fn text(&self, name: DwAt) -> Option<String> {
        let bytes = self.unit.get().attr_string(self.value(name)?).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    pub(super) fn linkage_name(&self) -> Option<String> {
        self.text(gimli::DW_AT_linkage_name).or_else(|| self.text(gimli::DW_AT_MIPS_linkage_name))
    }

    pub(super) fn children(&self, tag: DwTag) -> Vec<Self> {
        let mut found = Vec::new();
        let mut read = || -> gimli::Result<()> {
            let mut tree = self.unit.inner.entries_tree(Some(self.offset))?;
            let mut children = tree.root()?.children();
            while let Some(child) = children.next()? {
                if child.entry().tag() == tag {
                    found.push(Self::new(&self.unit, child.entry().offset()));
                }
            }
            Ok(())
        };
        read().ok();
        found
    }

    fn file(&self) -> Option<String> {
        let AttributeValue::FileIndex(index) = self.value(gimli::DW_AT_decl_file)? else {
            return None;
        };
        let own = Some(&self.unit).filter(|unit| unit.inner.line_program.is_some());
        let unit = own.or(self.unit.skeleton.as_ref())?.get();
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let parts = [file.directory(header), Some(file.path_name())];
        let parts = parts.into_iter().flatten().filter_map(|part| unit.attr_string(part).ok());
        let parts =
            unit.comp_dir.clone().into_iter().filter(|_| file.directory_index() != 0).chain(parts);
        let path: PathBuf = parts.map(|part| String::from_utf8_lossy(&part).into_owned()).collect();
        Some(path.components().collect::<PathBuf>().display().to_string())
    }
}

impl Dwarf {
    pub(super) fn reference(&self, die: &Die, name: DwAt) -> Option<Die> {
        self.follow(&die.unit, die.value(name)?)
    }

    /// The entry, and then those that it completes, ending in the declaration.
    pub(super) fn origins(&self, die: &Die) -> impl Iterator<Item = Die> {
        let next = |die: &Die| {
            let origin = self.reference(die, gimli::DW_AT_abstract_origin);
            origin.or_else(|| self.reference(die, gimli::DW_AT_specification))
        };
        std::iter::successors(Some(die.clone()), next).take(MAX_DEPTH)
    }

    /// An entry leaves out whichever of file and line is the same as in its declaration.
    pub(super) fn location(&self, die: &Die) -> Option<Location> {
        let line = self.origins(die).find_map(|die| die.number(gimli::DW_AT_decl_line))?;
        let file = self.origins(die).find(|die| die.has(gimli::DW_AT_decl_file))?.file()?;
        (line > 0).then_some(Location { file, line })
    }

    /// The namespace, class or function in which an entry is declared.
    pub(super) fn scope(&self, die: &Die) -> Option<Die> {
        let parent = self.origins(die).last()?.parent()?;
        Some(self.reference(&parent, gimli::DW_AT_signature).unwrap_or(parent))
    }

    /// As the compiler spelt it.
    pub(super) fn qualified_name(&self, die: &Die) -> String {
        let own_name = |die: Die| match (self.origins(&die).find_map(|die| die.name()), die.tag()) {
            (Some(name), gimli::DW_TAG_subprogram) if name != "main" => format!("{name}()"),
            (Some(name), _) => name,
            (None, gimli::DW_TAG_namespace) => "(anonymous namespace)".into(),
            (None, _) => "{unnamed type}".into(),
        };
        let scopes = std::iter::successors(Some(die.clone()), |die| self.scope(die));
        let mut parts: Vec<_> = scopes.take(MAX_DEPTH).map(own_name).collect();
        parts.reverse();
        parts.join("::")
    }
}
