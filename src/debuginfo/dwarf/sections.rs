//! One file's DWARF sections, as gimli takes them. Compressed ones are inflated as they are read.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use bytes::Bytes;
use gimli::{Reader as _, RunTimeEndian, SectionId};

use crate::debuginfo::problems::{DamageLog, Problems};
use crate::image::{Contents, DebugFile};

/// The sections that are read. Location lists, which are often the largest, are left to
/// [`ListSections`].
const NEEDED: [SectionId; 13] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugCuIndex,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugTuIndex,
    SectionId::DebugTypes,
];

/// gimli cuts a unit's part out of each section that a package's
/// index lists, and refuses the unit if one is not there.
const NEEDED_IN_PACKAGE: [SectionId; 4] =
    [SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugMacinfo, SectionId::DebugMacro];

/// The length that starts a unit or a line program takes 4 bytes, or 12 in 64-bit DWARF (7.4).
const MAX_INITIAL_LENGTH_SIZE: usize = 12;

/// With fewer bytes of strings to inflate, a second thread saves next to nothing.
const WORTH_A_THREAD: usize = 1 << 20;

pub(super) type Reader = gimli::EndianReader<RunTimeEndian, SharedBytes>;

/// A file's sections, as far as an [`Extent`] asked for them.
pub(super) type View = gimli::Dwarf<Reader>;

/// `Bytes`, with the promises that gimli needs of a buffer.
#[derive(Clone, Debug)]
pub(super) struct SharedBytes(Bytes);

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: `Bytes` points at storage that does not move with it.
unsafe impl gimli::StableDeref for SharedBytes {}
// SAFETY: a clone of `Bytes` points at the same storage.
unsafe impl gimli::CloneStableDeref for SharedBytes {}

pub(super) fn reader(bytes: Bytes, endian: RunTimeEndian) -> Reader {
    Reader::new(SharedBytes(bytes), endian)
}

/// How many bytes are needed of the two sections that grow unit by unit.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub info: usize,
    pub line: usize,
}

impl Extent {
    pub const WHOLE: Self = Self { info: usize::MAX, line: usize::MAX };
    const OTHER_SECTIONS_ONLY: Self = Self { info: 0, line: 0 };
}

/// It decides which sections a file has, and what they are called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileKind {
    Plain,
    /// A split unit's file, whose sections' names end in `.dwo` (7.3.2).
    Split,
    /// Many of those in one, with an index (7.3.5).
    Package,
}

impl FileKind {
    fn name_of(self, section: SectionId) -> Option<&'static str> {
        match self {
            Self::Plain => Some(section.name()),
            Self::Split | Self::Package => section.dwo_name(),
        }
    }
}

pub(super) struct Sections {
    contents: HashMap<SectionId, Contents>,
    endian: RunTimeEndian,
    pub damage: DamageLog,
    pub lists: Arc<ListSections>,
}

impl Sections {
    /// If any section cannot be opened, that is recorded and all count as empty.
    pub fn open(file: &DebugFile, kind: FileKind, problems: &Problems) -> Self {
        let damage = problems.damage_in(file.path());
        let contents = damage.checked(needed_contents(file, kind)).unwrap_or_default();
        let endian =
            if file.arch().big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let lists = Arc::new(ListSections {
            file: file.clone(),
            kind,
            endian,
            damage: damage.clone(),
            before_version_5: OnceLock::new(),
            since_version_5: OnceLock::new(),
        });
        Self { contents, endian, damage, lists }
    }

    /// A section's size once it is inflated.
    pub fn size(&self, id: SectionId) -> usize {
        self.contents.get(&id).map_or(0, Contents::size)
    }

    pub fn empty_reader(&self) -> Reader {
        reader(Bytes::new(), self.endian)
    }

    /// The first `length` bytes of a section, or all that it has.
    pub fn prefix(&self, id: SectionId, length: usize) -> Result<Reader> {
        let Some(contents) = self.contents.get(&id) else {
            return Ok(self.empty_reader());
        };
        exact_prefix(contents, length, self.endian)
    }

    pub fn whole(&self, id: SectionId) -> Result<Reader> {
        self.prefix(id, usize::MAX)
    }

    /// Where the unit or line program that starts at `offset` ends.
    pub fn end_of_record(&self, id: SectionId, offset: usize) -> Result<usize> {
        let mut reader = self.prefix(id, offset.saturating_add(MAX_INITIAL_LENGTH_SIZE))?;
        reader.skip(offset)?;
        let (length, format) = reader.read_initial_length()?;
        let after_length = offset + usize::from(format.initial_length_size());
        Ok(after_length.saturating_add(length))
    }

    /// Inflates this much of `.debug_info` on one core, and the small sections on another.
    /// This only saves time: the caller goes on to read the same bytes.
    pub fn inflate_ahead(&self, info_length: usize) {
        let strings = self.contents.get(&SectionId::DebugStr);
        if strings.map_or(0, Contents::still_compressed) <= WORTH_A_THREAD {
            return;
        }
        std::thread::scope(|scope| {
            scope.spawn(|| self.damage.checked(self.view(Extent::OTHER_SECTIONS_ONLY, None)));
            self.damage.checked(self.prefix(SectionId::DebugInfo, info_length));
        });
    }

    /// `supplement` is the file in which dwz put the strings that this one refers to (7.3.6).
    pub fn view(&self, extent: Extent, supplement: Option<&Self>) -> Result<View> {
        let mut view = View::load(|id| match id {
            SectionId::DebugInfo => self.prefix(id, extent.info),
            SectionId::DebugLine => self.prefix(id, extent.line),
            _ => self.whole(id),
        })?;
        if let Some(supplement) = supplement {
            view.sup = Some(Arc::new(supplement.view(extent, None)?));
        }
        Ok(view)
    }
}

/// A file's location lists (2.6.2). A section is not even opened until a list in it is wanted.
pub(super) struct ListSections {
    file: DebugFile,
    kind: FileKind,
    endian: RunTimeEndian,
    damage: DamageLog,
    before_version_5: OnceLock<Option<Contents>>,
    since_version_5: OnceLock<Option<Contents>>,
}

impl ListSections {
    /// The first `length` bytes of the section that units of this version use.
    pub fn prefix(&self, version: u16, length: usize) -> Option<gimli::LocationLists<Reader>> {
        let (id, contents) = match version {
            ..5 => (SectionId::DebugLoc, &self.before_version_5),
            5.. => (SectionId::DebugLocLists, &self.since_version_5),
        };
        let open = || self.damage.checked(self.file.section(self.kind.name_of(id)?));
        let contents = contents.get_or_init(open).as_ref()?;
        let bytes = self.damage.checked(exact_prefix(contents, length, self.endian))?;
        // gimli picks one of the two by the same version.
        Some(gimli::LocationLists::new(bytes.clone().into(), bytes.into()))
    }
}

fn exact_prefix(contents: &Contents, length: usize, endian: RunTimeEndian) -> Result<Reader> {
    let mut bytes = contents.prefix(length)?;
    // Earlier reads may have inflated more. No answer may depend on that.
    bytes.truncate(length);
    Ok(reader(bytes, endian))
}

fn needed_contents(file: &DebugFile, kind: FileKind) -> Result<HashMap<SectionId, Contents>> {
    let mut needed = NEEDED.to_vec();
    if kind == FileKind::Package {
        needed.extend(NEEDED_IN_PACKAGE);
    }

    let mut contents = HashMap::new();
    for id in needed {
        if let Some(name) = kind.name_of(id) {
            contents.insert(id, file.section(name)?);
        }
    }
    Ok(contents)
}
