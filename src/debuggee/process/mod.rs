//! A live process on this machine, which either we or a debugger keep stopped.

mod recent;

use std::collections::HashSet;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::elf::NoteType;
use tracing::debug;

use self::recent::RecentBlocks;
use super::auxv::Auxv;
use super::headers::{Headers, PAGE};
use super::mappings::{fault_at, is_readable};
use super::modules::modules_in;
use super::{
    Arch, Caveat, Debuggee, Fault, LoadedModule, Mapping, Registers, Thread, mapping_at, maps_text,
};
use crate::host::process::Process;
use crate::host::tracer::{Tracee, Tracer};

/// Untouched memory is left out in parts of this size.
const TOUCHED_PART_SIZE: u64 = 256 * PAGE;

/// Stops a process for as long as the result lives.
pub fn attach(pid: u32) -> Result<Box<dyn Debuggee>> {
    let process =
        LocalProcess::stop(pid).with_context(|| format!("cannot attach to process {pid}"))?;
    Ok(Box::new(process))
}

pub(super) struct LocalProcess {
    process: Process,
    arch: Arch,
    mappings: Vec<Mapping>,
    deleted_files: HashSet<PathBuf>,
    auxv: Auxv,
    recent: RecentBlocks,
    /// `None` where a debugger is the tracer. It lets the threads go when this is dropped.
    tracer: Option<Tracer>,
}

impl LocalProcess {
    fn stop(pid: u32) -> Result<Self> {
        let tracer = Tracer::stop(pid)?;
        debug!(pid, threads = tracer.tracees().len(), "stopped the process");
        Self::open(Process::new(tracer.live_thread(), None), Some(tracer))
    }

    /// A process that a debugger has stopped. `memory` is what the debugger opened for us.
    pub fn stopped_by_debugger(pid: u32, memory: Option<File>) -> Result<Self> {
        Self::open(Process::new(pid, memory), None)
    }

    fn open(process: Process, tracer: Option<Tracer>) -> Result<Self> {
        let arch = Headers::parse(&process.executable()?)?.arch;
        let maps = process.maps_text()?;
        let auxv = Auxv::decode(arch, &process.auxv()?);
        Ok(Self {
            process,
            arch,
            mappings: maps_text::parse(&maps),
            deleted_files: maps_text::deleted_files(&maps),
            auxv,
            recent: RecentBlocks::new(),
            tracer,
        })
    }

    /// Reads what the program itself could read, and says whether that was all of it.
    fn fetch(&self, address: u64, buffer: &mut [u8]) -> bool {
        if self.process.ignores_page_protection()
            && !is_readable(&self.mappings, address, buffer.len())
        {
            return false;
        }
        self.process.read(address, buffer)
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
        self.tracer.as_ref().map(Tracer::tracees).unwrap_or_default()
    }
}

impl Debuggee for LocalProcess {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        if self.recent.read(address, buffer, |address, buffer| self.fetch(address, buffer)) {
            Ok(())
        } else {
            Err(fault_at(&self.mappings, address, buffer.len()))
        }
    }

    /// Reading untouched pages of a vast reservation would cost the process page tables.
    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        // Only anonymous memory is all zeros until it is touched.
        let mapping = mapping_at(&self.mappings, range.start);
        if mapping.is_none_or(|mapping| mapping.file.is_some()) {
            return vec![range];
        }
        let pages = match self.process.page_map() {
            Ok(pages) => pages,
            Err(error) => {
                debug!(%error, "cannot tell which pages are in use, so all are read");
                return vec![range];
            }
        };

        let mut parts = Vec::new();
        for start in range.clone().step_by(TOUCHED_PART_SIZE as usize) {
            let part = start..range.end.min(start.saturating_add(TOUCHED_PART_SIZE));
            // Where the kernel does not say, nothing may be left out.
            if pages.is_any_touched(&part).unwrap_or(true) {
                parts.push(part);
            }
        }
        parts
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
