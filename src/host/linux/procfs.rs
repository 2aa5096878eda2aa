//! What `/proc` says about one thread. The formats are those of proc(5).

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// A file in a thread's directory. Every thread has one, though `/proc` lists only processes.
pub(super) fn entry(tid: u32, name: &str) -> PathBuf {
    format!("/proc/{tid}/{name}").into()
}

/// A file in our own directory.
pub(super) fn own_entry(name: &str) -> PathBuf {
    Path::new("/proc/self").join(name)
}

/// The threads of a process. One that exits while they are listed is left out.
pub(super) fn thread_ids(pid: u32) -> io::Result<Vec<u32>> {
    let entries = fs::read_dir(entry(pid, "task"))?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

/// Whether a thread exists and has not exited.
pub(super) fn is_alive(tid: u32) -> bool {
    Status::of(tid).is_some_and(|status| !status.has_exited())
}

/// The text of `/proc/PID/status`: lines of a key, a colon and a value.
pub(super) struct Status(pub(super) String);

impl Status {
    /// `None` once the thread has gone. Anyone who can see a thread may read its status.
    pub fn of(tid: u32) -> Option<Self> {
        let bytes = fs::read(entry(tid, "status")).ok()?;
        Some(Self(String::from_utf8_lossy(&bytes).into()))
    }

    pub fn name(&self) -> &str {
        self.text("Name")
    }

    /// The process that the thread belongs to.
    pub fn process_id(&self) -> Option<u32> {
        self.id("Tgid")
    }

    pub fn parent_id(&self) -> Option<u32> {
        self.id("PPid")
    }

    /// The thread that traces this one.
    pub fn tracer_id(&self) -> Option<u32> {
        self.id("TracerPid")
    }

    /// The real user id.
    pub fn owner(&self) -> Option<u32> {
        self.first_number("Uid")
    }

    pub fn thread_count(&self) -> Option<u32> {
        self.first_number("Threads")
    }

    /// A kernel thread has no address space, and so no line for its size.
    pub fn is_kernel_thread(&self) -> bool {
        self.text("VmSize").is_empty()
    }

    /// Whether it is a zombie (Z) or dead (X).
    pub fn has_exited(&self) -> bool {
        self.text("State").starts_with(['Z', 'X'])
    }

    /// Empty if there is no such line.
    fn text(&self, key: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    fn first_number(&self, key: &str) -> Option<u32> {
        self.text(key).split_whitespace().next()?.parse().ok()
    }

    /// The kernel writes 0 for "none".
    fn id(&self, key: &str) -> Option<u32> {
        self.first_number(key).filter(|id| *id != 0)
    }
}
