//! Symbols by address and by name.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use bytes::Bytes;
use rustc_hash::FxBuildHasher;

/// How many symbols are looked through, back from an address, for one that has a size.
const MAX_SIZELESS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Data,
    /// A function of another module, whose address here is its stub.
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

/// A symbol whose name is still in the file. A program can have millions, and few are ever named.
pub struct SymbolEntry {
    pub address: u64,
    pub size: u64,
    /// Which of the string tables has its name.
    pub string_table: u8,
    pub name_offset: u32,
    pub kind: SymbolKind,
    pub is_local: bool,
}

/// Reads the name at an offset of a string table. `None` if there is no usable name there.
pub type ReadName = fn(&[u8], u32) -> Option<&str>;

pub struct SymbolTable {
    /// Sorted by address.
    entries: Vec<SymbolEntry>,
    string_tables: Vec<Bytes>,
    read_name: ReadName,
    has_local_data: bool,
    /// Functions are many and rarely sought by name, so they have an index apart. Both are sorted.
    data_by_name: OnceLock<Vec<HashedName>>,
    functions_by_name: OnceLock<Vec<HashedName>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HashedName {
    hash: u64,
    /// In `entries`.
    position: u32,
}

impl SymbolTable {
    pub fn new(
        mut entries: Vec<SymbolEntry>,
        string_tables: Vec<Bytes>,
        read_name: ReadName,
    ) -> Self {
        entries.sort_unstable_by_key(|entry| entry.address);
        let is_local_data = |entry: &SymbolEntry| entry.is_local && entry.kind == SymbolKind::Data;
        Self {
            has_local_data: entries.iter().any(is_local_data),
            entries,
            string_tables,
            read_name,
            data_by_name: OnceLock::new(),
            functions_by_name: OnceLock::new(),
        }
    }

    pub(super) fn has_local_data(&self) -> bool {
        self.has_local_data
    }

    /// Every distinct name of exactly this address, sorted.
    pub fn at(&self, address: u64) -> Vec<Symbol<'_>> {
        let here = self.entries_from(address).iter().take_while(|entry| entry.address == address);
        let mut symbols: Vec<_> = here.filter_map(|entry| self.symbol(entry)).collect();
        symbols.sort_unstable_by_key(|symbol| symbol.name);
        symbols.dedup_by_key(|symbol| symbol.name);
        symbols
    }

    /// The symbols whose own extent covers the address; never a mere neighbour.
    pub fn containing(&self, address: u64) -> Vec<Symbol<'_>> {
        let after = self.entries.partition_point(|entry| entry.address <= address);
        let mut backwards = self.entries[..after].iter().rev().take(MAX_SIZELESS);
        let Some(nearest) = backwards.find(|entry| entry.size > 0) else { return Vec::new() };

        let mut symbols = self.at(nearest.address);
        symbols.retain(|symbol| address < symbol.end());
        symbols
    }

    /// The address of the first symbol at or after `address`.
    pub fn next_address(&self, address: u64) -> Option<u64> {
        self.entries_from(address).first().map(|entry| entry.address)
    }

    /// Every definition of a name. Local symbols of different units can share one.
    pub fn named(&self, name: &str, kind: SymbolKind) -> Vec<Symbol<'_>> {
        let index = match kind {
            SymbolKind::Data => &self.data_by_name,
            SymbolKind::Function => &self.functions_by_name,
            SymbolKind::Import => return Vec::new(),
        };
        let index = index.get_or_init(|| self.index_by_name(kind));

        let hash = name_hash(name);
        let first = index.partition_point(|other| other.hash < hash);
        let same_hash = index[first..].iter().take_while(|other| other.hash == hash);
        let mut symbols: Vec<_> = same_hash
            .filter_map(|other| self.symbol(&self.entries[other.position as usize]))
            .filter(|symbol| without_clone_suffix(symbol.name) == name)
            .collect();
        symbols.dedup_by_key(|symbol| symbol.address);
        symbols
    }

    /// All symbols of one kind in address order. One that is in two of a file's tables comes twice.
    pub fn all(&self, kind: SymbolKind) -> impl Iterator<Item = Symbol<'_>> {
        let of_kind = self.entries.iter().filter(move |entry| entry.kind == kind);
        of_kind.filter_map(|entry| self.symbol(entry))
    }

    fn entries_from(&self, address: u64) -> &[SymbolEntry] {
        &self.entries[self.entries.partition_point(|entry| entry.address < address)..]
    }

    fn symbol(&self, entry: &SymbolEntry) -> Option<Symbol<'_>> {
        let strings = &self.string_tables[usize::from(entry.string_table)];
        let name = (self.read_name)(strings, entry.name_offset)?;
        Some(Symbol { name, address: entry.address, size: entry.size, kind: entry.kind })
    }

    fn index_by_name(&self, kind: SymbolKind) -> Vec<HashedName> {
        let mut index = Vec::new();
        for (entry, position) in self.entries.iter().zip(0..) {
            if entry.kind == kind
                && let Some(symbol) = self.symbol(entry)
            {
                index.push(HashedName { hash: name_hash(symbol.name), position });
            }
        }
        index.sort_unstable();
        index
    }
}

fn name_hash(name: &str) -> u64 {
    FxBuildHasher.hash_one(without_clone_suffix(name))
}

/// Drops a suffix by which a compiler or linker renames a whole symbol, as in `.lto_priv.0`.
/// Pieces and specialised copies (`.cold`, `.isra.0`) are other code, and keep theirs.
pub fn without_clone_suffix(name: &str) -> &str {
    const RENAMES: [&str; 4] = ["lto_priv", "llvm", "local", "__uniq"];
    let Some((stem, suffix)) = name.split_once('.') else { return name };
    let is_renamed = RENAMES.iter().any(|rename| suffix.starts_with(rename));
    if is_renamed && !suffix.contains("cold") { stem } else { name }
}
