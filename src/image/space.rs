//! A program's whole address space: the target's bytes, completed from its modules' files.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::unloaded::{IMPORT_SIZE, Imports};
use super::{Finder, Module, Symbol, SymbolKind, link_map};
use crate::debuggee::headers::PAGE;
use crate::debuggee::{AT_ENTRY, Arch, Debuggee, Fault, Mapping, mapping_at};

/// The most that is read in one piece. The constants of the largest programs are a tenth of it.
const MAX_BYTES: u64 = 512 << 20;

pub struct AddressSpace {
    target: Box<dyn Debuggee>,
    arch: Arch,
    /// Sorted by base.
    modules: Vec<Module>,
    pub no_debug_info: bool,
    /// False if a dump lists no files, and the loader's own list cannot be read either.
    pub knows_modules: bool,
    /// Set for a file that is read on its own, with no process.
    imports: Option<Imports>,
}

impl AddressSpace {
    pub fn new(target: Box<dyn Debuggee>, finder: Finder) -> Result<Self> {
        let finder = Arc::new(finder);
        if let Some(path) = &finder.exe {
            let image = finder
                .open(path)
                .with_context(|| format!("cannot read the executable {}", path.display()))?;
            let is_core = image.elf.headers.kind == object::elf::ET_CORE;
            ensure!(
                !is_core,
                "{} is a core dump, not an executable; pass it with --core",
                path.display()
            );
        }
        let modules = target
            .modules()
            .into_iter()
            .map(|loaded| Module::new(&*target, loaded, finder.clone()))
            .collect();
        let mut space = Self::with_modules(target, modules, finder.no_debug_info);
        if space.modules.is_empty() {
            space.modules.extend(link_map::executable(space.debuggee(), &finder)?);
            let libraries = space
                .modules
                .first()
                .map(|executable| link_map::libraries(&space, executable, &finder));
            space.modules.extend(libraries.into_iter().flatten());
            space.modules.sort_by_key(Module::base);
            let is_static = |it: &Module| {
                it.headers().is_some_and(|it| it.of_kind(object::elf::PT_INTERP).next().is_none())
            };
            space.knows_modules = space.modules.len() > 1 || space.modules.iter().any(is_static);
        } else {
            let entry = space.target.auxv(AT_ENTRY).unwrap_or(0);
            let position =
                space.modules.partition_point(|module| module.base() <= entry).saturating_sub(1);
            space.modules[position].is_executable = true;
        }
        Ok(space)
    }

    pub(super) fn with_modules(
        target: Box<dyn Debuggee>,
        mut modules: Vec<Module>,
        no_debug_info: bool,
    ) -> Self {
        modules.sort_by_key(Module::base);
        Self {
            arch: target.arch(),
            target,
            modules,
            no_debug_info,
            knows_modules: true,
            imports: None,
        }
    }

    pub(super) fn with_imports(self, imports: Imports) -> Self {
        Self { imports: Some(imports), ..self }
    }

    /// False for a file that is read on its own.
    pub fn has_run(&self) -> bool {
        self.imports.is_none()
    }

    /// The symbol of another file that a made-up address stands for.
    pub fn import_containing(&self, address: u64) -> Option<Symbol<'_>> {
        let imports = self.imports.as_ref()?;
        let number = address.checked_sub(imports.start)? / IMPORT_SIZE;
        let name = imports.names.get(number as usize)?;
        let is_data = (imports.is_data)(name);
        let kind = if is_data { SymbolKind::Data } else { SymbolKind::Function };
        Some(Symbol {
            name,
            address: imports.start + number * IMPORT_SIZE,
            size: IMPORT_SIZE,
            kind,
        })
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub fn debuggee(&self) -> &dyn Debuggee {
        &*self.target
    }

    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    pub fn module_at(&self, address: u64) -> Option<&Module> {
        let address = self.arch.untagged(address);
        let before =
            &self.modules[..self.modules.partition_point(|module| module.base() <= address)];
        before.last().filter(|module| module.range().contains(&address))
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        mapping_at(self.target.mappings(), self.arch.untagged(address))
    }

