//! Holding every thread of a process still, in a way that leaves no trace however `vtbl` ends.
//!
//! A thread of our own does the tracing. It never waits for a tracee and never detaches: it exits,
//! and the kernel then lets all of them go, exactly as it does when `vtbl` is killed. A signal at
//! which a tracee had stopped is still delivered, since only `wait` would have consumed it, and a
//! process that was stopped goes back to being stopped.

use std::collections::HashSet;
use std::fs;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::errno::Errno;
use nix::libc;
use nix::sys::ptrace;
use nix::unistd::{Pid, geteuid, gettid};
use object::elf;

use super::Caveat;
use super::status::{Status, entry};
use super::{Arch, Registers, Thread};

/// How long a thread may take to stop. One that takes longer is asleep in the kernel, and will
/// stop before it runs any more of the program.
const PATIENCE: Duration = Duration::from_secs(1);
const TLS_SETS: [elf::NoteType; 2] = [elf::NT_386_TLS, elf::NT_ARM_TLS];

pub(super) struct Tracer {
    /// Never empty.
    tracees: Vec<Tracee>,
    /// Dropping the sender ends the tracing thread, which returns its id.
    tracing: Option<(mpsc::Sender<()>, JoinHandle<Pid>)>,
}

struct Tracee {
    tid: u32,
    /// `None` until it stops.
    general: Option<Vec<u8>>,
    tls: Option<(elf::NoteType, Vec<u8>)>,
}

impl Tracer {
    pub fn stop(pid: u32) -> Result<Self> {
        let (report, outcome) = mpsc::channel();
        let (hold, released) = mpsc::channel::<()>();
        let thread = thread::Builder::new().spawn(move || {
            report.send(stop_all(pid)).ok();
            released.recv().ok();
            gettid()
        })?;
        // Seizing itself blocks for as long as the process is in `execve`.
        let outcome = outcome.recv_timeout(10 * PATIENCE);
        let tracees = outcome.ok().context("it is stuck in the kernel; try again")?;
        let mut tracer = Self { tracees: Vec::new(), tracing: Some((hold, thread)) };
        tracer.tracees = tracees?;
        Ok(tracer)
    }

    pub fn live_thread(&self) -> u32 {
        let stopped = self.tracees.iter().find(|tracee| tracee.general.is_some());
        stopped.unwrap_or(&self.tracees[0]).tid
    }

    pub fn threads(&self, arch: Arch) -> impl Iterator<Item = Thread> {
        self.tracees.iter().filter_map(move |tracee| {
            let mut registers = Registers::from_kernel(arch, tracee.general.as_ref()?);
            if let Some((set, bytes)) = &tracee.tls {
                registers.add_tls(arch, *set, bytes);
            }
            Some(Thread { id: tracee.tid.into(), registers, signal: None })
        })
    }

    pub fn caveat(&self) -> Option<Caveat> {
        let asleep = self.tracees.iter().filter(|tracee| tracee.general.is_none());
        let ids: Vec<_> = asleep.map(|tracee| tracee.tid).collect();
        (!ids.is_empty()).then_some(Caveat::BlockedThreads(ids))
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let Some((hold, thread)) = self.tracing.take() else { return };
        drop(hold);
        // `join` returns a moment before the kernel lets the tracees go.
        let Ok(tid) = thread.join() else { return };
        poll(Instant::now() + PATIENCE, || {
            !fs::exists(format!("/proc/self/task/{tid}")).unwrap_or(false)
        });
    }
}

