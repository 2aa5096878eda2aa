//! The seam between this layer and a file format.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::DebugFile;
use super::debug_search::DebugSearch;
use super::plan::LoadPlan;
use super::references::References;
use super::symbols::SymbolTable;
use super::unloaded::{Imports, Relocated};
use crate::debuggee::{Arch, Registers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// A program, even a position-independent one.
    Executable,
    Library,
    /// A compiler's output, which is not linked yet.
    Object,
    /// Some formats store a dump as they store a program.
    Dump,
}

/// What a file format tells about one file. Every address is a file address.
///
/// [`Image`](super::Image) calls each method whose name starts with `read_` once at most.
pub trait ImageFormat: Send + Sync {
    fn path(&self) -> &Path;

    fn arch(&self) -> Arch;

    fn kind(&self) -> ImageKind;

    /// What the linker stamped on this build and no other.
    fn build_id(&self) -> Option<&[u8]>;

    /// Whether a tool has moved its code since it was linked, so that files with other contents
    /// may have its build id.
    fn is_rewritten(&self) -> bool {
        false
    }

    /// How many bytes at its start are a header that stripping may change.
    fn header_size(&self) -> u64 {
        0
    }

    /// Whether the header in a module's first page is this file's, apart from stripping.
    fn has_same_header(&self, _page: &[u8]) -> bool {
        true
    }

    /// Its constants that point into the file itself.
    fn own_pointers(&self) -> Vec<OwnPointer> {
        Vec::new()
    }

    /// Whether it is a debug file, which has its original's id but none of its bytes.
    fn is_debug_only(&self) -> bool;

    fn load_plan(&self) -> &LoadPlan;

    /// The stored bytes from an address to the end of its segment, before relocation.
    fn bytes_at(&self, address: u64) -> Option<&[u8]>;

    /// The stored bytes from an address on that neither the loader nor the program can change.
    fn unchanging_bytes(&self, address: u64) -> Option<&[u8]>;

    /// Does the loader's work for a file that is moved by `bias`, on a copy of its bytes.
    fn relocate(&self, bias: u64, imports: &mut Imports) -> Relocated;

    /// Its symbols, with those of a separate debug file if it is stripped.
    fn read_symbols(&self, search: &DebugSearch) -> SymbolTable;

    /// Its defined and undefined symbols whose names are wanted, as a linker sees them.
    fn link_symbols(&self, is_wanted: fn(&str) -> bool) -> Result<Vec<LinkSymbol>>;

    /// Whether some symbol that it imports or exports has this text in its name.
    fn links_name_containing(&self, text: &str) -> bool;

    /// The symbol whose address the loader stores in this word.
    fn import_at(&self, address: u64) -> Option<&str>;

    /// Whether this is in a stub that jumps to an import. `None` where the file does not say.
    fn is_import_stub(&self, address: u64) -> Option<bool>;

    /// The address from which position-independent i386 stubs count.
    fn stub_table_base(&self) -> Option<u64>;

    fn is_code(&self, address: u64) -> bool;

    /// Whether this is data that the program cannot write once it is relocated.
    fn is_constant(&self, address: u64) -> bool;

    /// The ranges of constants that can hold addresses. Empty where the file does not say.
    fn pointer_constants(&self) -> Vec<Range<u64>>;

    /// The addresses in those ranges that its code and data point at.
    fn read_references(&self) -> References;

    /// The end of the section around an address, past which no constant goes on.
    fn section_end(&self, address: u64) -> Option<u64>;

    /// False also where the file does not name its compilers.
    fn is_built_by_gcc_alone(&self) -> bool;

    /// The function around an address, by the unwind tables, which may be in a separate file.
    fn function_range(&self, address: u64, search: &DebugSearch) -> Option<Range<u64>>;

    /// Where exceptions land in the function around an address, in the order of its calls.
    fn landing_pads(&self, _address: u64) -> Vec<LandingPad> {
        Vec::new()
    }

    /// The caller of a frame that is running the instruction at `address`.
    fn unwind_step(
        &self,
        address: u64,
        registers: &Registers,
        read_word: ReadWord,
        search: &DebugSearch,
    ) -> Option<UnwindStep>;

    /// The file with its DWARF: itself, or a separate one.
    fn dwarf_file(&self, search: &DebugSearch) -> Option<DebugFile>;

    /// Whether anything has changed in the places where a separate file was sought.
    fn has_debug_file_changed(&self) -> bool {
        false
    }
}

/// A word that holds an address in its own file, once it is loaded.
pub struct OwnPointer {
    pub address: u64,
    pub target: u64,
}

/// A named symbol of an object file, or of a linked file's tables.
pub struct LinkSymbol {
    pub name: String,
    pub is_defined: bool,
    /// Weak or local: another file may define the name too.
    pub is_weak: bool,
}

/// The code that runs when a call throws: a `catch`, or the destructors of local variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LandingPad {
    /// The instructions whose exceptions land here. Not all of them are calls.
    pub calls: Range<u64>,
    pub pad: u64,
}

/// Reads a word of the program's memory.
pub type ReadWord<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// What a file's unwind tables say of the caller of one frame.
pub struct UnwindStep {
    /// The stack pointer before the call.
    pub stack_pointer: u64,
    pub return_address: Restored,
    /// By DWARF register number.
    pub general: [Restored; 32],
    /// The frame is the kernel's, and its caller was interrupted rather than making a call.
    pub is_signal_frame: bool,
}

/// A register as the caller had it.
#[derive(Clone, Copy)]
pub enum Restored {
    Value(u64),
    /// The tables have no rule for the register of this number, so the calling convention decides.
    Untouched(usize),
    Lost,
}
