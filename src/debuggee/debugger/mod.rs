//! A program that a debugger holds. Its core or its local process is read directly, since that
//! is many times faster; only a remote one is read through the debugger.

mod direct;
mod pages;

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use tracing::debug;

use self::pages::PageCache;
use super::headers::{Headers, PAGE};
use super::mappings::fault_at;
use super::{
    AT_ENTRY, Arch, Caveat, Cpu, Debuggee, Fault, LoadedModule, Mapping, Signal, Thread,
    mapping_at, sorted_and_disjoint,
};

/// What only the debugger can tell.
pub trait Link: Send + Sync {
    /// Exactly `size` bytes, or `None` if the debugger cannot read them all.
    fn read(&self, address: u64, size: usize) -> Option<Vec<u8>>;

    fn mappings(&self) -> Result<Vec<Mapping>>;

    /// Those that are stopped, each with its last signal, which may be the debugger's own.
    fn threads(&self, cpu: Cpu) -> Result<Vec<Thread>>;

    /// The memory of a local process, opened with the debugger's rights.
    fn open_memory(&self, pid: u32) -> Result<File>;
}

/// The debugger's own account of its program.
pub struct HeldProgram {
    pub pid: u32,
    /// `None` for a live process.
    pub core: Option<PathBuf>,
    /// The ids of the threads that the debugger has not stopped.
    pub running_threads: Vec<u64>,
    /// The executable first.
    pub modules: Vec<LoadedModule>,
}

struct Debugged {
    link: Arc<dyn Link>,
    program: HeldProgram,
    arch: Arch,
    /// The same core or process, where it can be read without the debugger.
    direct: Option<Box<dyn Debuggee>>,

    // What has been asked through the link so far.
    mappings: OnceLock<Vec<Mapping>>,
    threads: OnceLock<Result<Vec<Thread>, String>>,
    pages: PageCache,
}

pub fn open(link: Arc<dyn Link>, program: HeldProgram) -> Result<Box<dyn Debuggee>> {
    let direct = direct::open(&*link, &program);
    let arch = match &direct {
        Some(direct) => direct.arch(),
        None => arch_in_headers(&*link, &program.modules).context(
            "the debugger has loaded no ELF file of this program; give it the executable",
        )?,
    };
    Ok(Box::new(Debugged {
        link,
        program,
        arch,
        direct,
        mappings: OnceLock::new(),
        threads: OnceLock::new(),
        pages: PageCache::default(),
    }))
}

/// The architecture of the first module whose ELF header the debugger can read.
fn arch_in_headers(link: &dyn Link, modules: &[LoadedModule]) -> Option<Arch> {
    for module in modules {
        if let Some(page) = link.read(module.base, PAGE as usize)
            && let Ok(arch) = Headers::arch_of(&page)
        {
            return Some(arch);
        }
    }
    None
}

/// Whether the debugger may have written a breakpoint here, which only its own reads hide.
fn may_hold_breakpoint(mappings: &[Mapping], address: u64) -> bool {
    let Some(mapping) = mapping_at(mappings, address) else { return false };
    // A file's first page is taken to have none: it is read for its headers.
    let is_file_start = mapping.file.as_ref().is_some_and(|file| file.offset == 0);
    let is_first_page = is_file_start && address - mapping.range.start < PAGE;
    mapping.executable && !is_first_page
}

impl Debugged {
    fn threads_through_link(&self) -> Result<Vec<Thread>> {
        let mut threads = self.link.threads(self.arch.cpu)?;
        for thread in &mut threads {
            thread.settle_trap(self.arch.cpu, |pc, code| self.pages.read(&*self.link, pc, code));
            // The debugger itself stops threads with signals, at a breakpoint or on Ctrl-C.
            thread.signal = thread.signal.filter(Signal::is_fatal);
        }
        threads.sort_by_key(|thread| thread.signal.is_none());
        Ok(threads)
    }

