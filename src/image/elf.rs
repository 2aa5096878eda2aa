//! An ELF file, with its class and byte order decoded away.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, elf};

use crate::debuggee::Arch;
use crate::debuggee::headers::{Headers, Segment};
use crate::host::file;

/// Calls a function that is generic over the ELF class with the class of `$file`.
macro_rules! by_class {
    ($file:expr, $function:ident($($argument:expr),*)) => {
        if $file.arch().word == 8 {
            $function::<object::elf::FileHeader64<object::Endianness>>($($argument),*)
        } else {
            $function::<object::elf::FileHeader32<object::Endianness>>($($argument),*)
        }
    };
}
pub(crate) use by_class;

#[derive(Clone, Debug)]
pub struct Section {
    pub name: Bytes,
    pub kind: elf::SectionType,
    flags: u64,
    pub address: u64,
    pub size: u64,
    pub link: usize,
    /// As stored, so perhaps compressed. Empty if the file does not hold it.
    pub data: Bytes,
}

impl Section {
    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags & flag.0 != 0
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }
}

pub struct Elf {
    pub path: PathBuf,
    pub data: Bytes,
    pub headers: Headers,
    /// Empty if the section headers are removed or damaged; segments alone still serve.
    pub sections: Vec<Section>,
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path, file::map(&file::open_regular(path)?)?)
    }

    pub fn parse(path: &Path, data: Bytes) -> Result<Self> {
        let headers = Headers::parse(&data)?;
        let mut elf = Self { path: path.to_owned(), data, headers, sections: Vec::new() };
        elf.sections = by_class!(elf, sections(&elf.data)).unwrap_or_default();
        Ok(elf)
    }

    pub fn arch(&self) -> Arch {
        self.headers.arch
    }

    pub fn endian(&self) -> Endianness {
        if self.arch().big_endian { Endianness::Big } else { Endianness::Little }
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name && !section.data.is_empty())
    }

    /// The loaded section around an address.
    pub fn section_at(&self, address: u64) -> Option<&Section> {
        self.sections.iter().find(|section| {
            section.has(elf::SHF_ALLOC)
                && !section.has(elf::SHF_TLS)
                && (section.address..section.end()).contains(&address)
        })
    }

    pub fn segment_at(&self, address: u64) -> Option<&Segment> {
        self.headers.loads().find(|segment| segment.contains(address))
    }

    /// The file's bytes from an address to the end of its segment, before relocation.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segment_at(address)?;
        let stored = self.data.get(segment.offset as usize..)?;
        stored[..stored.len().min(segment.file_size as usize)]
            .get((address - segment.address) as usize..)
    }

    pub fn is_code(&self, address: u64) -> bool {
        // Some linkers put constants in the executable segment, so sections are the finer test.
        if self.sections.is_empty() {
            return self.segment_at(address).is_some_and(|segment| segment.has(elf::PF_X));
        }
        self.section_at(address).is_some_and(|section| section.has(elf::SHF_EXECINSTR))
    }

    /// Whether the program cannot write this data once it is relocated.
    pub fn is_constant(&self, address: u64) -> bool {
        self.headers.is_read_only(address)
            || self
                .section_at(address)
                .is_some_and(|section| section.name.starts_with(b".data.rel.ro"))
    }

    pub fn holds_only_code(&self, address: u64) -> bool {
        !self.sections.is_empty() && self.is_code(address)
    }

    /// The sections of constants that can hold addresses.
    pub fn pointer_constants(&self) -> Vec<Range<u64>> {
        let is_fixed = self.headers.kind == elf::ET_EXEC;
        let holds_pointers =
            |name: &[u8]| name.starts_with(b".data.rel.ro") || (is_fixed && name == b".rodata");
        let sections =
            self.sections.iter().filter(|it| holds_pointers(&it.name) && !it.data.is_empty());
        sections.take(8).map(|section| section.address..section.end()).collect()
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        // A debug file's program headers describe the original, so its sections come first.
        match self.section(".note.gnu.build-id") {
            Some(note) => note.data.get(16..),
            None => self.headers.build_id(&self.data),
        }
    }

    pub fn has_symtab(&self) -> bool {
        self.sections
            .iter()
            .any(|section| section.kind == elf::SHT_SYMTAB && !section.data.is_empty())
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").or(self.section(".zdebug_info")).is_some()
    }

    /// The (tag, value) entries of the dynamic segment.
    pub fn dynamic(&self) -> Vec<(u64, u64)> {
        let segment = self.headers.of_kind(elf::PT_DYNAMIC).next();
        let bytes = segment.and_then(|segment| {
            crate::slices::slice(&self.data, segment.offset, segment.file_size)
        });
        let mut words = self.arch().words(bytes.unwrap_or_default());
        std::iter::from_fn(|| Some((words.next()?, words.next()?)))
            .take_while(|(tag, _)| *tag != 0)
            .collect()
    }

    /// Whether the loader writes to segments that are otherwise read-only.
    pub fn has_text_relocations(&self) -> bool {
        self.dynamic().iter().any(|&(tag, value)| {
            tag == elf::DT_TEXTREL.0 as u64
                || (tag == elf::DT_FLAGS.0 as u64 && value & elf::DF_TEXTREL.0 != 0)
        })
    }
}

fn sections<H: FileHeader<Endian = Endianness>>(data: &Bytes) -> object::Result<Vec<Section>> {
    let header = H::parse(&data[..])?;
    let endian = header.endian()?;
    let table = header.sections(endian, &data[..])?;
    let section = |section: &H::SectionHeader| Section {
        name: data.slice_ref(table.section_name(endian, section).unwrap_or_default()),
        kind: section.sh_type(endian),
        flags: section.sh_flags(endian).0,
        address: section.sh_addr(endian).into(),
        size: section.sh_size(endian).into(),
        link: section.sh_link(endian) as usize,
        data: data.slice_ref(section.data(endian, &data[..]).unwrap_or_default()),
    };
    Ok(table.iter().map(section).collect())
}
