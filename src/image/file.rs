//! One executable, library or object file, whatever its format.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::debug_search::DebugSearch;
use super::format::{ImageFormat, ImageKind, LinkSymbol};
use super::references::References;
use super::symbols::SymbolTable;
use super::watched::Watched;

/// A file, with what has been read from it so far. Addresses in it are file addresses.
pub struct Image {
    pub(super) format: Box<dyn ImageFormat>,
    /// Where its separate debug files may be.
    pub(super) search: DebugSearch,
    /// Where the files that its debug info names were sought.
    pub(super) watched: Arc<Watched>,
    symbols: OnceLock<SymbolTable>,
    references: OnceLock<References>,
}

impl Image {
    pub fn new(format: Box<dyn ImageFormat>, search: DebugSearch) -> Self {
        Self {
            format,
            search,
            watched: Arc::default(),
            symbols: OnceLock::new(),
            references: OnceLock::new(),
        }
    }

    pub fn path(&self) -> &Path {
        self.format.path()
    }

    /// Whether it is a program, even a position-independent one, rather than a library.
    pub fn is_executable(&self) -> bool {
        self.format.kind() == ImageKind::Executable
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| self.format.read_symbols(&self.search))
    }

    /// Whether even local data has names, so that a table without one is no vtable.
    pub fn has_all_symbols(&self) -> bool {
        self.symbols().has_local_data()
    }

    /// Whether some symbol that it imports or exports has this text in its name.
    pub fn links_name_containing(&self, text: &str) -> bool {
        self.format.links_name_containing(text)
    }

    /// Whether a new search for its debug files might find others.
    pub(super) fn have_debug_files_changed(&self) -> bool {
        self.format.has_debug_file_changed() || self.watched.has_changed()
    }

    pub(super) fn references(&self) -> &References {
        self.references.get_or_init(|| self.format.read_references())
    }
}

/// A file's defined and undefined symbols whose names are wanted, as a linker sees them.
pub fn link_symbols(image: &Image, is_wanted: fn(&str) -> bool) -> Result<Vec<LinkSymbol>> {
    image.format.link_symbols(is_wanted)
}
