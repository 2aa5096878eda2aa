//! Symbols by address and by name.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use bytes::Bytes;
use object::read::elf::{FileHeader, Sym};
use object::{Endianness, elf, pod};
use rustc_hash::FxBuildHasher;

use super::elf::{Elf, Section, by_class};
use crate::slices::until_nul;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Data,
    /// A function of another module, whose address here is its PLT stub.
    Import,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Mangled, without a version suffix.
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
}

impl Symbol<'_> {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }
}

struct Entry {
    address: u64,
    size: u64,
    name: u32,
    strings: u8,
    kind: SymbolKind,
    is_local: bool,
}

pub struct SymbolTable {
    strings: Vec<Bytes>,
    pub(super) has_local_data: bool,
    /// Sorted by address.
    entries: Vec<Entry>,
    /// Sorted (name hash, entry) pairs. Functions are many and rarely sought, so they go apart.
    data_by_name: OnceLock<Vec<(u64, u32)>>,
    functions_by_name: OnceLock<Vec<(u64, u32)>>,
}

/// Longer names are ignored. The longest in real programs have a few thousand bytes.
const MAX_NAME: usize = 1 << 16;

impl SymbolTable {
    /// Merges the static and dynamic symbols of a file and its debug files.
    pub fn new(files: &[&Elf]) -> Self {
        let (mut strings, mut entries) = (Vec::new(), Vec::new());
        for file in files {
            for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
                let Some(table) = file.sections.iter().find(|section| section.kind == kind) else {
                    continue;
                };
                let Some(names) = file.sections.get(table.link) else { continue };
                by_class!(file, read_entries(file, table, strings.len() as u8, &mut entries));
                strings.push(names.data.clone());
            }
        }
        entries.sort_unstable_by_key(|entry| entry.address);
        let has_local_data = entries.iter().any(|it| it.is_local && it.kind == SymbolKind::Data);
        Self {
            strings,
            has_local_data,
            entries,
            data_by_name: OnceLock::new(),
            functions_by_name: OnceLock::new(),
        }
    }

    fn symbol(&self, entry: &Entry) -> Option<Symbol<'_>> {
        let name = name_at(&self.strings[usize::from(entry.strings)], entry.name)?;
        Some(Symbol { name, address: entry.address, size: entry.size, kind: entry.kind })
    }

    /// Every distinct name of exactly this address, sorted.
    pub fn at(&self, address: u64) -> Vec<Symbol<'_>> {
        let first = self.entries.partition_point(|entry| entry.address < address);
        let here = self.entries[first..].iter().take_while(|entry| entry.address == address);
        let mut symbols: Vec<_> = here.filter_map(|entry| self.symbol(entry)).collect();
        symbols.sort_unstable_by_key(|symbol| symbol.name);
        symbols.dedup_by_key(|symbol| symbol.name);
        symbols
    }

    /// The symbols whose own extent covers the address; never a mere neighbour.
    pub fn containing(&self, address: u64) -> Vec<Symbol<'_>> {
        let before =
            &self.entries[..self.entries.partition_point(|entry| entry.address <= address)];
        let nearest = before.iter().rev().take(16).find(|entry| entry.size > 0);
        let mut symbols = nearest.map(|entry| self.at(entry.address)).unwrap_or_default();
        symbols.retain(|symbol| address < symbol.end());
        symbols
    }

    /// The address of the first symbol at or after `address`.
    pub fn next_address(&self, address: u64) -> Option<u64> {
        self.entries
            .get(self.entries.partition_point(|entry| entry.address < address))
            .map(|entry| entry.address)
    }

    /// Every definition of a name. Local symbols of different units can share one.
    pub fn named(&self, name: &str, kind: SymbolKind) -> Vec<Symbol<'_>> {
        let index = match kind {
            SymbolKind::Data => &self.data_by_name,
            SymbolKind::Function => &self.functions_by_name,
            SymbolKind::Import => return Vec::new(),
        };
        let index = index.get_or_init(|| {
            let of_kind = self.entries.iter().zip(0..).filter(|(entry, _)| entry.kind == kind);
            let hashed =
                of_kind.filter_map(|(entry, at)| Some((name_hash(self.symbol(entry)?.name), at)));
            let mut index: Vec<_> = hashed.collect();
            index.sort_unstable();
            index
        });
        let hash = name_hash(name);
        let same_hash = index[index.partition_point(|(other, _)| *other < hash)..]
            .iter()
            .take_while(|(other, _)| *other == hash);
        let mut symbols: Vec<_> = same_hash
            .filter_map(|(_, at)| self.symbol(&self.entries[*at as usize]))
            .filter(|symbol| without_clone_suffix(symbol.name) == name)
            .collect();
        symbols.dedup_by_key(|symbol| symbol.address);
        symbols
    }

    /// All symbols of one kind in address order. One that is both static and dynamic comes twice.
    pub fn all(&self, kind: SymbolKind) -> impl Iterator<Item = Symbol<'_>> {
        self.entries
            .iter()
            .filter(move |entry| entry.kind == kind)
            .filter_map(|entry| self.symbol(entry))
    }
}

fn name_hash(name: &str) -> u64 {
    FxBuildHasher.hash_one(without_clone_suffix(name))
}

/// Drops a suffix by which a compiler or linker renames a whole symbol, as in `.lto_priv.0`.
/// Pieces and specialised copies (`.cold`, `.isra.0`) are other code, and keep theirs.
pub fn without_clone_suffix(name: &str) -> &str {
    const RENAMES: [&str; 4] = ["lto_priv", "llvm", "local", "__uniq"];
    match name.split_once('.') {
        Some((stem, suffix))
            if RENAMES.iter().any(|rename| suffix.starts_with(rename))
                && !suffix.contains("cold") =>
        {
            stem
        }
        _ => name,
    }
}

/// A name from a string table, without its version suffix.
pub(super) fn name_at(strings: &[u8], offset: u32) -> Option<&str> {
    let rest = strings.get(offset as usize..)?;
    let name = until_nul(&rest[..rest.len().min(MAX_NAME)]);
    let name = &name[..memchr::memchr(b'@', name).unwrap_or(name.len())];
    str::from_utf8(name).ok().filter(|name| (1..MAX_NAME).contains(&name.len()))
}

pub(super) fn raw_symbols<H: FileHeader>(table: &Section) -> &[H::Sym] {
    pod::slice_from_bytes(&table.data, table.data.len() / size_of::<H::Sym>())
        .map_or(&[], |(symbols, _)| symbols)
}

fn read_entries<H: FileHeader<Endian = Endianness>>(
    file: &Elf,
    table: &Section,
    strings: u8,
    entries: &mut Vec<Entry>,
) {
    let endian = file.endian();
    for symbol in raw_symbols::<H>(table) {
        let value: u64 = symbol.st_value(endian).into();
        let kind = match (symbol.st_type(), symbol.is_undefined(endian)) {
            _ if value == 0 || symbol.is_absolute(endian) => continue,
            (elf::STT_FUNC, false) => SymbolKind::Function,
            (elf::STT_FUNC, true) => SymbolKind::Import,
            (elf::STT_OBJECT, false) => SymbolKind::Data,
            _ => continue,
        };
        let address =
            if kind == SymbolKind::Data { value } else { file.arch().code_address(value) };
        entries.push(Entry {
            address,
            size: symbol.st_size(endian).into(),
            name: symbol.st_name(endian),
            strings,
            kind,
            is_local: symbol.is_local(),
        });
    }
}
