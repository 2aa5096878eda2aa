//! One loaded unit, and the reading of its entries (2.1). Each parse error is recorded here.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use gimli::{AttributeValue, DebugAddrIndex, DwAt, DwLang, DwTag, DwoId, Range, UnitOffset};

use super::lines::LineTable;
use super::outline::Outline;
use crate::debuginfo::dwarf::sections::{ListSections, Reader, View};
use crate::debuginfo::model::UnitId;
use crate::debuginfo::problems::DamageLog;

type Entry = gimli::DebuggingInformationEntry<Reader>;

/// The file that a unit is in, which decides what its references mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Home {
    Main,
    Supplement,
    /// A `.dwo` file, or its part of a `.dwp` package.
    Split(DwoId),
}

/// Where a unit comes from.
#[derive(Clone)]
pub(super) struct Origin {
    pub home: Home,
    pub view: Arc<View>,
    /// `None` if the view has all the location lists that there are, as that of a package does.
    pub lists: Option<Arc<ListSections>>,
    pub damage: DamageLog,
    /// What stands for a split unit in the main file (3.1.2).
    pub skeleton: Option<Arc<Unit>>,
}

/// A compilation unit, a partial unit or a type unit (3.1).
pub struct Unit {
    pub(in crate::debuginfo) id: UnitId,
    pub(super) origin: Origin,
    pub(super) parsed: gimli::Unit<Reader>,
    outline: OnceLock<Outline>,
    pub(super) lines: OnceLock<LineTable>,
}

/// An entry that another one owns.
#[derive(Debug, PartialEq, Eq)]
pub struct Child {
    pub tag: DwTag,
    pub offset: UnitOffset,
}

pub struct ChildList {
    pub children: Vec<Child>,
    /// Damage ended the list, so there may be more.
    pub is_cut_short: bool,
}

pub fn is_class(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type
    )
}

impl Unit {
    pub(super) fn new(id: UnitId, origin: Origin, parsed: gimli::Unit<Reader>) -> Self {
        Self { id, origin, parsed, outline: OnceLock::new(), lines: OnceLock::new() }
    }

