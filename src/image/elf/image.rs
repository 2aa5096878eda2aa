//! An ELF file's answers to the questions that every format is asked.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use bytes::Bytes;
use memchr::memmem;
use object::elf;

use super::debug_files::Separate;
use super::debug_frame::DebugFrame;
use super::file::{Elf, Section};
use super::relocations::Relocations;
use super::unwind::Tables;
use super::{debug_files, identity, object_file, plan, references, symbols, unloaded, unwind};
use crate::debuggee::{Arch, Registers};
use crate::image::DebugFile;
use crate::image::debug_search::DebugSearch;
use crate::image::format::{
    ImageFormat, ImageKind, LandingPad, LinkSymbol, OwnPointer, ReadWord, UnwindStep,
};
use crate::image::plan::LoadPlan;
use crate::image::references::References;
use crate::image::symbols::SymbolTable;
use crate::image::unloaded::{Imports, Relocated};

pub struct ElfImage {
    file: Arc<Elf>,
    plan: LoadPlan,
    separate_debug_file: OnceLock<Separate>,
    debug_frame: OnceLock<Option<DebugFrame>>,
    relocations: OnceLock<Relocations>,
    has_text_relocations: OnceLock<bool>,
}

impl ElfImage {
    pub fn parse(path: &Path, data: Bytes) -> Result<Self> {
        Elf::parse(path, data).map(Self::new)
    }

    pub(super) fn new(file: Elf) -> Self {
        Self {
            plan: plan::load_plan(&file.headers),
            file: Arc::new(file),
            separate_debug_file: OnceLock::new(),
            debug_frame: OnceLock::new(),
            relocations: OnceLock::new(),
            has_text_relocations: OnceLock::new(),
        }
    }

    fn separate(&self, search: &DebugSearch) -> &Separate {
        self.separate_debug_file.get_or_init(|| debug_files::separate_file(&self.file, search))
    }

    fn debug_frame(&self, search: &DebugSearch) -> Option<&DebugFrame> {
        let read = || match DebugFrame::read(&self.file, &self.file) {
            None if !self.file.has_dwarf() => {
                DebugFrame::read(&self.file, self.separate(search).file.as_ref()?)
            }
            own => own,
        };
        self.debug_frame.get_or_init(read).as_ref()
    }

    fn relocations(&self) -> &Relocations {
        self.relocations.get_or_init(|| Relocations::new(&self.file))
    }

    /// Whether a section has this text in it. `None` if there is no such section.
    fn section_mentions(&self, name: &str, text: &str) -> Option<bool> {
        let section = self.file.section(name)?;
        Some(memmem::find(&section.data, text.as_bytes()).is_some())
    }
}

impl ImageFormat for ElfImage {
    fn path(&self) -> &Path {
        &self.file.path
    }

    fn arch(&self) -> Arch {
        self.file.arch()
    }

    fn kind(&self) -> ImageKind {
        match self.file.headers.kind {
            elf::ET_EXEC => ImageKind::Executable,
            elf::ET_DYN if self.file.is_position_independent_executable() => ImageKind::Executable,
            elf::ET_DYN => ImageKind::Library,
            elf::ET_CORE => ImageKind::Dump,
            _ => ImageKind::Object,
        }
    }

    fn build_id(&self) -> Option<&[u8]> {
        self.file.build_id()
    }

    fn is_rewritten(&self) -> bool {
        identity::is_rewritten(&self.file)
    }

    fn header_size(&self) -> u64 {
        identity::header_size(&self.file)
    }

    fn has_same_header(&self, page: &[u8]) -> bool {
        identity::has_same_header(&self.file, page)
    }

    fn own_pointers(&self) -> Vec<OwnPointer> {
        identity::own_pointers(&self.file, self.relocations())
    }

    fn is_debug_only(&self) -> bool {
        // `objcopy --only-keep-debug` keeps the headers of the sections that it empties.
        let is_emptied_code =
            |section: &Section| section.name == ".text" && section.kind == elf::SHT_NOBITS;
        self.file.sections.iter().any(is_emptied_code)
    }

