//! Reading another process on this machine, and finding out about the one that started us.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, iter};

use anyhow::{Context, Result};
use bytes::Bytes;

pub use super::memory::{Extents, Memory, Recollection, Unreadable};
use super::procfs::{self, Status, entry, mapped_file_link, own_entry};
use crate::host::file;

/// How far a tracer may be from the debugger: gdb traces by itself, and lldb through an
/// `lldb-server` that it starts. One more generation allows for a shell between the two.
const TRACER_GENERATIONS: usize = 3;

/// Another process. Nothing here stops it, or changes it.
pub struct Process {
    /// A thread that is alive. The main one may have exited, and then shows no memory.
    tid: u32,
}

impl Process {
    pub fn new(tid: u32) -> Self {
        Self { tid }
    }

    /// Finds a thread that is alive, and prefers the main one as a tracer does.
    pub fn running(pid: u32) -> Self {
        let threads = procfs::thread_ids(pid).unwrap_or_default();
        Self::new(threads.into_iter().find(|tid| procfs::is_alive(*tid)).unwrap_or(pid))
    }

    /// The contents of its executable, even if that has been deleted.
    pub fn executable(&self) -> Result<Bytes> {
        self.read_entry("exe", |path| file::map(&File::open(path)?))
    }

    /// Its memory map, as the kernel prints it.
    pub fn maps_text(&self) -> Result<Vec<u8>> {
        self.read_entry("maps", |path| fs::read(path))
    }

    /// Its auxiliary vector, in its own word size.
    pub fn auxv(&self) -> Result<Vec<u8>> {
        self.read_entry("auxv", |path| fs::read(path))
    }

    fn read_entry<T>(&self, name: &str, read: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
        let path = entry(self.tid, name);
        read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// `maps` is its [`Self::maps_text`]. `file` is the one at [`memory_path`], where someone with
    /// more rights opened it.
    pub fn memory(
        &self,
        maps: &[u8],
        file: Option<File>,
        earlier: Arc<Recollection>,
    ) -> Result<Memory> {
        Memory::open(self.tid, maps, file, earlier)
            .with_context(|| format!("cannot read {}", memory_path(self.tid).display()))
    }

    /// The kernel's own link to the file that is mapped at exactly this range, which outlives the
    /// file's name. Only root may follow those in `map_files`, but the owner may follow `exe`.
    pub fn link_to_mapped_file(&self, range: &Range<u64>) -> Option<PathBuf> {
        let link = mapped_file_link(self.tid, range);
        let executable = entry(self.tid, "exe");
        if link.read_link().ok() == executable.read_link().ok() {
            Some(executable)
        } else if link.exists() {
            Some(link)
        } else {
            None
        }
    }

    /// The way into its root directory, if it sees other files than we do, as in a container.
    pub fn foreign_root(&self) -> Option<PathBuf> {
        let is_shared = |name| FileId::of(&entry(self.tid, name)) == FileId::of(&own_entry(name));
        if is_shared("root") && is_shared("ns/mnt") { None } else { Some(entry(self.tid, "root")) }
    }
}

#[derive(PartialEq)]
struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// `None` for a link that we may not follow, which is then not one of our own.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { device: metadata.dev(), inode: metadata.ino() })
    }
}

/// The file that holds a process's memory. Under Yama its debugger may open it, but we may not.
pub fn memory_path(pid: u32) -> PathBuf {
    entry(pid, "mem")
}

/// Whether the process that started us traces this one, by itself or through a child.
pub fn is_traced_by_our_parent(pid: u32) -> bool {
    let tracer = Status::of(pid).and_then(|status| Status::of(status.tracer_id()?));
    iter::successors(tracer, |child| Status::of(child.parent_id()?))
        .take(TRACER_GENERATIONS)
        .any(|ancestor| ancestor.process_id() == Some(parent_id()))
}

/// Moves to the directory in which the process that started us now is.
pub fn enter_parents_directory() -> io::Result<()> {
    env::set_current_dir(entry(parent_id(), "cwd"))
}
