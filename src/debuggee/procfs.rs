//! A process on this machine, as `/proc` describes it. Whoever makes one keeps the process stopped.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::IoSliceMut;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::Caveat;
use super::headers::{Headers, PAGE};
use super::mappings::{fault_at, is_readable, mapped_file};
use super::recent::Recent;
use super::status::entry;
use super::tracer::Tracer;
use super::{Arch, Debuggee, Fault, LoadedModule, Mapping, Thread, mapping_at};
use crate::host::file;

pub(super) struct LocalProcess {
    /// A thread that is alive. The main one may have exited, and then shows no memory.
    tid: u32,
    arch: Arch,
    mappings: Vec<Mapping>,
    deleted: HashSet<PathBuf>,
    auxv: Vec<u64>,
    /// `/proc/PID/mem`, where someone with more rights opened it.
    memory: Option<File>,
    recent: Recent,
    /// What only the tracer knows. It lets the threads go when this is dropped.
    tracer: Option<Tracer>,
}

impl LocalProcess {
    pub fn open(tid: u32, memory: Option<File>, tracer: Option<Tracer>) -> Result<Self> {
        let read = |name| {
            fs::read(entry(tid, name)).with_context(|| format!("cannot read /proc/{tid}/{name}"))
        };
        let executable = File::open(entry(tid, "exe"))
            .and_then(|executable| file::map(&executable))
            .with_context(|| format!("cannot read /proc/{tid}/exe"))?;
        let arch = Headers::parse(&executable)?.arch;
        let (maps, auxv) = (read("maps")?, arch.words(&read("auxv")?).collect());
        Ok(Self {
            tid,
            arch,
            mappings: parse_maps(&maps),
            deleted: deleted_files(&maps),
            auxv,
            memory,
            recent: Recent::new(),
            tracer,
        })
    }

    fn fetch(&self, address: u64, buffer: &mut [u8]) -> bool {
        let len = buffer.len();
        match &self.memory {
            // This file also gives up pages that the program may not read.
            Some(memory) => {
                is_readable(&self.mappings, address, len)
                    && memory.read_exact_at(buffer, address).is_ok()
            }
            None => usize::try_from(address).is_ok_and(|base| {
                let (local, remote) = (&mut [IoSliceMut::new(buffer)], [RemoteIoVec { base, len }]);
                process_vm_readv(Pid::from_raw(self.tid as i32), local, &remote) == Ok(len)
            }),
        }
    }

    /// The kernel's own link to a mapped file, which outlives the file's name. Only root may
    /// follow those in `map_files`, but the owner may follow `exe`.
    fn link_to(&self, module: &LoadedModule) -> Option<PathBuf> {
        let range = &mapping_at(&self.mappings, module.base)?.range;
        let link = entry(self.tid, &format!("map_files/{:x}-{:x}", range.start, range.end));
        let executable = entry(self.tid, "exe");
        match link.read_link().ok() == executable.read_link().ok() {
            true => Some(executable),
            false => Some(link).filter(|link| link.exists()),
        }
    }

    fn shares_our_files(&self) -> bool {
        let identity = |path: PathBuf| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        ["root", "ns/mnt"].iter().all(|name| {
            identity(entry(self.tid, name)) == identity(Path::new("/proc/self").join(name))
        })
    }
}

impl Debuggee for LocalProcess {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        let is_filled =
            self.recent.read(address, buffer, |address, buffer| self.fetch(address, buffer));
        if is_filled { Ok(()) } else { Err(fault_at(&self.mappings, address, buffer.len())) }
    }

    /// Reading untouched pages of a vast reservation would cost the process page tables.
    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        const STEP: u64 = 256 * PAGE;
        const PRESENT_OR_SWAPPED: u64 = 3 << 62;
        let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)
            .ok()
            .flatten()
            .map_or(PAGE, |it| it as u64);
        let is_anonymous =
            mapping_at(&self.mappings, range.start).is_some_and(|it| it.file.is_none());
        let Some(map) = File::open(entry(self.tid, "pagemap")).ok().filter(|_| is_anonymous) else {
            return vec![range];
        };
        let is_touched = |part: &Range<u64>| {
            let mut entries = vec![0; ((part.end - part.start).div_ceil(page) * 8) as usize];
            map.read_exact_at(&mut entries, part.start / page * 8).is_err()
                || entries
                    .as_chunks()
                    .0
                    .iter()
                    .any(|it| u64::from_ne_bytes(*it) & PRESENT_OR_SWAPPED != 0)
        };
        range
            .clone()
            .step_by(STEP as usize)
            .map(|start| start..range.end.min(start + STEP))
            .filter(is_touched)
            .collect()
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn modules(&self) -> Vec<LoadedModule> {
        let root = (!self.shares_our_files()).then(|| entry(self.tid, "root"));
        let mut modules = super::modules_in(self);
        for module in &mut modules {
            if self.deleted.contains(&module.path) || root.is_some() {
                let relative = module.path.strip_prefix("/").unwrap_or(&module.path);
                let by_name = root.as_ref().map(|root| root.join(relative));
                module.local_paths = self.link_to(module).into_iter().chain(by_name).collect();
            }
        }
        modules
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        Ok(self.tracer.iter().flat_map(|tracer| tracer.threads(self.arch)).collect())
    }

    fn auxv(&self, key: u64) -> Option<u64> {
        super::auxv_entry(&self.auxv, key)
    }

    fn caveats(&self) -> Vec<Caveat> {
        self.tracer.iter().filter_map(Tracer::caveat).collect()
    }
}

/// Reads the text of `/proc/PID/maps`: range, permissions, offset, device, inode and path.
pub(super) fn parse_maps(text: &[u8]) -> Vec<Mapping> {
    let mapping = |line: &[u8]| {
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let ((start, end), permissions, offset) = (field()?.split_once('-')?, field()?, field()?);
        let number = |digits| u64::from_str_radix(digits, 16).ok();
        let path = fields.nth(2).unwrap_or_default().trim_ascii_start();
        Some(Mapping {
            range: number(start)?..number(end)?,
            readable: permissions.contains('r'),
            writable: permissions.contains('w'),
            executable: permissions.contains('x'),
            file: path.starts_with(b"/").then_some(mapped_file(path, number(offset)?)),
        })
    };
    super::mappings::sorted_and_disjoint(lines(text).filter_map(mapping).collect())
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n')
}

/// The files that were removed or replaced after they were mapped.
fn deleted_files(maps: &[u8]) -> HashSet<PathBuf> {
    let path = |line: &[u8]| {
        let line = line.strip_suffix(b" (deleted)")?;
        Some(OsStr::from_bytes(&line[memchr::memchr(b'/', line)?..]).into())
    };
    lines(maps).filter_map(path).collect()
}
