//! The words that the dynamic loader fills in, and with what.

use std::ops::Range;

use bytes::Bytes;
use object::read::elf::{Crel, FileHeader, RelrIterator, Sym};
use object::{Endianness, elf, pod};

use super::file::{Elf, Section, by_class};
use super::symbols::{name_at, raw_symbols};
use crate::debuggee::Cpu;

pub(super) struct Relocation {
    /// The word that is written.
    pub address: u64,
    /// The file address that it points to, where this file defines that.
    pub target: Option<u64>,
    /// Added to the symbol's address; `target` includes it.
    pub addend: i64,
    /// The whole symbol is copied here from a library.
    pub is_copy: bool,
    /// `target` is a function that the loader calls, to choose the address that it writes.
    pub is_indirect: bool,
    /// Of its symbol. Offset 0 is the empty name.
    name_offset: u32,
}

pub(super) struct Relocations {
    /// Sorted by address.
    all: Vec<Relocation>,
    strings: Bytes,
}

impl Relocations {
    pub fn new(file: &Elf) -> Self {
        let symbols = file.section_of_kind(elf::SHT_DYNSYM);
        let mut all = by_class!(file, read_all(file, symbols));
        all.sort_by_key(|relocation| relocation.address);

        let strings = symbols.and_then(|table| file.strings_of(table));
        Self { all, strings: strings.map(|section| section.data.clone()).unwrap_or_default() }
    }

    pub fn all(&self) -> &[Relocation] {
        &self.all
    }

    /// Those at or after an address, in order.
    pub fn from(&self, address: u64) -> &[Relocation] {
        &self.all[self.all.partition_point(|relocation| relocation.address < address)..]
    }

    pub fn within(&self, range: Range<u64>) -> &[Relocation] {
        let rest = self.from(range.start);
        &rest[..rest.partition_point(|relocation| relocation.address < range.end)]
    }

    pub fn at(&self, address: u64) -> Option<&Relocation> {
        self.from(address).first().filter(|relocation| relocation.address == address)
    }

    pub fn symbol_name(&self, relocation: &Relocation) -> Option<&str> {
        name_at(&self.strings, relocation.name_offset)
    }
}

/// One processor's numbers for the types of relocation that need telling apart.
struct Types {
    /// The load bias plus the addend.
    relative: elf::RelocationType,
    /// A symbol's address plus the addend.
    absolute: elf::RelocationType,
    copy: elf::RelocationType,
}

impl Types {
    fn of(cpu: Cpu) -> Option<Self> {
        let [relative, absolute, copy] = match cpu {
            Cpu::X86_64 => [elf::R_X86_64_RELATIVE, elf::R_X86_64_64, elf::R_X86_64_COPY],
            Cpu::X86 => [elf::R_386_RELATIVE, elf::R_386_32, elf::R_386_COPY],
            Cpu::Aarch64 => [elf::R_AARCH64_RELATIVE, elf::R_AARCH64_ABS64, elf::R_AARCH64_COPY],
            Cpu::Arm => [elf::R_ARM_RELATIVE, elf::R_ARM_ABS32, elf::R_ARM_COPY],
            Cpu::S390x => [elf::R_390_RELATIVE, elf::R_390_64, elf::R_390_COPY],
            Cpu::Other => return None,
        };
        Some(Self { relative, absolute, copy })
    }
}

fn read_all<Header: FileHeader<Endian = Endianness>>(
    file: &Elf,
    symbols: Option<&Section>,
) -> Vec<Relocation> {
    let Some(types) = Types::of(file.arch().cpu) else { return Vec::new() };
    let symbols = symbols.map(raw_symbols::<Header>).unwrap_or_default();
    let reader = Reader::<Header> { file, types, symbols };

    let mut all = Vec::new();
    // Headers that repeat a section must not multiply the work.
    let mut unread = file.data.len();
    for section in file.sections.iter().filter(|section| section.has(elf::SHF_ALLOC)) {
        let Some(rest) = unread.checked_sub(section.data.len()) else { break };
        unread = rest;
        reader.read_section(section, &mut all);
    }
    all
}

/// Decodes each of ELF's forms of relocation by way of `Crel`, which can hold any of them.
struct Reader<'a, Header: FileHeader> {
    file: &'a Elf,
    types: Types,
    symbols: &'a [Header::Sym],
}

impl<Header: FileHeader<Endian = Endianness>> Reader<'_, Header> {
    fn read_section(&self, section: &Section, all: &mut Vec<Relocation>) {
        let endian = self.file.endian();
        match section.kind {
            elf::SHT_RELA => {
                let is_mips64el = false;
                for entry in self.entries::<Header::Rela>(section) {
                    all.push(self.resolve(Crel::from_rela(entry, endian, is_mips64el)));
                }
            }
            elf::SHT_REL => {
                for entry in self.entries::<Header::Rel>(section) {
                    all.push(self.resolve_with_stored_addend(Crel::from_rel(entry, endian)));
                }
            }
            elf::SHT_RELR => {
                // A bitmap word stands for up to 63 relocations, but each needs a word in the file.
                let most = self.file.data.len() / self.file.arch().word as usize;
                let r_type = self.types.relative;
                for address in RelrIterator::<Header>::new(endian, self.entries(section)).take(most)
                {
                    let entry = Crel { r_offset: address.into(), r_type, ..Crel::default() };
                    all.push(self.resolve_with_stored_addend(entry));
                }
            }
            _ => {}
        }
    }

    fn entries<'data, Entry: pod::Pod>(&self, section: &'data Section) -> &'data [Entry] {
        pod::slice_from_all_bytes(&section.data).unwrap_or_else(|()| {
            tracing::debug!(
                path = ?self.file.path,
                section = ?section.name,
                "a relocation section is damaged: its last entry is cut off"
            );
            &[]
        })
    }

    /// REL and RELR keep the addend in the word itself. For the other types, such as a PLT's, what
    /// is there is no addend.
    fn resolve_with_stored_addend(&self, mut entry: Crel) -> Relocation {
        if entry.r_type == self.types.relative || entry.r_type == self.types.absolute {
            let arch = self.file.arch();
            let stored = self.file.bytes_at(entry.r_offset).unwrap_or_default();
            // Past its stored bytes, a segment is zero.
            entry.r_addend = stored.get(..arch.word as usize).map_or(0, |word| arch.signed(word));
        }
        self.resolve(entry)
    }

    fn resolve(&self, entry: Crel) -> Relocation {
        let endian = self.file.endian();
        // Index 0 stands for no symbol.
        let symbol = if entry.r_sym == 0 { None } else { self.symbols.get(entry.r_sym as usize) };
        let base = match symbol {
            // A thread-local symbol's value is an offset, not an address.
            Some(symbol) if symbol.is_undefined(endian) || symbol.st_type() == elf::STT_TLS => None,
            Some(symbol) => Some(symbol.st_value(endian).into()),
            None if entry.r_type == self.types.relative => Some(0),
            None => None,
        };
        Relocation {
            address: entry.r_offset,
            target: base.map(|base| self.file.arch().offset(base, entry.r_addend)),
            addend: entry.r_addend,
            is_copy: entry.r_type == self.types.copy,
            is_indirect: symbol.is_some_and(|symbol| symbol.st_type() == elf::STT_GNU_IFUNC),
            name_offset: symbol.map_or(0, |symbol| symbol.st_name(endian)),
        }
    }
}
