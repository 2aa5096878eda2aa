//! A program that a debugger holds. Its core or its local process is read directly, since that
//! is many times faster; only a remote one is read through the debugger.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::Caveat;
use super::headers::{Headers, PAGE};
use super::mappings::{fault_at, sorted_and_disjoint};
use super::procfs::LocalProcess;
use super::status::Status;
use super::{
    AT_ENTRY, Arch, Cpu, Debuggee, Fault, LoadedModule, Mapping, Thread, dump, mapping_at,
};
use crate::locked;

/// Larger reads are scans, whose pages are not asked for again.
const MAX_CACHED_READ: usize = 4 * PAGE as usize;

/// What only the debugger can tell.
pub trait Link: Send + Sync {
    fn read(&self, address: u64, size: usize) -> Option<Vec<u8>>;
    fn mappings(&self) -> Vec<Mapping>;
    fn threads(&self, cpu: Cpu) -> Result<Vec<Thread>>;
    /// `/proc/PID/mem`, opened with the debugger's rights.
    fn memory(&self, pid: u32) -> Option<File>;
}

/// The debugger's own account of its program.
pub struct Held {
    pub pid: u32,
    pub core: Option<PathBuf>,
    /// The executable first.
    pub modules: Vec<LoadedModule>,
}

struct Debugged {
    link: Arc<dyn Link>,
    arch: Arch,
    direct: Option<Box<dyn Debuggee>>,
    is_live: bool,
    modules: Vec<LoadedModule>,
    mappings: OnceLock<Vec<Mapping>>,
    threads: OnceLock<Result<Vec<Thread>, String>>,
    pages: Mutex<FxHashMap<u64, Option<Vec<u8>>>>,
}

pub fn open(link: Arc<dyn Link>, held: Held) -> Result<Box<dyn Debuggee>> {
    let direct = match &held.core {
        // The file may have been replaced since the debugger opened it.
        Some(path) => dump::open(path).ok().filter(|core| is_same_dump(&**core, &*link)),
        None if is_traced_by_our_debugger(held.pid) => {
            let process = LocalProcess::open(held.pid, link.memory(held.pid), None).ok();
            // Without the right to read its memory, no module is found.
            process.filter(|it| !it.modules().is_empty()).map(|it| Box::new(it) as _)
        }
        None => None,
    };
    let in_header = |module: &LoadedModule| {
        Some(Headers::parse(&link.read(module.base, PAGE as usize)?).ok()?.arch)
    };
    let arch =
        direct.as_ref().map(|it| it.arch()).or_else(|| held.modules.iter().find_map(in_header));
    Ok(Box::new(Debugged {
        arch: arch.context(
            "the debugger has loaded no ELF file of this program; give it the executable",
        )?,
        link,
        direct,
        is_live: held.core.is_none(),
        modules: held.modules,
        mappings: OnceLock::new(),
        threads: OnceLock::new(),
        pages: Mutex::default(),
    }))
}

/// The first thread's stack differs from run to run.
fn is_same_dump(core: &dyn Debuggee, link: &dyn Link) -> bool {
    let first = core.threads().ok().and_then(|threads| threads.into_iter().next());
    let stack = first.and_then(|thread| thread.registers.stack_pointer(core.arch().cpu));
    let mut own = [0; 256];
    stack.is_none_or(|at| {
        core.read(at, &mut own).is_err() || link.read(at, own.len()).is_some_and(|it| it == own)
    })
}

/// A remote process's id means nothing here. A local one's tracer is the debugger or its child.
fn is_traced_by_our_debugger(pid: u32) -> bool {
    let tracer = Status::of(pid).and_then(|it| Status::of(it.number("TracerPid")?));
    let ancestors = std::iter::successors(tracer, |it| Status::of(it.number("PPid")?));
    ancestors.take(3).any(|it| it.number("Tgid") == Some(std::os::unix::process::parent_id()))
}

impl Debugged {
    fn read_through_link(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        if buffer.len() > MAX_CACHED_READ {
            buffer.copy_from_slice(&self.link.read(address, buffer.len())?);
            return Some(());
        }
        let (mut pages, mut done) = (locked(&self.pages), 0);
        while done < buffer.len() {
            let at = address.checked_add(done as u64)?;
            let page = pages
                .entry(at / PAGE)
                .or_insert_with(|| self.link.read(at - at % PAGE, PAGE as usize));
            let stored = &page.as_ref()?[(at % PAGE) as usize..];
            let size = stored.len().min(buffer.len() - done);
            buffer[done..done + size].copy_from_slice(&stored[..size]);
            done += size;
        }
        Some(())
    }
}

impl Debuggee for Debugged {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        // Only the debugger hides its breakpoints. A file's first page has none.
        let may_hold_breakpoints = |it: &Mapping| {
            it.executable
                && it
                    .file
                    .as_ref()
                    .is_none_or(|file| file.offset > 0 || address - it.range.start >= PAGE)
        };
        match &self.direct {
            Some(direct)
                if !(self.is_live
                    && mapping_at(direct.mappings(), address)
                        .is_some_and(may_hold_breakpoints)) =>
            {
                direct.read(address, buffer)
            }
            _ => self
                .read_through_link(address, buffer)
                .ok_or_else(|| fault_at(self.mappings(), address, buffer.len())),
        }
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        self.direct.as_ref()?.borrow(address)
    }

    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.direct.as_ref().map_or(vec![range.clone()], |it| it.held(range))
    }

    fn is_dump(&self) -> bool {
        !self.is_live
    }

    fn mappings(&self) -> &[Mapping] {
        match &self.direct {
            Some(direct) => direct.mappings(),
            None => self.mappings.get_or_init(|| sorted_and_disjoint(self.link.mappings())),
        }
    }

    fn modules(&self) -> Vec<LoadedModule> {
        let mut modules = self.direct.as_ref().map(|it| it.modules()).unwrap_or_default();
        if modules.is_empty() {
            return self.modules.clone();
        }
        for module in &mut modules {
            if let Some(found) = self.modules.iter().find(|it| it.base == module.base) {
                module.local_paths.push(found.path.clone());
                module.debug_file = found.debug_file.clone();
            }
        }
        modules
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        if let Some(core) = self.direct.as_ref().filter(|_| !self.is_live) {
            return core.threads();
        }
        let threads = self
            .threads
            .get_or_init(|| self.link.threads(self.arch.cpu).map_err(|it| it.to_string()));
        threads.clone().map_err(anyhow::Error::msg)
    }

    fn auxv(&self, key: u64) -> Option<u64> {
        // Any address in the executable serves to tell which module it is.
        let in_executable = || self.modules.first().filter(|_| key == AT_ENTRY).map(|it| it.base);
        self.direct.as_ref().and_then(|it| it.auxv(key)).or_else(in_executable)
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.direct.as_ref().map(|it| it.caveats()).unwrap_or_default()
    }
}