    fn load_plan(&self) -> &LoadPlan {
        &self.plan
    }

    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.file.bytes_at(address)
    }

    fn unchanging_bytes(&self, address: u64) -> Option<&[u8]> {
        if self.file.segment_at(address)?.has(elf::PF_W) {
            return None;
        }
        let bytes = self.file.bytes_at(address)?;
        if !self.has_text_relocations.get_or_init(|| self.file.has_text_relocations()) {
            return Some(bytes);
        }

        // They end at the next word that the loader writes, which may have begun before `address`.
        let earliest_word = address.saturating_sub(self.arch().word - 1);
        let Some(next) = self.relocations().from(earliest_word).first() else { return Some(bytes) };
        let unchanged = next.address.saturating_sub(address) as usize;
        Some(&bytes[..bytes.len().min(unchanged)])
    }

    fn relocate(&self, bias: u64, imports: &mut Imports) -> Relocated {
        unloaded::relocate(&self.file, self.relocations(), bias, imports)
    }

    fn read_symbols(&self, search: &DebugSearch) -> SymbolTable {
        if self.file.has_symtab() {
            return symbols::merge(&[&self.file]);
        }
        if !self.file.has_dwarf()
            && let Some(debug) = &self.separate(search).file
            && debug.has_symtab()
        {
            return symbols::merge(&[debug, &self.file]);
        }
        match debug_files::embedded_symbols(&self.file) {
            Some(embedded) => symbols::merge(&[&embedded, &self.file]),
            None => symbols::merge(&[&self.file]),
        }
    }

    fn link_symbols(&self, is_wanted: fn(&str) -> bool) -> Result<Vec<LinkSymbol>> {
        object_file::link_symbols(&self.file, is_wanted)
    }

    fn links_name_containing(&self, text: &str) -> bool {
        self.section_mentions(".dynstr", text) == Some(true)
    }

    fn import_at(&self, address: u64) -> Option<&str> {
        let relocations = self.relocations();
        relocations.symbol_name(relocations.at(address)?)
    }

    fn is_import_stub(&self, address: u64) -> Option<bool> {
        // `.plt`, `.plt.sec`, `.plt.got` and `.iplt`.
        let section = self.file.section_at(address)?;
        Some(memmem::find(&section.name, b"plt").is_some())
    }

    fn stub_table_base(&self) -> Option<u64> {
        // mold's stubs count from `.got`, and those of other linkers from `.got.plt`.
        if self.section_mentions(".comment", "mold ") == Some(true) {
            return Some(self.file.section(".got")?.address);
        }
        self.file.dynamic_values(elf::DT_PLTGOT).next()
    }

    fn is_code(&self, address: u64) -> bool {
        // Some linkers put constants in the executable segment, so sections are the finer test.
        if self.file.sections.is_empty() {
            return self.file.segment_at(address).is_some_and(|segment| segment.has(elf::PF_X));
        }
        self.file.section_at(address).is_some_and(Section::is_code)
    }

    fn is_constant(&self, address: u64) -> bool {
        match self.file.section_at(address) {
            Some(section) if section.is_code() => false,
            // These are constants even in a file that is linked without RELRO.
            Some(section) if section.is_relocated_constants() => true,
            _ => self.file.headers.is_read_only(address),
        }
    }

    fn pointer_constants(&self) -> Vec<Range<u64>> {
        self.file.pointer_constants()
    }

    fn read_references(&self) -> References {
        references::into_constants(&self.file, self.relocations())
    }

    fn section_end(&self, address: u64) -> Option<u64> {
        self.file.section_at(address).map(Section::end)
    }

    fn is_built_by_gcc_alone(&self) -> bool {
        // GCC's name proves nothing: its start-up files are linked into Clang's programs too.
        self.section_mentions(".comment", "clang") == Some(false)
    }

    fn function_range(&self, address: u64, search: &DebugSearch) -> Option<Range<u64>> {
        // Data and stubs are not worth a search for a debug file.
        let is_function = || self.is_code(address) && self.is_import_stub(address) != Some(true);
        let debug_frame = || if is_function() { self.debug_frame(search) } else { None };
        Tables { file: &self.file, debug_frame: &debug_frame }.function_range(address)
    }

    fn landing_pads(&self, address: u64) -> Vec<LandingPad> {
        unwind::landing_pads(&self.file, address)
    }

    fn unwind_step(
        &self,
        address: u64,
        registers: &Registers,
        read_word: ReadWord,
        search: &DebugSearch,
    ) -> Option<UnwindStep> {
        let debug_frame = || self.debug_frame(search);
        Tables { file: &self.file, debug_frame: &debug_frame }.step(address, registers, read_word)
    }

    fn has_debug_file_changed(&self) -> bool {
        self.separate_debug_file.get().is_some_and(|separate| separate.watched.has_changed())
    }

    fn dwarf_file(&self, search: &DebugSearch) -> Option<DebugFile> {
        if self.file.has_dwarf() {
            return Some(DebugFile(self.file.clone()));
        }
        let separate = self.separate(search);
        match &separate.file {
            Some(file) if file.has_dwarf() => Some(DebugFile(file.clone())),
            _ => Some(DebugFile(separate.damaged.clone()?)),
        }
    }
}
