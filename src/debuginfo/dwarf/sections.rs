//! One file's DWARF sections, as gimli takes them.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use gimli::{RunTimeEndian, SectionId};

use crate::image::Contents;
use crate::image::DebugFile;

pub type Reader = gimli::EndianReader<RunTimeEndian, Shared>;

#[derive(Clone, Debug)]
pub struct Shared(Bytes);

impl Deref for Shared {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: `Bytes` points at storage that does not move with it.
unsafe impl gimli::StableDeref for Shared {}
// SAFETY: a clone of `Bytes` points at the same storage.
unsafe impl gimli::CloneStableDeref for Shared {}

/// Those that are read. Location lists, which are often the largest, are not.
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

/// How much of the two sections that grow unit by unit is needed.
#[derive(Clone, Copy)]
pub struct Extent {
    pub info: usize,
    pub line: usize,
}

impl Extent {
    pub const WHOLE: Self = Self { info: usize::MAX, line: usize::MAX };
}

#[derive(Default)]
pub struct Sections {
    contents: HashMap<SectionId, Contents>,
    is_big_endian: bool,
}

impl Sections {
    /// `is_split` chooses the `.dwo` names.
    pub fn of(file: &DebugFile, is_split: bool) -> Result<Self> {
        let name = |id: SectionId| if is_split { id.dwo_name() } else { Some(id.name()) };
        let named = NEEDED.into_iter().filter_map(|id| Some((id, name(id)?)));
        let contents = named.map(|(id, name)| Ok((id, file.section(name)?)));
        Ok(Self {
            contents: contents.collect::<Result<_>>()?,
            is_big_endian: file.arch().big_endian,
        })
    }

    pub fn size(&self, id: SectionId) -> usize {
        self.contents.get(&id).map_or(0, Contents::size)
    }

    /// At least the first `length` bytes of a section.
    pub fn prefix(&self, id: SectionId, length: usize) -> Result<Reader> {
        let bytes = self.contents.get(&id).map_or(Ok(Bytes::new()), |it| it.prefix(length))?;
        let endian = if self.is_big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Ok(Reader::new(Shared(bytes), endian))
    }

    /// Where the unit or line program that starts at `offset` ends.
    pub fn end_of_record(&self, id: SectionId, offset: usize) -> Result<usize> {
        use gimli::Reader as _;
        let mut reader = self.prefix(id, offset.saturating_add(12))?;
        reader.skip(offset)?;
        let (length, format) = reader.read_initial_length()?;
        Ok((offset + usize::from(format.initial_length_size())).saturating_add(length))
    }

    /// Inflates `.debug_info` this far on one core, and the small sections on another.
    pub fn prepare(&self, info: usize) {
        let pending = |id| self.contents.get(&id).map_or(0, Contents::still_compressed);
        if pending(SectionId::DebugStr) > 1 << 20 {
            std::thread::scope(|scope| {
                scope.spawn(|| self.view(Extent { info: 0, line: 0 }, None).ok());
                self.prefix(SectionId::DebugInfo, info).ok();
            });
        }
    }

    pub fn view(&self, extent: Extent, supplement: Option<&Self>) -> Result<gimli::Dwarf<Reader>> {
        let mut dwarf = gimli::Dwarf::load(|id| match id {
            SectionId::DebugInfo => self.prefix(id, extent.info),
            SectionId::DebugLine => self.prefix(id, extent.line),
            _ => self.prefix(id, usize::MAX),
        })?;
        if let Some(supplement) = supplement {
            dwarf.sup = Some(Arc::new(supplement.view(extent, None)?));
        }
        Ok(dwarf)
    }
}
