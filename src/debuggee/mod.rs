//! Sources of bytes, mappings and threads: a process, a dump or a debugger.
//!
//! A source returns only what it holds. The image layer adds the bytes that live in files on disk.

// The sources.
mod caveat;
pub mod debugger;
pub mod dump;
pub mod process;

// What they share.
mod arch;
mod auxv;
pub mod headers;
mod mappings;
mod maps_text;
mod modules;
pub mod ranges;
mod registers;
mod signal;

use std::ops::Range;
use std::path::PathBuf;

pub use arch::{Arch, Cpu};
pub use auxv::{AT_ENTRY, AT_SYSINFO, AT_SYSINFO_EHDR};
pub use caveat::Caveat;
pub use mappings::{mapping_at, sorted_and_disjoint};
pub use registers::Registers;
pub use signal::Signal;

/// Why an address cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The program itself could not have read it.
    Unmapped,
    /// The program could, but this source does not hold the bytes.
    NotDumped,
}

/// A range of addresses with one set of permissions.
#[derive(Clone, Debug, Default)]
pub struct Mapping {
    pub range: Range<u64>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    pub file: Option<MappedFile>,
}

impl Mapping {
    /// Whether the program may not even read it. A processor that lets a page be written or run
    /// mostly lets it be read too.
    pub fn is_protected(&self) -> bool {
        !self.readable && !self.writable && !self.executable
    }
}

#[derive(Clone, Debug)]
pub struct MappedFile {
    /// As the program saw it, without any " (deleted)".
    pub path: PathBuf,
    /// Where in the file the mapping starts.
    pub offset: u64,
}

/// An executable or library, as the source describes it.
#[derive(Clone, Debug, Default)]
pub struct LoadedModule {
    /// As the program saw it.
    pub path: PathBuf,
    /// Where its ELF header is mapped.
    pub base: u64,
    /// Set by a source that knows it; otherwise it is read from the header in memory.
    pub build_id: Option<Vec<u8>>,
    /// Local paths to try before `path`: the kernel's link, or the file that a debugger found.
    pub local_paths: Vec<PathBuf>,
    /// Separate debug info that a debugger found.
    pub debug_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub id: u64,
    pub registers: Registers,
    /// Set only on the thread that took the signal.
    pub signal: Option<Signal>,
}

/// A stopped program. Addresses carry no tag.
pub trait Debuggee: Send + Sync {
    fn arch(&self) -> Arch;

    /// Fills the whole buffer or fails. Absent bytes are never zeros.
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault>;

    /// The bytes from `address` to the end of what is stored with them, where no copy is needed.
    fn borrow(&self, _address: u64) -> Option<&[u8]> {
        None
    }

    /// The parts of a range that are worth reading, in order. The rest is zeros that were never
    /// touched, or is [`Self::omitted`].
    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        vec![range]
    }

    /// The parts of a range that the program may have written, and that this source lacks. A
    /// dump does not say why it lacks a whole mapping, so that may never have been touched.
    fn omitted(&self, _range: Range<u64>) -> Vec<Range<u64>> {
        Vec::new()
    }

    fn is_dump(&self) -> bool {
        false
    }

    /// Sorted and disjoint. Empty where the source cannot list them, as with some remote stubs.
    fn mappings(&self) -> &[Mapping];

    /// Empty where the source lists none; the link map then gives them.
    fn modules(&self) -> Vec<LoadedModule>;

    /// The thread that took a signal comes first.
    fn threads(&self) -> anyhow::Result<Vec<Thread>>;

    /// An entry of the auxiliary vector.
    fn auxv(&self, _key: u64) -> Option<u64> {
        None
    }

    /// What the user should know about this source, such as that a dump is cut short.
    fn caveats(&self) -> Vec<Caveat> {
        Vec::new()
    }
}
