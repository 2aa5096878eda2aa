//! The words that the dynamic loader fills in, and with what.

use bytes::Bytes;
use object::read::elf::{Crel, FileHeader, RelrIterator, Sym};
use object::{Endianness, elf, pod};

use super::file::{Elf, Section, by_class};
use super::symbols::{name_at, raw_symbols};
use crate::debuggee::Cpu;

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    /// The word that is written.
    pub address: u64,
    /// The file address that it points to, where this file defines that.
    pub target: Option<u64>,
    /// Added to the symbol's address; `target` includes it.
    pub addend: i64,
    /// The whole symbol is copied here from a library.
    pub is_copy: bool,
    name: u32,
}

pub struct Relocations {
    /// Sorted by address.
    all: Vec<Relocation>,
    strings: Bytes,
}

impl Relocations {
    pub(super) fn new(file: &Elf) -> Self {
        let symbols = file.sections.iter().find(|section| section.kind == elf::SHT_DYNSYM);
        let strings = symbols.and_then(|table| file.strings_of(table));
        let mut all = Vec::new();
        // Headers that repeat a section must not multiply the work.
        let mut unread = file.data.len();
        for section in file.sections.iter().filter(|section| section.has(elf::SHF_ALLOC)) {
            let Some(rest) = unread.checked_sub(section.data.len()) else { break };
            unread = rest;
            by_class!(file, read_section(file, section, symbols, &mut all));
        }
        all.sort_by_key(|relocation| relocation.address);
        Self { all, strings: strings.map(|section| section.data.clone()).unwrap_or_default() }
    }

    /// Those at or after an address, in order.
    pub fn from(&self, address: u64) -> &[Relocation] {
        &self.all[self.all.partition_point(|relocation| relocation.address < address)..]
    }

    pub fn within(&self, range: std::ops::Range<u64>) -> &[Relocation] {
        let rest = self.from(range.start);
        &rest[..rest.partition_point(|relocation| relocation.address < range.end)]
    }

    pub fn at(&self, address: u64) -> Option<&Relocation> {
        self.from(address).first().filter(|relocation| relocation.address == address)
    }

    pub fn symbol_name(&self, relocation: &Relocation) -> Option<&str> {
        name_at(&self.strings, relocation.name)
    }
}

fn read_section<H: FileHeader<Endian = Endianness>>(
    file: &Elf,
    section: &Section,
    symbols: Option<&Section>,
    all: &mut Vec<Relocation>,
) {
    let (arch, endian) = (file.arch(), file.endian());
    let symbols = symbols.map(raw_symbols::<H>).unwrap_or_default();
    let stored = |address| Some(arch.signed(file.bytes_at(address)?.get(..arch.word as usize)?));
    let (relative, absolute, copy) = match arch.cpu {
        Cpu::X86_64 => (elf::R_X86_64_RELATIVE, elf::R_X86_64_64, elf::R_X86_64_COPY),
        Cpu::X86 => (elf::R_386_RELATIVE, elf::R_386_32, elf::R_386_COPY),
        Cpu::Aarch64 => (elf::R_AARCH64_RELATIVE, elf::R_AARCH64_ABS64, elf::R_AARCH64_COPY),
        Cpu::Arm => (elf::R_ARM_RELATIVE, elf::R_ARM_ABS32, elf::R_ARM_COPY),
        Cpu::S390x => (elf::R_390_RELATIVE, elf::R_390_64, elf::R_390_COPY),
        Cpu::Other => return,
    };
    let mut push = |entry: Crel, addend_is_stored: bool| {
        let addend = match addend_is_stored {
            true if entry.r_type == relative || entry.r_type == absolute => {
                stored(entry.r_offset).unwrap_or(0)
            }
            _ => entry.r_addend,
        };
        let symbol = symbols.get(entry.r_sym as usize).filter(|_| entry.r_sym != 0);
        let base = match symbol {
            Some(symbol) if symbol.is_undefined(endian) || symbol.st_type() == elf::STT_TLS => None,
            Some(symbol) => Some(symbol.st_value(endian).into()),
            None => (entry.r_type == relative).then_some(0),
        };
        all.push(Relocation {
            address: entry.r_offset,
            target: base.map(|base| arch.offset(base, addend)),
            addend,
            is_copy: entry.r_type == copy,
            name: symbol.map_or(0, |symbol| symbol.st_name(endian)),
        });
    };
    match section.kind {
        elf::SHT_RELA => entries::<H::Rela>(section)
            .iter()
            .for_each(|entry| push(Crel::from_rela(entry, endian, false), false)),
        elf::SHT_REL => entries::<H::Rel>(section)
            .iter()
            .for_each(|entry| push(Crel::from_rel(entry, endian), true)),
        elf::SHT_RELR => {
            // A bitmap word stands for up to 63 relocations, but each needs a word in the file.
            for address in RelrIterator::<H>::new(endian, entries(section))
                .take(file.data.len() / arch.word as usize)
            {
                push(Crel { r_offset: address.into(), r_type: relative, ..Crel::default() }, true);
            }
        }
        _ => {}
    }
}

fn entries<T: pod::Pod>(section: &Section) -> &[T] {
    pod::slice_from_all_bytes(&section.data).unwrap_or_default()
}
