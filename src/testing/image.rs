//! The file of a made-up module: a file format that is only ever in memory.
//!
//! Its file addresses count from the module's base, as those of a real library do.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ModuleBuilder;
use super::debuggee::MemoryDebuggee;
use crate::debuggee::{Arch, Debuggee, Registers};
use crate::image::seam::{
    DebugSearch, ImageFormat, ImageKind, Imports, LoadPlan, ReadWord, References, Relocated,
    Segment, SymbolEntry, SymbolTable, UnwindStep,
};
use crate::image::{DebugFile, LinkSymbol, SymbolKind};
use crate::slices::until_nul;

pub(super) struct MemoryImage {
    /// Its addresses are run-time addresses.
    module: ModuleBuilder,
    path: PathBuf,
    arch: Arch,
    plan: LoadPlan,
    /// The segments, one after another.
    data: Vec<u8>,
}

impl MemoryImage {
    pub fn new(module: &ModuleBuilder, debuggee: &MemoryDebuggee) -> Self {
        let mut plan = LoadPlan::default();
        let mut data = Vec::new();
        for mapping in &module.segments {
            let range = in_file(module, &mapping.range);
            let offset = data.len() as u64;
            data.extend(debuggee.contents_from(mapping.range.start).unwrap_or_default());

            plan.size = plan.size.max(range.end);
            if !mapping.writable && !mapping.executable {
                plan.relocated_constants.push(range.clone());
            }
            plan.segments.push(Segment {
                range,
                readable: true,
                writable: mapping.writable,
                executable: mapping.executable,
                stored: offset..data.len() as u64,
                alignment: 1,
            });
        }
        Self { module: module.clone(), path: module.path(), arch: debuggee.arch(), plan, data }
    }

    fn segment_at(&self, address: u64) -> Option<&Segment> {
        self.plan.segments.iter().find(|segment| segment.range.contains(&address))
    }

    fn at_runtime(&self, address: u64) -> u64 {
        address.wrapping_add(self.module.base)
    }
}

fn in_file(module: &ModuleBuilder, range: &Range<u64>) -> Range<u64> {
    range.start - module.base..range.end - module.base
}

fn name_at(strings: &[u8], offset: u32) -> Option<&str> {
    str::from_utf8(until_nul(&strings[offset as usize..])).ok()
}

impl ImageFormat for MemoryImage {
    fn path(&self) -> &Path {
        &self.path
    }

    fn arch(&self) -> Arch {
        self.arch
    }

    fn kind(&self) -> ImageKind {
        self.module.kind
    }

    fn build_id(&self) -> Option<&[u8]> {
        None
    }

    fn is_debug_only(&self) -> bool {
        false
    }

    fn load_plan(&self) -> &LoadPlan {
        &self.plan
    }

    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segment_at(address)?;
        let start = segment.stored.start + (address - segment.range.start);
        self.data.get(start as usize..segment.stored.end as usize)
    }

    fn unchanging_bytes(&self, address: u64) -> Option<&[u8]> {
        if self.segment_at(address)?.writable { None } else { self.bytes_at(address) }
    }

    /// Its bytes are written for where it is loaded, so there is nothing to do.
    fn relocate(&self, _bias: u64, _imports: &mut Imports) -> Relocated {
        Relocated::default()
    }

    fn read_symbols(&self, _search: &DebugSearch) -> SymbolTable {
        let mut entries = Vec::new();
        let mut strings = Vec::new();
        for symbol in &self.module.symbols {
            entries.push(SymbolEntry {
                address: symbol.range.start - self.module.base,
                size: symbol.range.end - symbol.range.start,
                string_table: 0,
                name_offset: strings.len() as u32,
                kind: symbol.kind,
                is_local: self.module.has_local_symbols,
            });
            strings.extend(symbol.name.as_bytes());
            strings.push(0);
        }
        SymbolTable::new(entries, vec![strings.into()], name_at)
    }

    fn link_symbols(&self, is_wanted: fn(&str) -> bool) -> Result<Vec<LinkSymbol>> {
        let all = self.module.symbols.iter().chain(&self.module.imports);
        let wanted = all.filter(|symbol| is_wanted(&symbol.name)).map(|symbol| LinkSymbol {
            name: symbol.name.clone(),
            is_defined: symbol.kind != SymbolKind::Import,
            is_weak: false,
        });
        Ok(wanted.collect())
    }

    fn links_name_containing(&self, text: &str) -> bool {
        let mut all = self.module.symbols.iter().chain(&self.module.imports);
        all.any(|symbol| symbol.name.contains(text))
    }

    fn import_at(&self, address: u64) -> Option<&str> {
        let word = self.at_runtime(address);
        let import = self.module.imports.iter().find(|import| import.range.start == word)?;
        Some(&import.name)
    }

    fn is_import_stub(&self, address: u64) -> Option<bool> {
        self.segment_at(address).map(|_| false)
    }

    fn stub_table_base(&self) -> Option<u64> {
        None
    }

    fn is_code(&self, address: u64) -> bool {
        self.segment_at(address).is_some_and(|segment| segment.executable)
    }

    fn is_constant(&self, address: u64) -> bool {
        self.plan.relocated_constants.iter().any(|range| range.contains(&address))
    }

    fn pointer_constants(&self) -> Vec<Range<u64>> {
        self.plan.relocated_constants.clone()
    }

    fn read_references(&self) -> References {
        let by_code = self.module.used_by_code.iter().map(|address| address - self.module.base);
        References::new(by_code.collect(), Vec::new())
    }

    fn section_end(&self, address: u64) -> Option<u64> {
        self.segment_at(address).map(|segment| segment.range.end)
    }

    fn is_built_by_gcc_alone(&self) -> bool {
        false
    }

    fn function_range(&self, address: u64, _search: &DebugSearch) -> Option<Range<u64>> {
        let address = self.at_runtime(address);
        let function = self.module.functions.iter().find(|range| range.contains(&address))?;
        Some(in_file(&self.module, function))
    }

    /// It has no rules for unwinding, so a stack is walked as it is through code that has none.
    fn unwind_step(
        &self,
        _: u64,
        _: &Registers,
        _: ReadWord,
        _: &DebugSearch,
    ) -> Option<UnwindStep> {
        None
    }

    fn dwarf_file(&self, _search: &DebugSearch) -> Option<DebugFile> {
        None
    }
}