    pub(super) fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(self))
    }

    pub(in crate::debuginfo) fn damage(&self) -> &DamageLog {
        &self.origin.damage
    }

    pub fn encoding(&self) -> gimli::Encoding {
        self.parsed.encoding()
    }

    /// The source file that was compiled.
    pub fn source_name(&self) -> Option<String> {
        self.parsed.name.as_deref().map(lossy)
    }

    /// The entry that owns all others.
    pub fn root(&self) -> UnitOffset {
        self.parsed.header.root_offset()
    }

    pub fn language(&self) -> Option<DwLang> {
        match self.value(self.root(), gimli::DW_AT_language)? {
            AttributeValue::Language(language) => Some(language),
            _ => None,
        }
    }

    /// An address that is given by its place in `.debug_addr` (7.27).
    pub fn address(&self, index: DebugAddrIndex) -> Option<u64> {
        self.damage().checked(self.origin.view.address(&self.parsed, index))
    }

    /// The code of a function or a block (2.17).
    pub fn code_ranges(&self, offset: UnitOffset) -> Vec<Range> {
        let Some(entry) = self.entry(offset) else { return Vec::new() };
        let ranges = self.origin.view.die_ranges(&self.parsed, &entry);
        let Some(mut ranges) = self.damage().checked(ranges) else { return Vec::new() };
        self.damage().until_damage(|| ranges.next()).collect()
    }

    pub(super) fn entry(&self, offset: UnitOffset) -> Option<Entry> {
        self.damage().checked(self.parsed.entry(offset))
    }

    /// Quicker than reading the entry, since the attributes are left alone.
    pub fn tag(&self, offset: UnitOffset) -> Option<DwTag> {
        let mut entries = self.damage().checked(self.parsed.entries_raw(Some(offset)))?;
        let abbreviation = entries.read_abbreviation().and_then(|abbreviation| {
            abbreviation.ok_or(gimli::Error::NoEntryAtGivenOffset(offset.0 as u64))
        });
        Some(self.damage().checked(abbreviation)?.tag())
    }

    pub(in crate::debuginfo::dwarf) fn attribute(
        &self,
        offset: UnitOffset,
        name: DwAt,
    ) -> Option<gimli::Attribute<Reader>> {
        self.entry(offset)?.attr(name).cloned()
    }

    pub(in crate::debuginfo::dwarf) fn value(
        &self,
        offset: UnitOffset,
        name: DwAt,
    ) -> Option<AttributeValue<Reader>> {
        self.entry(offset)?.attr_value(name)
    }

    /// An attribute that is a string.
    pub fn text(&self, offset: UnitOffset, name: DwAt) -> Option<String> {
        Some(lossy(&self.string(self.value(offset, name)?)?))
    }

    /// The bytes of a string, in whichever section they are.
    pub(super) fn string(&self, value: AttributeValue<Reader>) -> Option<Reader> {
        let view = &self.origin.view;
        if matches!(value, AttributeValue::DebugStrRefSup(_)) && view.sup.is_none() {
            // This is no damage, and the missing supplement has its own problem.
            return None;
        }
        self.damage().checked(view.attr_string(&self.parsed, value))
    }

    pub fn children(&self, parent: UnitOffset) -> ChildList {
        let mut children = Vec::new();
        let outcome = self.read_children(parent, &mut children);
        ChildList { children, is_cut_short: self.damage().checked(outcome).is_none() }
    }

    /// Children follow their parent, each with its own children, up to a null entry (2.3).
    ///
    /// gimli's tree takes the end of the unit, or any zero byte, for the end of a list. Here a list
    /// has to have its null entry, and to end where its parent says.
    fn read_children(&self, parent: UnitOffset, children: &mut Vec<Child>) -> Result<()> {
        let mut entries = self.parsed.entries_raw(Some(parent))?;
        let mut entry = Entry::null();
        ensure!(entries.read_entry(&mut entry)?, "a reference leads to no entry");
        if !entry.has_children() {
            return Ok(());
        }
        let promised_end = next_sibling(&entry);

        let mut depth = 1_usize;
        while depth > 0 {
            if !entries.read_entry(&mut entry)? {
                depth -= 1;
                continue;
            }
            if depth == 1 {
                children.push(Child { tag: entry.tag(), offset: entry.offset() });
            }
            if entry.has_children() {
                match next_sibling(&entry) {
                    Some(sibling) => entries = self.parsed.entries_raw(Some(sibling))?,
                    None => depth += 1,
                }
            }
        }

        let ends_as_promised = promised_end.is_none_or(|end| end == entries.next_offset());
        ensure!(ends_as_promised, "a list of entries does not end where its parent says");
        Ok(())
    }

    /// The path of the source file with this index in the unit's line table (6.2.4).
    pub fn file_path(&self, index: u64) -> Option<String> {
        let Some(line_program) = &self.parsed.line_program else {
            // A split unit's file names are in its skeleton's line table.
            return self.origin.skeleton.as_ref()?.file_path(index);
        };
        let header = line_program.header();
        let Some(file) = header.file(index) else {
            // Before DWARF 5, index 0 says that there is no file.
            if index != 0 {
                self.damage().record("an entry names a file that its line table lacks");
            }
            return None;
        };

        // Each part replaces those before it if it is absolute.
        let mut path = PathBuf::new();
        // Directory 0 is the compilation directory itself.
        if file.directory_index() != 0
            && let Some(compilation_directory) = &self.parsed.comp_dir
        {
            path.push(lossy(compilation_directory));
        }
        if let Some(directory) = file.directory(header) {
            path.push(lossy(&self.string(directory)?));
        }
        path.push(lossy(&self.string(file.path_name())?));

        let without_dots: PathBuf = path.components().collect();
        Some(without_dots.display().to_string())
    }
}

/// For the log.
impl fmt::Debug for Unit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = self.source_name().unwrap_or_default();
        write!(out, "{name:?} at {:#x} in {:?}", self.parsed.header.offset().0, self.origin.home)
    }
}

/// Where the entry after this one's children starts, if the compiler recorded that.
fn next_sibling(entry: &Entry) -> Option<UnitOffset> {
    match entry.attr_value(gimli::DW_AT_sibling)? {
        // One that led backwards would make a loop.
        AttributeValue::UnitRef(sibling) if sibling > entry.offset() => Some(sibling),
        _ => None,
    }
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