/// A thread can start another until it stops, so this lists them again until none is new.
fn stop_all(pid: u32) -> Result<Vec<Tracee>> {
    let (mut tracees, mut seen) = (Vec::<Tracee>::new(), HashSet::new());
    let deadline = Instant::now() + PATIENCE;
    loop {
        let listed = thread_ids(pid)?;
        let known = seen.len();
        for &tid in listed.iter().filter(|tid| seen.insert(**tid)) {
            let thread = Pid::from_raw(tid as i32);
            match ptrace::seize(thread, ptrace::Options::empty()) {
                Ok(()) => {
                    ptrace::interrupt(thread).ok();
                    tracees.push(Tracee { tid, general: None, tls: None });
                }
                Err(error) => match Status::of(tid) {
                    Some(status) if !status.has_exited() => bail!(refusal(&status, error)),
                    _ => {}
                },
            }
        }
        poll(deadline.max(Instant::now() + PATIENCE / 10), || {
            tracees.retain_mut(Tracee::check);
            tracees.iter().all(|tracee| tracee.general.is_some())
        });
        // A listing can skip a thread when another exits meanwhile.
        let count = Status::of(pid).and_then(|status| status.number("Threads"));
        let is_whole = count == Some(listed.len() as u32) || Instant::now() > deadline;
        if seen.len() == known && is_whole {
            ensure!(!tracees.is_empty(), "it has exited; for a process that crashed, use --core");
            return Ok(tracees);
        }
        ensure!(Instant::now() < deadline + 5 * PATIENCE, "its threads do not stop; try again");
    }
}

impl Tracee {
    /// Takes its registers if it has stopped, and says whether it is still alive.
    fn check(&mut self) -> bool {
        if self.general.is_none() {
            self.general = register_set(self.tid, elf::NT_PRSTATUS);
            self.tls = TLS_SETS.iter().find_map(|set| Some((*set, register_set(self.tid, *set)?)));
        }
        self.general.is_some() || Status::of(self.tid).is_some_and(|status| !status.has_exited())
    }
}

/// Fails unless the thread has stopped. The layout is the tracee's, which may be a 32-bit one.
fn register_set(tid: u32, set: elf::NoteType) -> Option<Vec<u8>> {
    let mut bytes = vec![0u8; 1024];
    let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel writes at most `iov_len` bytes into `bytes`, which outlives the call.
    let result =
        unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid, set.0 as usize, &raw mut vector) };
    bytes.truncate(vector.iov_len);
    (result == 0).then_some(bytes)
}

fn poll(deadline: Instant, mut is_done: impl FnMut() -> bool) {
    let mut pause = Duration::from_micros(10);
    while !is_done() && Instant::now() < deadline {
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(2));
    }
}

fn thread_ids(pid: u32) -> Result<Vec<u32>> {
    let entries = fs::read_dir(entry(pid, "task")).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => anyhow!("there is no such process; `ps -e` lists them"),
        _ => anyhow!("cannot list its threads: {error}; run vtbl as its owner or with sudo"),
    })?;
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// The kernel answers EPERM to all of these.
fn refusal(status: &Status, error: Errno) -> String {
    let (owner, user) = (status.number("Uid").unwrap_or(0), geteuid());
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if let Some(tracer) = status.number("TracerPid") {
        let name = Status::of(tracer).map_or("a debugger".into(), |it| it.text("Name").to_owned());
        return format!(
            "{name} (process {tracer}) is already tracing it; type `vtbl` there, or detach it \
             first"
        );
    }
    if status.number("Tgid") == Some(std::process::id()) {
        return "that is vtbl itself; `ps -e` lists the other processes".into();
    }
    if status.text("VmSize").is_empty() {
        return "it is a kernel thread, not a program; `ps -e` lists the others".into();
    }
    match yama.trim() {
        "3" => "Yama forbids all tracing (kernel.yama.ptrace_scope is 3); use --core".into(),
        _ if !user.is_root() && owner != user.as_raw() => {
            format!(
                "permission denied: it belongs to user {owner}; run vtbl as that user or with sudo"
            )
        }
        scope @ ("1" | "2") if !user.is_root() => format!(
            "Yama forbids it (kernel.yama.ptrace_scope is {scope}); run vtbl with sudo, or `sudo \
             sysctl kernel.yama.ptrace_scope=0`"
        ),
        _ => format!(
            "{}: it is setuid or not dumpable, or a security policy forbids tracing; run vtbl \
             with sudo, and in a container add --cap-add=SYS_PTRACE",
            error.desc().to_lowercase()
        ),
    }
}
