//! Files on disk, and the address space that joins them to a target.

mod archive;
mod debug_file;
mod debug_files;
mod elf;
mod finder;
mod link_map;
mod module;
mod object_file;
mod references;
mod relocations;
mod section;
mod space;
mod symbols;
mod unloaded;
mod unwind;

use std::sync::{Arc, OnceLock};

pub use archive::open as open_link_input;
pub use debug_file::{DebugFile, Supplement};
use debug_files::DebugSearch;
use elf::Elf;
pub use finder::{Finder, ImageCache, Missing};
pub use module::Module;
pub use object_file::{LinkSymbol, link_symbols};
use references::References;
use relocations::Relocations;
pub use section::Contents;
pub use space::AddressSpace;
use symbols::SymbolTable;
pub use symbols::{Symbol, SymbolKind, without_clone_suffix};
pub use unloaded::open as open_unloaded;
pub use unwind::Restored;

/// One executable or library with its separate debug file. Addresses in it are file addresses.
pub struct Image {
    elf: Arc<Elf>,
    search: DebugSearch,
    debug: OnceLock<Option<Arc<Elf>>>,
    symbols: OnceLock<SymbolTable>,
    relocations: OnceLock<Relocations>,
    references: OnceLock<References>,
}

impl Image {
    pub fn new(elf: Elf, search: DebugSearch) -> Self {
        Self {
            elf: Arc::new(elf),
            search,
            debug: OnceLock::new(),
            symbols: OnceLock::new(),
            relocations: OnceLock::new(),
            references: OnceLock::new(),
        }
    }

    /// The file with this one's DWARF or symbols: itself, or a separate one.
    fn debug_file(&self) -> Option<&Arc<Elf>> {
        if self.elf.has_dwarf() {
            return Some(&self.elf);
        }
        self.debug.get_or_init(|| self.search.separate_file(&self.elf).map(Arc::new)).as_ref()
    }

    pub fn path(&self) -> &std::path::Path {
        &self.elf.path
    }

    /// Whether it is a program, even a position-independent one, rather than a library.
    pub fn is_executable(&self) -> bool {
        use object::elf::{DF_1_PIE, DT_FLAGS_1, ET_EXEC};
        let is_pie =
            |(tag, value): &(u64, u64)| *tag == DT_FLAGS_1.0 as u64 && value & DF_1_PIE.0 != 0;
        self.elf.headers.kind == ET_EXEC || self.elf.dynamic().iter().any(is_pie)
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            if self.elf.has_symtab() {
                return SymbolTable::new(&[&self.elf]);
            }
            match self.debug_file().filter(|debug| debug.has_symtab()) {
                Some(debug) => SymbolTable::new(&[debug, &self.elf]),
                None => match debug_files::embedded_symbols(&self.elf) {
                    Some(embedded) => SymbolTable::new(&[&embedded, &self.elf]),
                    None => SymbolTable::new(&[&self.elf]),
                },
            }
        })
    }

    /// Whether even local data has names, so that a table without one is no vtable.
    pub fn has_all_symbols(&self) -> bool {
        self.symbols().has_local_data
    }

    /// Whether some symbol that it imports or exports has this text in its name.
    pub fn links_name_containing(&self, text: &str) -> bool {
        let names = self.elf.section(".dynstr").map_or(&[][..], |section| &section.data);
        memchr::memmem::find(names, text.as_bytes()).is_some()
    }

    pub fn relocations(&self) -> &Relocations {
        self.relocations.get_or_init(|| Relocations::new(&self.elf))
    }

    /// The addresses in constant data that code or data point at. Without symbols, they
    /// are what tells where one constant ends and the next begins.
    fn references(&self) -> &References {
        self.references.get_or_init(|| references::into_constants(&self.elf, self.relocations()))
    }
}
