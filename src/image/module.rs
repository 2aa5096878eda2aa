//! An executable or library at its place in a program. Addresses here are run-time addresses.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use object::elf;

use super::unwind::{self, ReadWord, UnwindStep};
use super::{Elf, Finder, Image, Missing, Symbol, SymbolKind};
use crate::debuggee::Registers;
use crate::debuggee::headers::Headers;
use crate::debuggee::{Arch, Debuggee, LoadedModule};

pub struct Module {
    loaded: LoadedModule,
    arch: Arch,
    pub is_executable: bool,
    /// The headers in memory, which describe the module even when its file is missing.
    resident_headers: Option<Headers>,
    /// The end of its file's last mapping, for when it has neither headers nor a file.
    mapped_end: u64,
    /// Where the link map says that its dynamic segment is.
    dynamic_address: Option<u64>,
    finder: Arc<Finder>,
    image: OnceLock<Result<Arc<Image>, Missing>>,
}

impl Module {
    pub(super) fn new(
        target: &dyn Debuggee,
        mut loaded: LoadedModule,
        finder: Arc<Finder>,
    ) -> Self {
        let (resident_headers, build_id) = Headers::in_memory(target, loaded.base).unzip();
        loaded.build_id = build_id.flatten().or(loaded.build_id);
        let mappings = target.mappings();
        let from_base =
            &mappings[mappings.partition_point(|mapping| mapping.range.start < loaded.base)..];
        let own = from_base.iter().take_while(|mapping| {
            mapping.file.as_ref().is_some_and(|file| file.path == loaded.path)
        });
        Self {
            mapped_end: own.last().map_or(loaded.base, |mapping| mapping.range.end),
            loaded,
            arch: target.arch(),
            is_executable: false,
            resident_headers,
            dynamic_address: None,
            finder,
            image: OnceLock::new(),
        }
    }

    /// Adds the evidence by which a file is checked where the dump has no header for it.
    pub(super) fn with_dynamic_address(mut self, address: u64) -> Self {
        self.dynamic_address = Some(address);
        self
    }

    /// Gives the module a file that needs no search.
    pub(super) fn with_image(self, image: Arc<Image>) -> Self {
        Self { image: OnceLock::from(Ok(image)), ..self }
    }

    /// As the program saw it.
    pub fn path(&self) -> &Path {
        &self.loaded.path
    }

    /// The file name, for display.
    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn base(&self) -> u64 {
        self.loaded.base
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.loaded.build_id.as_deref()
    }

    /// Finds and opens the file on first use.
    pub fn image(&self) -> Option<&Arc<Image>> {
        self.image
            .get_or_init(|| {
                self.finder.find(&self.loaded, self.is_executable, |file| self.is_same_build(file))
            })
            .as_ref()
            .ok()
    }

    /// The file, if it has been asked for.
    pub fn opened_image(&self) -> Option<&Arc<Image>> {
        self.image.get()?.as_ref().ok()
    }

    /// The executable that the user named, if it was passed over as another build.
    pub fn rejected_exe(&self) -> Option<&Path> {
        let used = &self.opened_image().filter(|_| self.is_executable)?.elf.path;
        self.finder.exe.as_deref().filter(|named| named != used)
    }

    /// Why the file is missing, if it has been asked for.
    pub fn missing(&self) -> Option<&Missing> {
        self.image.get()?.as_ref().err()
    }

    pub(super) fn is_same_build(&self, file: &Elf) -> bool {
        let bias = self.base().wrapping_sub(file.headers.first_address());
        let dynamic = || {
            file.headers
                .of_kind(elf::PT_DYNAMIC)
                .next()
                .map(|segment| segment.address.wrapping_add(bias))
        };
        file.arch() == self.arch
            && match (self.build_id(), &self.resident_headers) {
                (Some(id), _) => file.build_id() == Some(id),
                (None, Some(headers)) => {
                    file.headers.loads().eq(headers.loads()) && file.headers.entry == headers.entry
                }
                (None, None) => {
                    self.dynamic_address.is_none_or(|address| dynamic() == Some(address))
                }
            }
    }

    pub(super) fn headers(&self) -> Option<&Headers> {
        self.resident_headers.as_ref().or_else(|| Some(&self.image()?.elf.headers))
    }

