//! A program's whole address space: the debuggee's bytes, completed from its modules' files.

mod read;
mod symbols;
#[cfg(test)]
mod tests;
mod vdso;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};

use super::format::ImageKind;
use super::unloaded::Imports;
use super::{Finder, Module, SymbolKind, formats};
use crate::debuggee::{Arch, Caveat, Debuggee, LoadedModule, Mapping, Thread, mapping_at};

pub struct AddressSpace {
    debuggee: Arc<dyn Debuggee>,
    arch: Arch,
    /// Sorted by base.
    modules: Vec<Module>,
    pub no_debug_info: bool,
    /// False if a dump lists no files, and the loader's own list cannot be read either.
    pub knows_modules: bool,
    /// Set for a file that is read on its own, with no process.
    imports: Option<Imports>,
    /// Read when a stack first leads into it. It is not among the `modules`.
    vdso: OnceLock<Option<Module>>,
}

impl AddressSpace {
    pub fn new(debuggee: Box<dyn Debuggee>, finder: Finder) -> Result<Self> {
        if let Some(exe) = finder.open_exe()?
            && exe.format.kind() == ImageKind::Dump
        {
            let path = exe.path().display();
            bail!("{path} is a core dump, not an executable; pass it with --core");
        }

        let finder = Arc::new(finder);
        let mut space = Self::with_modules(debuggee, Vec::new());
        let listed = space.debuggee.modules().into_iter();
        let modules = listed.map(|loaded| space.new_module(loaded, &finder)).collect();
        space.add_modules(modules);
        space.no_debug_info = finder.no_debug_info;

        if space.modules.is_empty() {
            formats::add_unlisted_modules(&mut space, &finder)?;
            // A dynamic executable on its own means that its libraries could not be found.
            space.knows_modules =
                space.modules.len() > 1 || space.modules.iter().any(Module::is_static);
        } else {
            space.mark_executable();
        }
        Ok(space)
    }

    /// For a caller that knows the modules, and which of them is the executable.
    pub fn with_modules(debuggee: Box<dyn Debuggee>, modules: Vec<Module>) -> Self {
        let mut space = Self {
            arch: debuggee.arch(),
            debuggee: debuggee.into(),
            modules: Vec::new(),
            no_debug_info: false,
            knows_modules: true,
            imports: None,
            vdso: OnceLock::new(),
        };
        space.add_modules(modules);
        space
    }

    pub(super) fn with_imports(self, imports: Imports) -> Self {
        Self { imports: Some(imports), ..self }
    }

    /// A module whose file will be checked against this debuggee. It is not added yet.
    pub(super) fn new_module(&self, loaded: LoadedModule, finder: &Arc<Finder>) -> Module {
        Module::new(self.debuggee(), loaded, finder.clone()).with_debuggee(self.debuggee.clone())
    }

    pub(super) fn add_modules(&mut self, modules: Vec<Module>) {
        self.modules.extend(modules);
        self.modules.sort_by_key(Module::base);
    }

    /// The executable is the module with the entry point or, if that is unknown, the lowest.
    fn mark_executable(&mut self) {
        let entry = formats::entry_point(self.debuggee()).unwrap_or(0);
        let after = self.modules.partition_point(|module| module.base() <= entry);
        self.modules[after.saturating_sub(1)].is_executable = true;
    }

    /// False for a file that is read on its own.
    pub fn has_run(&self) -> bool {
        self.imports.is_none()
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub fn debuggee(&self) -> &dyn Debuggee {
        &*self.debuggee
    }

    /// Those of the debuggee. A `SIGTRAP` is held against the code, which a dump leaves to files.
    pub fn threads(&self) -> Result<Vec<Thread>> {
        let mut threads = self.debuggee.threads()?;
        for thread in &mut threads {
            thread.settle_trap(self.arch.cpu, |pc, code| self.read(pc, code).is_ok());
        }
        Ok(threads)
    }

    /// Those of the debuggee, and one for the files in use that may be other builds.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = self.debuggee.caveats();
        // A core from qemu-user has no build id at all, so there may be dozens.
        let mut unproven = self.search_order().filter_map(Module::unproven_file);
        if let Some(first) = unproven.next() {
            caveats
                .push(Caveat::UnprovenFiles { first: first.to_owned(), others: unproven.count() });
        }
        caveats
    }

    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// Two ranges that cover all modules, and the byte past each, where a vptr can point too. They
    /// leave out the widest gap between two, which is where the heap usually is.
    pub fn module_spans(&self) -> [Range<u64>; 2] {
        let modules = &self.modules;
        let gap_before =
            |index: &usize| modules[*index].base().saturating_sub(modules[index - 1].range().end);
        let (low, high) = modules.split_at((1..modules.len()).max_by_key(gap_before).unwrap_or(0));
        [low, high].map(|part| match (part.first(), part.last()) {
            (Some(first), Some(last)) => first.base()..last.range().end.saturating_add(1),
            _ => 0..0,
        })
    }

    /// The modules in the order in which the loader searches them: the executable first, then the
    /// libraries, which it maps from the top down.
    pub fn search_order(&self) -> impl Iterator<Item = &Module> {
        let executable = self.modules.iter().filter(|module| module.is_executable);
        let libraries = self.modules.iter().rev().filter(|module| !module.is_executable);
        executable.chain(libraries)
    }

    pub fn module_at(&self, address: u64) -> Option<&Module> {
        let address = self.arch.untagged(address);
        let after = self.modules.partition_point(|module| module.base() <= address);
        self.modules[..after].last().filter(|module| module.has_page_at(address))
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        mapping_at(self.debuggee.mappings(), self.arch.untagged(address))
    }

    /// Whether a function pointer points at machine code.
    pub fn is_code(&self, pointer: u64) -> bool {
        let address = self.arch.code_address(pointer);
        if let Some(module) = self.module_at(address)
            && module.plan().is_some()
        {
            return module.is_code(address);
        }
        if self.mapping_at(address).is_some_and(|mapping| mapping.executable) {
            return true;
        }
        self.import_containing(address).is_some_and(|import| import.kind == SymbolKind::Function)
    }
}
