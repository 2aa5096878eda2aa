//! What `/proc` says about one thread. The formats are those of proc(5).

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// A file in a thread's directory. Every thread has one, though `/proc` lists only processes.
pub(super) fn entry(tid: u32, name: &str) -> PathBuf {
    format!("/proc/{tid}/{name}").into()
}

/// The kernel's link to the file that is mapped at exactly this range. Only root may follow it.
pub(super) fn mapped_file_link(tid: u32, range: &Range<u64>) -> PathBuf {
    entry(tid, &format!("map_files/{:x}-{:x}", range.start, range.end))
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

    /// In the status of a main thread, which the kernel goes on counting after it has exited.
    pub fn live_thread_count(&self) -> Option<u32> {
        self.first_number("Threads")?.checked_sub(self.has_exited().into())
    }

    /// How often it has gone to sleep or stopped.
    pub fn sleep_count(&self) -> Option<u64> {
        self.text("voluntary_ctxt_switches").parse().ok()
    }

    pub fn blocked_signals(&self) -> u64 {
        self.signal_set("SigBlk")
    }

    /// The signals with a handler that wait for this thread, or for any of its process.
    pub fn pending_handled_signals(&self) -> u64 {
        (self.signal_set("SigPnd") | self.signal_set("ShdPnd")) & self.signal_set("SigCgt")
    }

    fn signal_set(&self, key: &str) -> u64 {
        u64::from_str_radix(self.text(key), 16).unwrap_or_default()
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

/// The system call in which a thread sleeps, from `/proc/PID/syscall`.
#[derive(Clone)]
pub(super) struct SleepingCall {
    pub number: u64,
    pub arguments: [u64; 6],
    pub stack_pointer: u64,
    pub return_address: u64,
}

impl SleepingCall {
    /// `None` if the thread runs, is in no call, has gone, or is not ours to trace.
    pub fn of(tid: u32) -> Option<Self> {
        let text = fs::read_to_string(entry(tid, "syscall")).ok()?;
        let mut fields = text.split_whitespace();
        let number = fields.next()?.parse().ok()?;
        let hexadecimal = |field: &str| u64::from_str_radix(field.strip_prefix("0x")?, 16).ok();
        let values: Vec<_> = fields.map(hexadecimal).collect::<Option<_>>()?;
        let [arguments @ .., stack_pointer, return_address]: [u64; 8] = values.try_into().ok()?;
        Some(Self { number, arguments, stack_pointer, return_address })
    }
}