    /// Fills the whole buffer or fails. The address may carry a tag.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        let mut address = self.arch.untagged(address);
        if address.checked_add(buffer.len() as u64).is_none() {
            return Err(Fault::Unmapped);
        }
        if self.target.read(address, buffer).is_ok() {
            return Ok(());
        }
        // A dump holds some pages of a module, and leaves the others to its file.
        let mut rest = buffer;
        while !rest.is_empty() {
            let (page, after) = rest.split_at_mut(rest.len().min((PAGE - address % PAGE) as usize));
            if let Err(fault) = self.target.read(address, page) {
                let module = self.module_at(address).ok_or(fault)?;
                let is_loaded = || module.segments().any(|(range, _)| range.contains(&address));
                let stored =
                    module.unchanging_bytes(address).and_then(|bytes| bytes.get(..page.len()));
                page.copy_from_slice(
                    stored.ok_or_else(|| if is_loaded() { Fault::NotDumped } else { fault })?,
                );
            }
            address += page.len() as u64;
            rest = after;
        }
        Ok(())
    }

    /// As many of the `limit` bytes at an address as can be read.
    pub fn read_up_to(&self, address: u64, limit: usize) -> Vec<u8> {
        let mut bytes = vec![0; limit];
        let (mut filled, mut step) = (0, limit);
        while step > 0 && filled < limit {
            let end = limit.min(filled + step);
            match self.read(address.wrapping_add(filled as u64), &mut bytes[filled..end]) {
                Ok(()) => filled = end,
                Err(_) => step = (end - filled) / 2,
            }
        }
        bytes.truncate(filled);
        bytes
    }

    /// As much of a range as can be read, without a copy where the target has it in one piece.
    pub fn bytes(&self, range: Range<u64>) -> Cow<'_, [u8]> {
        let size = range.end.saturating_sub(range.start).min(MAX_BYTES) as usize;
        let in_file = || self.module_at(range.start)?.unchanging_bytes(range.start);
        match self.target.borrow(range.start).or_else(in_file).and_then(|bytes| bytes.get(..size)) {
            Some(bytes) => Cow::Borrowed(bytes),
            None => Cow::Owned(self.read_up_to(range.start, size)),
        }
    }

    /// An integer of one to eight bytes.
    pub fn unsigned(&self, address: u64, size: u64) -> Result<u64, Fault> {
        let bytes = &mut [0; 8][..size as usize];
        self.read(address, bytes).map(|()| self.arch.unsigned(bytes))
    }

    pub fn signed(&self, address: u64, size: u64) -> Result<i64, Fault> {
        let bytes = &mut [0; 8][..size as usize];
        self.read(address, bytes).map(|()| self.arch.signed(bytes))
    }

    /// A pointer-sized word, as stored.
    pub fn word(&self, address: u64) -> Result<u64, Fault> {
        if (self.arch.word, self.arch.big_endian) == (8, false)
            && let Some(bytes) = self.target.borrow(address).and_then(<[u8]>::first_chunk)
            && self.has_run()
        {
            return Ok(u64::from_le_bytes(*bytes));
        }
        self.unsigned(address, self.arch.word)
    }

    /// A pointer, without its tag.
    pub fn pointer(&self, address: u64) -> Result<u64, Fault> {
        self.word(address).map(|word| self.arch.untagged(word))
    }

    /// A string that ends within `limit` bytes.
    pub fn c_string(&self, address: u64, limit: usize) -> Option<Vec<u8>> {
        [limit.min(128), limit].into_iter().find_map(|size| {
            let mut bytes = self.read_up_to(address, size);
            bytes.truncate(memchr::memchr(0, &bytes)?);
            Some(bytes)
        })
    }

    /// Whether a function pointer points at machine code.
    pub fn is_code(&self, pointer: u64) -> bool {
        let address = self.arch.code_address(pointer);
        match self.module_at(address) {
            Some(module) if module.headers().is_some() => module.is_code(address),
            _ => {
                self.mapping_at(address).is_some_and(|mapping| mapping.executable)
                    || self
                        .import_containing(address)
                        .is_some_and(|it| it.kind == SymbolKind::Function)
            }
        }
    }

    /// Every name of exactly this address.
    pub fn symbols_at(&self, address: u64) -> Vec<Symbol<'_>> {
        let imported =
            || Vec::from_iter(self.import_containing(address).filter(|it| it.address == address));
        self.module_at(address).map_or_else(imported, |module| module.symbols_at(address))
    }

    /// The symbols whose extent covers this address.
    pub fn symbols_containing(&self, address: u64) -> Vec<Symbol<'_>> {
        let imported = || Vec::from_iter(self.import_containing(address));
        self.module_at(address).map_or_else(imported, |module| module.symbols_containing(address))
    }

    /// The modules in the order in which the loader searches them: the executable first.
    pub fn search_order(&self) -> impl Iterator<Item = &Module> {
        let (executable, libraries): (Vec<_>, Vec<_>) =
            self.modules.iter().partition(|module| module.is_executable);
        executable.into_iter().chain(libraries.into_iter().rev())
    }

    /// The first definition of a name in any module. This opens modules until one has it.
    pub fn find_symbol(&self, name: &str, kind: SymbolKind) -> Option<Symbol<'_>> {
        self.search_order().find_map(|module| module.symbols_named(name, kind).into_iter().next())
    }
}
