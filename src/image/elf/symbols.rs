//! Reading `.symtab` and `.dynsym`.

use object::read::elf::{FileHeader, Sym};
use object::{Endianness, elf, pod};

use super::file::{Elf, Section, by_class};
use crate::image::symbols::{SymbolEntry, SymbolKind, SymbolTable};
use crate::slices::until_nul;

/// Longer names are ignored. The longest in real programs have a few thousand bytes.
const MAX_NAME: usize = 1 << 16;

/// Merges the static and dynamic symbols of a file and its debug files.
pub(super) fn merge(files: &[&Elf]) -> SymbolTable {
    let mut entries = Vec::new();
    let mut string_tables = Vec::new();
    for file in files {
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let Some(table) = file.section_of_kind(kind) else { continue };
            let Some(strings) = file.strings_of(table) else {
                tracing::debug!(path = ?file.path, "a symbol table is damaged: it has no names");
                continue;
            };
            by_class!(file, read_entries(file, table, string_tables.len() as u8, &mut entries));
            string_tables.push(strings.data.clone());
        }
    }
    SymbolTable::new(entries, string_tables, name_at)
}

/// A name from a string table, without a version suffix such as `@GLIBC_2.2.5`. `None` for one
/// that is empty, endless or not text, which nothing could be looked up by.
pub(super) fn name_at(strings: &[u8], offset: u32) -> Option<&str> {
    let rest = strings.get(offset as usize..)?;
    let versioned = until_nul(&rest[..rest.len().min(MAX_NAME)]);
    let length = memchr::memchr(b'@', versioned).unwrap_or(versioned.len());
    if length == 0 || length == MAX_NAME {
        return None;
    }
    str::from_utf8(&versioned[..length]).ok()
}

/// As many whole symbols as the section holds.
pub(super) fn raw_symbols<Header: FileHeader>(table: &Section) -> &[Header::Sym] {
    let count = table.data.len() / size_of::<Header::Sym>();
    pod::slice_from_bytes(&table.data, count).map_or(&[], |(symbols, _)| symbols)
}

fn read_entries<Header: FileHeader<Endian = Endianness>>(
    file: &Elf,
    table: &Section,
    string_table: u8,
    entries: &mut Vec<SymbolEntry>,
) {
    let endian = file.endian();
    for symbol in raw_symbols::<Header>(table) {
        let value: u64 = symbol.st_value(endian).into();
        if value == 0 || symbol.is_absolute(endian) {
            continue;
        }
        let kind = match symbol.st_type() {
            // An undefined function has a value where its PLT stub stands for its address.
            elf::STT_FUNC if symbol.is_undefined(endian) => SymbolKind::Import,
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT if !symbol.is_undefined(endian) => SymbolKind::Data,
            _ => continue,
        };
        entries.push(SymbolEntry {
            address: if kind == SymbolKind::Data { value } else { file.arch().code_address(value) },
            size: symbol.st_size(endian).into(),
            string_table,
            name_offset: symbol.st_name(endian),
            kind,
            is_local: symbol.is_local(),
        });
    }
}
