//! ELF file and program headers, from a file or from a module's first page in memory.

use anyhow::{Context, Result, bail};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{Endianness, FileKind, elf};

use super::{Arch, Debuggee};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub kind: elf::ProgramType,
    pub flags: elf::ProgramFlags,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub align: u64,
}

impl Segment {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.memory_size)
    }

    pub fn contains(&self, address: u64) -> bool {
        (self.address..self.end()).contains(&address)
    }

    pub fn has(&self, flag: elf::ProgramFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}

pub struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: elf::NoteType,
    pub data: &'a [u8],
}

#[derive(Clone, Debug)]
pub struct Headers {
    pub arch: Arch,
    pub kind: elf::FileType,
    pub entry: u64,
    pub segments: Vec<Segment>,
}

/// The smallest page of any supported target.
pub const PAGE: u64 = 4096;

impl Headers {
    pub fn parse(data: &[u8]) -> Result<Self> {
        match FileKind::parse(data) {
            Ok(FileKind::Elf32) => Self::parse_as::<elf::FileHeader32<Endianness>>(data),
            Ok(FileKind::Elf64) => Self::parse_as::<elf::FileHeader64<Endianness>>(data),
            _ => bail!("it is not an ELF file"),
        }
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(data: &[u8]) -> Result<Self> {
        let header = H::parse(data).context("its ELF header is damaged")?;
        let endian = header.endian()?;
        let segments = header
            .program_headers(endian, data)
            .context("its program headers are damaged or cut off")?
            .iter()
            .map(|segment| Segment {
                kind: segment.p_type(endian),
                flags: segment.p_flags(endian),
                offset: segment.p_offset(endian).into(),
                address: segment.p_vaddr(endian).into(),
                file_size: segment.p_filesz(endian).into(),
                memory_size: segment.p_memsz(endian).into(),
                align: segment.p_align(endian).into(),
            })
            .collect();
        Ok(Self {
            arch: Arch::from_elf(
                header.e_machine(endian),
                header.is_type_64(),
                header.is_big_endian(),
            ),
            kind: header.e_type(endian),
            entry: header.e_entry(endian).into(),
            segments,
        })
    }

    /// The headers and build id of the module mapped at `base`, if the target holds its first page.
    pub fn in_memory(target: &dyn Debuggee, base: u64) -> Option<(Self, Option<Vec<u8>>)> {
        let mut page = [0; PAGE as usize];
        target.read(base, &mut page).ok()?;
        let headers = Self::parse(&page).ok()?;
        let build_id = headers.build_id(&page).map(<[u8]>::to_vec);
        Some((headers, build_id))
    }

    pub fn of_kind(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.of_kind(elf::PT_LOAD)
    }

    /// Whether the program cannot write at a file address once it is relocated.
    pub fn is_read_only(&self, address: u64) -> bool {
        let fixed = self.loads().filter(|segment| !segment.has(elf::PF_W));
        fixed.chain(self.of_kind(elf::PT_GNU_RELRO)).any(|segment| segment.contains(address))
    }

    /// The file address of the ELF header: 0, unless the file must load at a fixed address.
    pub fn first_address(&self) -> u64 {
        self.loads().next().map_or(0, |first| first.address.wrapping_sub(first.offset))
    }

    /// The bytes from the ELF header to the end of the last segment, once loaded.
    pub fn loaded_size(&self) -> u64 {
        self.loads().map(Segment::end).max().unwrap_or(0).saturating_sub(self.first_address())
    }

    /// Every note up to the first that is damaged or cut off.
    pub fn notes<'a>(&self, data: &'a [u8]) -> Vec<Note<'a>> {
        let endian = if self.arch.big_endian { Endianness::Big } else { Endianness::Little };
        let mut notes = Vec::new();
        // Headers that repeat a note segment must not multiply the work.
        let mut unread = data.len();
        for segment in self.of_kind(elf::PT_NOTE) {
            let rest = data.get(segment.offset as usize..).unwrap_or_default();
            let bytes = &rest[..rest.len().min(segment.file_size as usize).min(unread)];
            unread -= bytes.len();
            // A note has the same layout in both ELF classes.
            let parsed =
                NoteIterator::<elf::FileHeader64<Endianness>>::new(endian, segment.align, bytes);
            let Ok(mut parsed) = parsed else { continue };
            while let Ok(Some(note)) = parsed.next() {
                if !note.name().is_empty() {
                    notes.push(Note {
                        owner: note.name(),
                        kind: note.n_type(endian),
                        data: note.desc(),
                    });
                }
            }
        }
        notes
    }

    pub fn build_id<'a>(&self, data: &'a [u8]) -> Option<&'a [u8]> {
        let is_id = |note: &Note| note.owner == b"GNU" && note.kind == elf::NT_GNU_BUILD_ID;
        self.notes(data).into_iter().find(is_id).map(|note| note.data)
    }
}