    pub fn range(&self) -> Range<u64> {
        self.base()
            ..self.headers().map_or(self.mapped_end, |headers| {
                self.base().saturating_add(headers.loaded_size())
            })
    }

    fn bias(&self) -> u64 {
        self.base().wrapping_sub(self.headers().map_or(0, Headers::first_address))
    }

    pub fn to_file(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias())
    }

    pub fn to_runtime(&self, file_address: u64) -> u64 {
        file_address.wrapping_add(self.bias())
    }

    /// The loaded segments, each with its flags.
    pub(super) fn segments(&self) -> impl Iterator<Item = (Range<u64>, elf::ProgramFlags)> {
        let loads = self.headers().into_iter().flat_map(Headers::loads);
        loads.map(|load| (self.to_runtime(load.address)..self.to_runtime(load.end()), load.flags))
    }

    pub fn writable_segments(&self) -> impl Iterator<Item = Range<u64>> {
        self.segments().filter(|(_, flags)| flags.0 & elf::PF_W.0 != 0).map(|(range, _)| range)
    }

    pub fn is_code(&self, address: u64) -> bool {
        match self.image() {
            Some(image) => image.elf.is_code(self.to_file(address)),
            None => self
                .segments()
                .any(|(range, flags)| range.contains(&address) && flags.0 & elf::PF_X.0 != 0),
        }
    }

    /// `None` where the file or its sections are missing.
    pub fn is_in_plt(&self, address: u64) -> Option<bool> {
        let section = self.image()?.elf.section_at(self.to_file(address))?;
        Some(section.name.windows(3).any(|part| part == b"plt"))
    }

    /// Whether this is data that the program cannot write.
    pub fn is_constant(&self, address: u64) -> bool {
        let address = self.to_file(address);
        match (self.image(), self.headers()) {
            (Some(image), _) => {
                image.elf.is_constant(address) && !image.elf.holds_only_code(address)
            }
            (None, Some(headers)) => headers.is_read_only(address),
            (None, None) => true,
        }
    }

    /// A quick test that needs no file: false only where the headers rule a constant out.
    pub fn may_be_constant(&self, address: u64) -> bool {
        let Some(headers) = self.headers() else { return true };
        // Without RELRO, relocated constants lie among the variables. So may the copies that the
        // loader makes in an executable.
        let separates_constants =
            !self.is_executable && headers.of_kind(elf::PT_GNU_RELRO).next().is_some();
        !separates_constants || headers.is_read_only(self.to_file(address))
    }

    /// At least the size of its thread-local data in one thread.
    pub fn thread_local_size(&self) -> u64 {
        let blocks = self.headers().into_iter().flat_map(|headers| headers.of_kind(elf::PT_TLS));
        blocks
            .map(|block| block.memory_size.saturating_add(block.align))
            .fold(0, u64::saturating_add)
    }

    /// The address from which position-independent i386 stubs count. mold takes it to be `.got`.
    pub fn stub_table_base(&self) -> Option<u64> {
        let file = &self.image()?.elf;
        let is_mold = file
            .section(".comment")
            .is_some_and(|comment| memchr::memmem::find(&comment.data, b"mold ").is_some());
        let base = if is_mold {
            file.section(".got")?.address
        } else {
            file.dynamic().into_iter().find(|(tag, _)| *tag == elf::DT_PLTGOT.0 as u64)?.1
        };
        Some(self.to_runtime(base))
    }

    /// The function around an address, by the unwind tables, which stripping leaves in place.
    pub fn described_function(&self, address: u64) -> Option<Range<u64>> {
        let range = unwind::function_range(&self.image()?.elf, self.to_file(address))?;
        Some(self.to_runtime(range.start)..self.to_runtime(range.end))
    }

    /// The caller of a frame that is running the instruction at `address`.
    pub fn unwind_step(
        &self,
        address: u64,
        registers: &Registers,
        read_word: ReadWord,
    ) -> Option<UnwindStep> {
        unwind::step(&self.image()?.elf, self.to_file(address), registers, read_word)
    }

    /// The constants that can hold addresses, as vtables and typeinfo do.
    pub fn vtable_ranges(&self) -> Vec<Range<u64>> {
        let in_sections =
            self.image().map(|image| image.elf.pointer_constants()).filter(|it| !it.is_empty());
        let ranges = in_sections.unwrap_or_else(|| {
            let relocated = self.headers().into_iter().flat_map(|it| it.of_kind(elf::PT_GNU_RELRO));
            relocated.take(8).map(|segment| segment.address..segment.end()).collect()
        });
        ranges
            .into_iter()
            .map(|range| self.to_runtime(range.start)..self.to_runtime(range.end))
            .collect()
    }

    /// Where the nameless constant that goes on from `address` must end, at the latest.
    pub fn end_of_constant(&self, address: u64) -> u64 {
        let (Some(image), address) = (self.image(), self.to_file(address)) else { return u64::MAX };
        let referenced = image.references().next_after(address);
        let section_end =
            image.elf.section_at(address.wrapping_sub(1)).map(|section| section.end());
        let ends = [referenced, section_end, image.symbols().next_address(address)];
        ends.into_iter().flatten().min().map_or(u64::MAX, |end| self.to_runtime(end))
    }

    /// Whether an instruction forms this address of a constant.
    pub fn is_used_by_code(&self, address: u64) -> bool {
        self.image().is_some_and(|image| {
            image.references().by_code.binary_search(&self.to_file(address)).is_ok()
        })
    }

    pub fn is_built_by_gcc_alone(&self) -> bool {
        let comment = self.image().and_then(|image| image.elf.section(".comment"));
        comment.is_some_and(|comment| memchr::memmem::find(&comment.data, b"clang").is_none())
    }

    /// Whether these bytes can be read from the file, where a dump leaves them out.
    pub fn file_holds(&self, range: &Range<u64>) -> bool {
        self.unchanging_bytes(range.start)
            .is_some_and(|bytes| bytes.len() as u64 >= range.end - range.start)
    }

    /// The file's bytes from `address` on, if they cannot have changed since it was loaded.
    pub(super) fn unchanging_bytes(&self, address: u64) -> Option<&[u8]> {
        let (image, address) = (self.image()?, self.to_file(address));
        let bytes = image.elf.bytes_at(address).filter(|_| {
            image.elf.segment_at(address).is_some_and(|segment| !segment.has(elf::PF_W))
        })?;
        if !image.elf.has_text_relocations() {
            return Some(bytes);
        }
        let next = image.relocations().from(address.saturating_sub(self.arch.word - 1)).first();
        Some(
            &bytes[..bytes
                .len()
                .min(next.map_or(u64::MAX, |next| next.address.saturating_sub(address)) as usize)],
        )
    }

    fn placed<'a>(&'a self, symbols: impl FnOnce(&'a Image) -> Vec<Symbol<'a>>) -> Vec<Symbol<'a>> {
        let mut symbols = self.image().map(|image| symbols(image)).unwrap_or_default();
        symbols.iter_mut().for_each(|symbol| symbol.address = self.to_runtime(symbol.address));
        symbols
    }

    /// Every name of exactly this address.
    pub fn symbols_at(&self, address: u64) -> Vec<Symbol<'_>> {
        self.placed(|image| image.symbols().at(self.to_file(address)))
    }

    /// The symbols whose extent covers this address.
    pub fn symbols_containing(&self, address: u64) -> Vec<Symbol<'_>> {
        self.placed(|image| image.symbols().containing(self.to_file(address)))
    }

    pub fn symbols_named(&self, name: &str, kind: SymbolKind) -> Vec<Symbol<'_>> {
        self.placed(|image| image.symbols().named(name, kind))
    }

    /// All symbols of one kind whose mangled name passes, in address order.
    pub fn symbols_where(
        &self,
        kind: SymbolKind,
        passes: impl Fn(&str) -> bool,
    ) -> Vec<Symbol<'_>> {
        let mut symbols =
            self.placed(|image| image.symbols().all(kind).filter(|it| passes(it.name)).collect());
        symbols.sort_by_key(|symbol| (symbol.address, symbol.name));
        symbols.dedup_by_key(|symbol| (symbol.address, symbol.name));
        symbols
    }

    /// The symbol whose address the loader stores in this word.
    pub fn import_at(&self, address: u64) -> Option<&str> {
        let relocations = self.image()?.relocations();
        relocations.symbol_name(relocations.at(self.to_file(address))?)
    }
}
