//! Describing an executable or library.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Access;
use super::debuggee::MemoryDebuggee;
use super::image::MemoryImage;
use crate::debuggee::{LoadedModule, MappedFile, Mapping};
use crate::image::seam::{DebugSearch, ImageKind};
use crate::image::{Image, Missing, Module, SymbolKind};

#[derive(Clone)]
pub(super) struct NamedRange {
    pub name: String,
    pub range: Range<u64>,
    pub kind: SymbolKind,
}

/// A module that is given no symbols is a stripped one.
#[derive(Clone)]
pub struct ModuleBuilder {
    pub(super) name: String,
    pub(super) base: u64,
    pub(super) kind: ImageKind,
    pub(super) segments: Vec<Mapping>,
    pub(super) symbols: Vec<NamedRange>,
    pub(super) has_local_symbols: bool,
    /// Each covers the first byte of a word that the loader fills in.
    pub(super) imports: Vec<NamedRange>,
    pub(super) functions: Vec<Range<u64>>,
    pub(super) used_by_code: Vec<u64>,
    has_file: bool,
}

impl ModuleBuilder {
    pub(super) fn new(name: &str, base: u64, kind: ImageKind) -> Self {
        Self {
            name: name.to_owned(),
            base,
            kind,
            segments: Vec::new(),
            symbols: Vec::new(),
            has_local_symbols: true,
            imports: Vec::new(),
            functions: Vec::new(),
            used_by_code: Vec::new(),
            has_file: true,
        }
    }

    /// Maps a range of machine code.
    pub fn code(&mut self, range: Range<u64>) -> &mut Self {
        self.segment(range, Access::ReadExecute)
    }

    /// Maps a range of constants, which is where vtables, typeinfo and their names go.
    pub fn constants(&mut self, range: Range<u64>) -> &mut Self {
        self.segment(range, Access::Read)
    }

    /// Maps a range of variables.
    pub fn writable(&mut self, range: Range<u64>) -> &mut Self {
        self.segment(range, Access::ReadWrite)
    }

    /// Names a constant or a variable. The name is mangled.
    pub fn data_symbol(&mut self, name: &str, range: Range<u64>) -> &mut Self {
        self.symbols.push(NamedRange { name: name.to_owned(), range, kind: SymbolKind::Data });
        self
    }

    /// Names a function, and gives it a [`Self::function_range`] too. The name is mangled.
    pub fn function_symbol(&mut self, name: &str, range: Range<u64>) -> &mut Self {
        self.function_range(range.clone());
        self.symbols.push(NamedRange { name: name.to_owned(), range, kind: SymbolKind::Function });
        self
    }

    /// Gives a function's extent, as unwind tables do even in a stripped file.
    pub fn function_range(&mut self, range: Range<u64>) -> &mut Self {
        self.functions.push(range);
        self
    }

    /// Drops the symbols that it has so far, and keeps its function ranges.
    pub fn strip(&mut self) -> &mut Self {
        self.symbols.clear();
        self
    }

    /// Says that the loader stores the address of the symbol `name` in a word.
    pub fn import(&mut self, name: &str, word: u64) -> &mut Self {
        let range = word..word + 1;
        self.imports.push(NamedRange { name: name.to_owned(), range, kind: SymbolKind::Import });
        self
    }

    /// Says that an instruction forms this address of a constant, as a constructor does.
    pub fn used_by_code(&mut self, address: u64) -> &mut Self {
        self.used_by_code.push(address);
        self
    }

    /// Makes its file one that cannot be found, so that only its mappings are known.
    pub fn without_file(&mut self) -> &mut Self {
        self.has_file = false;
        self
    }

    fn segment(&mut self, range: Range<u64>, access: Access) -> &mut Self {
        assert!(range.start >= self.base, "{range:x?} is below the base of {}", self.name);
        let file = MappedFile { path: self.path(), offset: range.start - self.base };
        self.segments.push(Mapping { file: Some(file), ..access.anonymous_mapping(range) });
        self
    }

    pub(super) fn path(&self) -> PathBuf {
        Path::new("/in-memory").join(&self.name)
    }

    pub(super) fn mappings(&self) -> Vec<Mapping> {
        self.segments.clone()
    }

    pub(super) fn build(&self, debuggee: &MemoryDebuggee) -> Module {
        let file = if self.has_file {
            let format = Box::new(MemoryImage::new(self, debuggee));
            Ok(Arc::new(Image::new(format, DebugSearch::default())))
        } else {
            Err(Missing::NotFound)
        };
        let loaded = LoadedModule { path: self.path(), base: self.base, ..LoadedModule::default() };
        let mut module = Module::new(debuggee, loaded, Arc::default()).with_file(file);
        module.is_executable = self.kind == ImageKind::Executable;
        module
    }
}