    fn mappings_through_link(&self) -> Vec<Mapping> {
        match self.link.mappings() {
            Ok(mappings) => sorted_and_disjoint(mappings),
            Err(error) => {
                debug!(error = ?format!("{error:#}"), "the debugger has no memory map");
                Vec::new()
            }
        }
    }
}

impl Debuggee for Debugged {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        if let Some(direct) = &self.direct {
            // The debugger would fault in a page that our own reader spares the process.
            direct.read(address, buffer)?;
            if self.is_dump() || !may_hold_breakpoint(direct.mappings(), address) {
                return Ok(());
            }
            // A page that was never touched has no breakpoint either.
            if direct.held(address..address.saturating_add(buffer.len() as u64)).is_empty() {
                return Ok(());
            }
        }
        if self.pages.read(&*self.link, address, buffer) {
            Ok(())
        } else {
            Err(fault_at(self.mappings(), address, buffer.len()))
        }
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        self.direct.as_ref()?.borrow(address)
    }

    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        match &self.direct {
            Some(direct) => direct.held(range),
            None => vec![range],
        }
    }

    fn omitted(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.direct.as_ref().map(|direct| direct.omitted(range)).unwrap_or_default()
    }

    fn is_dump(&self) -> bool {
        self.program.core.is_some()
    }

    fn mappings(&self) -> &[Mapping] {
        match &self.direct {
            Some(direct) => direct.mappings(),
            None => self.mappings.get_or_init(|| self.mappings_through_link()),
        }
    }

    fn modules(&self) -> Vec<LoadedModule> {
        let mut modules = self.direct.as_ref().map(|direct| direct.modules()).unwrap_or_default();
        if modules.is_empty() {
            debug!(count = self.program.modules.len(), "took the debugger's list of modules");
            return self.program.modules.clone();
        }
        // The debugger may have found files that we would not, as under its own sysroot.
        for module in &mut modules {
            let same = self.program.modules.iter().find(|listed| listed.base == module.base);
            if let Some(listed) = same {
                // The file that a process has mapped comes before any that the user gave.
                if !self.is_dump() && module.local_paths.is_empty() {
                    module.local_paths.push(module.path.clone());
                }
                module.local_paths.push(listed.path.clone());
                module.debug_file = listed.debug_file.clone();
            }
        }
        modules
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        // Only its tracer can read the registers of a live process.
        if self.is_dump()
            && let Some(core) = &self.direct
        {
            return core.threads();
        }
        let ask = || self.threads_through_link().map_err(|error| error.to_string());
        self.threads.get_or_init(ask).clone().map_err(anyhow::Error::msg)
    }

    fn auxv(&self, key: u64) -> Option<u64> {
        if let Some(direct) = &self.direct
            && let Some(value) = direct.auxv(key)
        {
            return Some(value);
        }
        // The entry point is wanted to tell which module is the executable. Any address in it does.
        let executable = self.program.modules.first()?;
        if key == AT_ENTRY { Some(executable.base) } else { None }
    }

    fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = self.direct.as_ref().map(|direct| direct.caveats()).unwrap_or_default();
        if !self.program.running_threads.is_empty() {
            caveats.push(Caveat::RunningThreads(self.program.running_threads.clone()));
        }
        caveats
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debuggee::maps_text;

    #[test]
    fn breakpoints_lie_in_code_past_a_files_first_page() {
        let mappings = maps_text::parse(
            b"1000-3000 r-xp 0 0:0 1 /program\n\
              3000-4000 rw-p 2000 0:0 1 /program\n\
              8000-9000 rwxp 0 0:0 0\n",
        );
        assert!(!may_hold_breakpoint(&mappings, 0x1fff), "the headers");
        assert!(may_hold_breakpoint(&mappings, 0x2000), "the program's code");
        assert!(!may_hold_breakpoint(&mappings, 0x3000), "its data");
        assert!(may_hold_breakpoint(&mappings, 0x8000), "generated code");
    }
}
