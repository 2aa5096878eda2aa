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
use crate::slices::slice;

/// A linker makes one or two sections of constants with addresses in them. Headers that repeat
/// them must not multiply the work.
const MAX_CONSTANT_SECTIONS: usize = 8;

/// Before a build id come the three 4-byte fields of its note's header, and the owner `"GNU\0"`.
const BUILD_ID_OFFSET: usize = 16;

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
pub(super) use by_class;

pub(super) struct Section {
    pub name: Bytes,
    pub kind: elf::SectionType,
    flags: u64,
    pub address: u64,
    size: u64,
    /// The index of a related section, such as a symbol table's strings.
    link: usize,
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

    pub fn is_code(&self) -> bool {
        self.has(elf::SHF_EXECINSTR)
    }

    /// Whether it is for constants that the loader must write addresses into.
    pub fn is_relocated_constants(&self) -> bool {
        self.linked_name().starts_with(b".data.rel.ro")
    }

    /// The name that the linker gave it. BOLT renames a section when it adds one of that name.
    fn linked_name(&self) -> &[u8] {
        self.name.strip_prefix(b".bolt.org").unwrap_or(&self.name)
    }
}

pub(super) struct Elf {
    pub path: PathBuf,
    pub data: Bytes,
    pub headers: Headers,
    /// Empty if the section headers are removed or damaged; segments alone still serve.
    pub sections: Vec<Section>,
    /// Why the section headers cannot be read. They come last, so a file cut short loses them.
    pub section_damage: Option<object::Error>,
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path, file::map(&file::open_regular(path)?)?)
    }

    pub fn parse(path: &Path, data: Bytes) -> Result<Self> {
        let headers = Headers::parse(&data)?;
        let mut file = Self {
            path: path.to_owned(),
            data,
            headers,
            sections: Vec::new(),
            section_damage: None,
        };
        match by_class!(file, read_sections(path, &file.data)) {
            Ok(sections) => file.sections = sections,
            Err(error) => {
                tracing::debug!(?path, %error, "the section headers are damaged; using segments");
                file.section_damage = Some(error);
            }
        }
        Ok(file)
    }

    pub fn arch(&self) -> Arch {
        self.headers.arch
    }

    pub fn endian(&self) -> Endianness {
        if self.arch().big_endian { Endianness::Big } else { Endianness::Little }
    }

    /// Whether it must be loaded at its file addresses.
    pub fn is_fixed(&self) -> bool {
        self.headers.kind == elf::ET_EXEC
    }

    /// The first section of this name whose bytes the file holds.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name && !section.data.is_empty())
    }

    pub fn section_of_kind(&self, kind: elf::SectionType) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// The section with the names of a symbol table's symbols.
    pub fn strings_of(&self, symbol_table: &Section) -> Option<&Section> {
        self.sections.get(symbol_table.link)
    }

    /// The loaded section around an address. Thread-local ones overlap others, and do not count.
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
        let rest_of_file = self.data.get(segment.offset as usize..)?;
        let stored = &rest_of_file[..rest_of_file.len().min(segment.file_size as usize)];
        stored.get((address - segment.address) as usize..)
    }

    /// The sections of constants that can hold addresses.
    pub fn pointer_constants(&self) -> Vec<Range<u64>> {
        // In a fixed file an address needs no relocation, so it can be among the plain constants.
        let holds_pointers = |section: &&Section| {
            let is_fixed_constants = self.is_fixed() && section.linked_name() == b".rodata";
            (section.is_relocated_constants() || is_fixed_constants) && !section.data.is_empty()
        };
        let sections = self.sections.iter().filter(holds_pointers).take(MAX_CONSTANT_SECTIONS);
        sections.map(|section| section.address..section.end()).collect()
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        // A debug file's program headers describe the original, so its sections come first.
        match self.section(".note.gnu.build-id") {
            Some(note) => note.data.get(BUILD_ID_OFFSET..),
            None => self.headers.build_id(&self.data),
        }
    }

    pub fn has_symtab(&self) -> bool {
        let mut sections = self.sections.iter();
        sections.any(|section| section.kind == elf::SHT_SYMTAB && !section.data.is_empty())
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some() || self.section(".zdebug_info").is_some()
    }

    /// The values of the dynamic segment's entries that have this tag.
    pub fn dynamic_values(&self, wanted: elf::DynamicTag) -> impl Iterator<Item = u64> {
        let segment = self.headers.of_kind(elf::PT_DYNAMIC).next();
        let bytes =
            segment.and_then(|segment| slice(&self.data, segment.offset, segment.file_size));
        let mut words = self.arch().words(bytes.unwrap_or_default());
        std::iter::from_fn(move || Some((words.next()?, words.next()?)))
            .take_while(|(tag, _)| *tag != elf::DT_NULL.0 as u64)
            .filter(move |(tag, _)| *tag == wanted.0 as u64)
            .map(|(_, value)| value)
    }

    pub fn is_position_independent_executable(&self) -> bool {
        self.dynamic_values(elf::DT_FLAGS_1).any(|flags| flags & elf::DF_1_PIE.0 != 0)
    }

    /// Whether the loader writes to segments that are otherwise read-only.
    pub fn has_text_relocations(&self) -> bool {
        self.dynamic_values(elf::DT_TEXTREL).next().is_some()
            || self.dynamic_values(elf::DT_FLAGS).any(|flags| flags & elf::DF_TEXTREL.0 != 0)
    }
}

/// A section with a damaged name or extent stays in the list, since others refer to it by index.
fn read_sections<Header: FileHeader<Endian = Endianness>>(
    path: &Path,
    data: &Bytes,
) -> object::Result<Vec<Section>> {
    let file_header = Header::parse(&data[..])?;
    let endian = file_header.endian()?;
    let table = file_header.sections(endian, &data[..])?;

    let mut sections = Vec::with_capacity(table.len());
    for (index, header) in table.iter().enumerate() {
        let empty_if_damaged = |part: object::Result<&[u8]>| match part {
            Ok(bytes) => data.slice_ref(bytes),
            Err(error) => {
                tracing::debug!(?path, index, %error, "a section is damaged");
                Bytes::new()
            }
        };
        sections.push(Section {
            name: empty_if_damaged(table.section_name(endian, header)),
            kind: header.sh_type(endian),
            flags: header.sh_flags(endian).0,
            address: header.sh_addr(endian).into(),
            size: header.sh_size(endian).into(),
            link: header.sh_link(endian) as usize,
            data: empty_if_damaged(header.data(endian, &data[..])),
        });
    }
    Ok(sections)
}
