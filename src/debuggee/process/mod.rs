//! A live process on this machine, which either we or a debugger keep stopped.

mod copy;
mod recent;
mod visit;

use std::collections::HashSet;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use object::elf::NoteType;
use tracing::debug;

use self::copy::{CopiedMemory, Reads};
pub use self::visit::{Pass, Visit};
use super::auxv::Auxv;
use super::headers::Headers;
use super::mappings::fault_at;
use super::modules::modules_in;
use super::{
    Arch, Caveat, Debuggee, Fault, LoadedModule, Mapping, Registers, Thread, mapping_at, maps_text,
};
use crate::host::process::{Process, Recollection, Unreadable};
use crate::host::tracer::{Tracee, Tracer};

pub(super) struct LocalProcess {
    /// It comes first, so that the process is let go before the rest is dropped.
    memory: CopiedMemory,
    process: Process,
    arch: Arch,
    mappings: Vec<Mapping>,
    deleted_files: HashSet<PathBuf>,
    auxv: Auxv,
}

/// How a process is got at.
#[derive(Default)]
struct Access {
    /// `None` unless we have stopped it.
    tracer: Option<Tracer>,
    /// What a debugger opened for us.
    memory_file: Option<File>,
    recollection: Arc<Recollection>,
    /// Where to note what is read.
    reads: Arc<Reads>,
}

impl LocalProcess {
    /// A process that a debugger has stopped. `memory` is what the debugger opened for us.
    pub fn stopped_by_debugger(pid: u32, memory: Option<File>) -> Result<Self> {
        Self::open(Process::new(pid), Access { memory_file: memory, ..Access::default() })
    }

    fn open(process: Process, access: Access) -> Result<Self> {
        let arch = Headers::parse(&process.executable()?)?.arch;
        let maps = process.maps_text()?;
        let auxv = Auxv::decode(arch, &process.auxv()?);
        let memory = process.memory(&maps, access.memory_file, access.recollection)?;
        Ok(Self {
            memory: CopiedMemory::new(memory, access.tracer, access.reads),
            process,
            arch,
            mappings: maps_text::parse(&maps),
            deleted_files: maps_text::deleted_files(&maps),
            auxv,
        })
    }

    /// Ways to a module's file where its own path leads to another file, or to none.
    fn other_paths_to(&self, module: &LoadedModule, foreign_root: Option<&Path>) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let Some(mapping) = mapping_at(&self.mappings, module.base)
            && let Some(link) = self.process.link_to_mapped_file(&mapping.range)
        {
            paths.push(link);
        }
        if let Some(root) = foreign_root {
            paths.push(root.join(module.path.strip_prefix("/").unwrap_or(&module.path)));
        }
        paths
    }

    fn tracees(&self) -> &[Tracee] {
        self.memory.tracer().map(Tracer::tracees).unwrap_or_default()
    }
}

impl Debuggee for LocalProcess {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        self.memory.read(address, buffer).map_err(|reason| match reason {
            Unreadable::Forbidden => Fault::Unmapped,
            Unreadable::OutOfReach => fault_at(&self.mappings, address, buffer.len()),
        })
    }

    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.memory.extents(range).readable.clone()
    }

    fn omitted(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.memory.extents(range).out_of_reach.clone()
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn modules(&self) -> Vec<LoadedModule> {
        let foreign_root = self.process.foreign_root();
        if let Some(root) = &foreign_root {
            debug!(?root, "the process sees other files than vtbl does");
        }
        let mut modules = modules_in(self);
        // A dump may lack a module's first page. What we cannot reach here is shared memory.
        modules.retain(|module| self.read(module.base, &mut [0]) != Err(Fault::NotDumped));
        for module in &mut modules {
            if foreign_root.is_some() || self.deleted_files.contains(&module.path) {
                module.local_paths = self.other_paths_to(module, foreign_root.as_deref());
            }
        }
        modules
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        let mut threads = Vec::new();
        for tracee in self.tracees() {
            let Some(raw) = &tracee.registers else { continue };
            let mut registers = Registers::from_kernel(self.arch, &raw.general);
            if let Some(tls) = &raw.tls {
                registers.add_tls(self.arch, NoteType(tls.note_type), &tls.bytes);
            }
            threads.push(Thread { id: tracee.tid.into(), registers, signal: None });
        }
        Ok(threads)
    }

    fn auxv(&self, key: u64) -> Option<u64> {
        self.auxv.get(key)
    }

    fn caveats(&self) -> Vec<Caveat> {
        let blocked = self.tracees().iter().filter(|tracee| !tracee.has_stopped());
        let ids: Vec<_> = blocked.map(|tracee| tracee.tid).collect();
        if ids.is_empty() { Vec::new() } else { vec![Caveat::BlockedThreads(ids)] }
    }
}
