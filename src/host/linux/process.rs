//! Reading another process on this machine, and finding out about the one that started us.

use std::fs::{self, File};
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::{env, iter};

use anyhow::{Context, Result};
use bytes::Bytes;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::pages::PageMap;
use super::procfs::{Status, entry, own_entry};
use crate::host::file;

/// How far a tracer may be from the debugger: gdb traces by itself, and lldb through an
/// `lldb-server` that it starts. One more generation allows for a shell between the two.
const TRACER_GENERATIONS: usize = 3;

/// Another process. Nothing here stops it, or changes it.
pub struct Process {
    /// A thread that is alive. The main one may have exited, and then shows no memory.
    tid: u32,
    /// The file at [`memory_path`], where someone with more rights opened it.
    memory: Option<File>,
}

impl Process {
    pub fn new(tid: u32, memory: Option<File>) -> Self {
        Self { tid, memory }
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

    /// Fills the whole buffer, or returns false. The kernel's error would not say why: it is the
    /// same for a page that is not mapped and for one that cannot be read.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        if let Some(memory) = &self.memory {
            return memory.read_exact_at(buffer, address).is_ok();
        }
        let Ok(base) = usize::try_from(address) else { return false };
        let len = buffer.len();
        let thread = Pid::from_raw(self.tid as i32);
        let remote = [RemoteIoVec { base, len }];
        process_vm_readv(thread, &mut [IoSliceMut::new(buffer)], &remote) == Ok(len)
    }

    /// Whether [`Self::read`] also gives up pages that the program itself may not read.
    pub fn ignores_page_protection(&self) -> bool {
        self.memory.is_some()
    }

    pub fn page_map(&self) -> io::Result<PageMap> {
        PageMap::open(self.tid)
    }

    /// The kernel's own link to the file that is mapped at exactly this range, which outlives the
    /// file's name. Only root may follow those in `map_files`, but the owner may follow `exe`.
    pub fn link_to_mapped_file(&self, range: &Range<u64>) -> Option<PathBuf> {
        let link = entry(self.tid, &format!("map_files/{:x}-{:x}", range.start, range.end));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::memory::reserve;

    fn ourselves() -> Process {
        Process::new(std::process::id(), None)
    }

    #[test]
    fn a_read_gives_the_bytes_or_fails() {
        let original = *b"some bytes";
        let mut copy = [0; 10];
        assert!(ourselves().read(original.as_ptr() as u64, &mut copy));
        assert_eq!(copy, original);
        assert!(!ourselves().read(0, &mut copy), "the first page is never mapped");
    }

    #[test]
    fn a_page_is_touched_once_it_is_written() {
        const SIZE: usize = 1 << 16;
        let buffer = reserve(SIZE).unwrap();
        let start = buffer.as_ptr() as u64;
        let range = start..start + SIZE as u64;
        let pages = ourselves().page_map().unwrap();
        assert!(!pages.is_any_touched(&range).unwrap());

        // SAFETY: the byte lies in the buffer, to which nothing else refers.
        unsafe { buffer.as_mut_ptr().add(SIZE - 1).write_volatile(1) };
        assert!(pages.is_any_touched(&range).unwrap());
    }
}
