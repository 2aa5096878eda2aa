//! ELF file and program headers, from a file or from a module in memory.

mod resident;

use anyhow::{Context, Result, bail};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{Endianness, FileKind, elf};
use tracing::debug;

pub use self::resident::Resident;
use super::Arch;

/// The smallest page of any supported processor.
pub const PAGE: u64 = 4096;

/// A program header, of either ELF class.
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
    fn from_header(header: &impl ProgramHeader<Endian = Endianness>, endian: Endianness) -> Self {
        Self {
            kind: header.p_type(endian),
            flags: header.p_flags(endian),
            offset: header.p_offset(endian).into(),
            address: header.p_vaddr(endian).into(),
            file_size: header.p_filesz(endian).into(),
            memory_size: header.p_memsz(endian).into(),
            align: header.p_align(endian).into(),
        }
    }

    /// The address just past it in memory.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.memory_size)
    }

    pub fn contains(&self, address: u64) -> bool {
        (self.address..self.end()).contains(&address)
    }

    pub fn has(&self, flag: elf::ProgramFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// As much of its contents as a file that may be cut short still has.
    pub(super) fn bytes_in<'a>(&self, file: &'a [u8]) -> &'a [u8] {
        let rest = file.get(self.offset as usize..).unwrap_or_default();
        &rest[..rest.len().min(self.file_size as usize)]
    }
}

/// An entry of a note segment.
pub struct Note<'a> {
    /// Who defines `kind`, such as "GNU" or "CORE".
    pub owner: &'a [u8],
    pub kind: elf::NoteType,
    pub data: &'a [u8],
}

impl Note<'_> {
    fn is_build_id(&self) -> bool {
        self.owner == b"GNU" && self.kind == elf::NT_GNU_BUILD_ID
    }
}

#[derive(Clone, Debug)]
pub struct Headers {
    pub arch: Arch,
    pub kind: elf::FileType,
    pub entry: u64,
    pub segments: Vec<Segment>,
}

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
        let program_headers = header
            .program_headers(endian, data)
            .context("its program headers are damaged or cut off")?;
        let segments = program_headers.iter().map(|raw| Segment::from_header(raw, endian));
        Ok(Self { segments: segments.collect(), ..Self::without_segments(header, endian) })
    }

    fn without_segments(header: &impl FileHeader<Endian = Endianness>, endian: Endianness) -> Self {
        let machine = header.e_machine(endian);
        Self {
            arch: Arch::from_elf(machine, header.is_type_64(), header.is_big_endian()),
            kind: header.e_type(endian),
            entry: header.e_entry(endian).into(),
            segments: Vec::new(),
        }
    }

    /// The architecture of the file that starts with these bytes, which need not reach its program
    /// headers.
    pub fn arch_of(start: &[u8]) -> Result<Arch> {
        match FileKind::parse(start) {
            Ok(FileKind::Elf32) => Self::arch_as::<elf::FileHeader32<Endianness>>(start),
            Ok(FileKind::Elf64) => Self::arch_as::<elf::FileHeader64<Endianness>>(start),
            _ => bail!("it is not an ELF file"),
        }
    }

    fn arch_as<H: FileHeader<Endian = Endianness>>(start: &[u8]) -> Result<Arch> {
        let header = H::parse(start).context("its ELF header is damaged")?;
        Ok(Self::without_segments(header, header.endian()?).arch)
    }

    pub fn of_kind(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.of_kind(elf::PT_LOAD)
    }

    /// Whether the program cannot write at a file address once it is relocated.
    pub fn is_read_only(&self, address: u64) -> bool {
        let never_writable = self.loads().filter(|segment| !segment.has(elf::PF_W));
        let protected_after_relocation = self.of_kind(elf::PT_GNU_RELRO);
        never_writable.chain(protected_after_relocation).any(|segment| segment.contains(address))
    }

    /// The file address of the ELF header: 0, unless the file must load at a fixed address.
    pub fn first_address(&self) -> u64 {
        self.loads().next().map_or(0, |first| first.address.wrapping_sub(first.offset))
    }

    /// The bytes from the ELF header to the end of the last segment, once loaded.
    pub fn loaded_size(&self) -> u64 {
        let end = self.loads().map(Segment::end).max().unwrap_or(0);
        end.saturating_sub(self.first_address())
    }

    /// The offset in the file at which the last segment ends. `None` if there is no segment.
    pub(super) fn end_in_file(&self) -> Option<u64> {
        self.segments.iter().map(|segment| segment.offset.saturating_add(segment.file_size)).max()
    }

    /// The notes of each segment, up to the first that is damaged or cut off.
    pub fn notes<'a>(&self, data: &'a [u8]) -> Vec<Note<'a>> {
        let mut notes = Vec::new();
        // Headers that repeat a note segment must not multiply the work.
        let mut budget = data.len();
        for segment in self.of_kind(elf::PT_NOTE) {
            let present = segment.bytes_in(data);
            let bytes = &present[..present.len().min(budget)];
            budget -= bytes.len();

            let offset = segment.offset;
            if (bytes.len() as u64) < segment.file_size {
                debug!(offset, size = segment.file_size, read = bytes.len(), "notes are cut off");
            }
            if let Err(error) = self.append_notes(bytes, segment.align, &mut notes) {
                debug!(offset, kept = notes.len(), %error, "a damaged note ends its segment");
            }
        }
        notes
    }

    fn append_notes<'a>(
        &self,
        bytes: &'a [u8],
        align: u64,
        notes: &mut Vec<Note<'a>>,
    ) -> object::Result<()> {
        let endian = if self.arch.big_endian { Endianness::Big } else { Endianness::Little };
        // A note has the same layout in both ELF classes.
        let mut parser = NoteIterator::<elf::FileHeader64<Endianness>>::new(endian, align, bytes)?;
        while let Some(note) = parser.next()? {
            // Zeros parse as notes without an owner.
            if !note.name().is_empty() {
                let kind = note.n_type(endian);
                notes.push(Note { owner: note.name(), kind, data: note.desc() });
            }
        }
        Ok(())
    }

    pub fn build_id<'a>(&self, data: &'a [u8]) -> Option<&'a [u8]> {
        self.notes(data).into_iter().find(Note::is_build_id).map(|note| note.data)
    }
}
