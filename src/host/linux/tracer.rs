//! Holding every thread of a process still, in a way that leaves no trace however `vtbl` ends.
//!
//! A thread of our own does the tracing. It never waits for a tracee and never detaches: it exits,
//! and the kernel then lets all of them go, exactly as it does when `vtbl` is killed. A signal at
//! which a tracee had stopped is still delivered, since only `wait` would have consumed it, and a
//! process that was stopped goes back to being stopped.

use std::collections::HashSet;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::ptrace;
use nix::unistd::{Pid, gettid};

use super::procfs::{self, Status};
use super::refusal::Refusal;

/// How long a thread may take to stop. One that takes longer is asleep in the kernel, and will
/// stop before it runs any more of the program.
const PATIENCE: Duration = Duration::from_secs(1);
/// What a thread that is found after that time still gets.
const PATIENCE_WITH_LATECOMERS: Duration = Duration::from_millis(100);
/// How long a process may go on showing new threads.
const MAX_TIME_TO_LIST: Duration = Duration::from_secs(6);
/// Seizing itself blocks for as long as the process is in `execve`.
const MAX_TIME_TO_STOP: Duration = Duration::from_secs(10);

const FIRST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

// ptrace names a register set by the type of the note that holds it in a core (`linux/elf.h`).
const NT_PRSTATUS: u32 = 1;
const NT_386_TLS: u32 = 0x200;
const NT_ARM_TLS: u32 = 0x401;
/// Larger than any of those sets.
const MAX_REGISTER_SET_SIZE: usize = 1024;

/// Keeps a process stopped for as long as it lives.
pub struct Tracer {
    /// Never empty.
    tracees: Vec<Tracee>,
    _thread: TracingThread,
}

/// One thread of the process.
pub struct Tracee {
    pub tid: u32,
    /// `None` unless it has stopped.
    pub registers: Option<RawRegisters>,
}

/// Registers in the kernel's layout for the tracee, which may be a 32-bit one.
pub struct RawRegisters {
    pub general: Vec<u8>,
    /// The set with the thread pointer, where that is not a general register.
    pub tls: Option<RegisterSet>,
}

pub struct RegisterSet {
    /// The type of the note that holds this set in a core.
    pub note_type: u32,
    pub bytes: Vec<u8>,
}

impl Tracer {
    pub fn stop(pid: u32) -> Result<Self, Refusal> {
        let (report, outcome) = mpsc::channel();
        let (hold, released) = mpsc::channel::<()>();
        let trace = move || {
            // Either fails only when the other end is dropped, which means "let go".
            report.send(stop_all(pid)).ok();
            released.recv().ok();
            gettid()
        };
        let handle = thread::Builder::new().spawn(trace).map_err(Refusal::CannotStartThread)?;

        // A thread that is stuck cannot be joined, so it is left to end by itself.
        let Ok(outcome) = outcome.recv_timeout(MAX_TIME_TO_STOP) else {
            return Err(Refusal::StuckInKernel);
        };
        // Made before the outcome is looked at: a refusal must release those already seized.
        let thread = TracingThread { hold: Some(hold), handle: Some(handle) };
        Ok(Self { tracees: outcome?, _thread: thread })
    }

    pub fn tracees(&self) -> &[Tracee] {
        &self.tracees
    }

    /// A thread through which the process can be read. One that has stopped cannot exit.
    pub fn live_thread(&self) -> u32 {
        let stopped = self.tracees.iter().find(|tracee| tracee.has_stopped());
        stopped.unwrap_or(&self.tracees[0]).tid
    }
}

/// Our thread that holds the tracees. Dropping this returns once they are free.
struct TracingThread {
    /// The thread ends when this is dropped.
    hold: Option<mpsc::Sender<()>>,
    /// The thread returns its own id.
    handle: Option<JoinHandle<Pid>>,
}

impl Drop for TracingThread {
    fn drop(&mut self) {
        drop(self.hold.take());
        let Some(Ok(tid)) = self.handle.take().map(JoinHandle::join) else { return };
        // `join` returns a moment before the kernel lets the tracees go.
        let directory = procfs::own_entry(&format!("task/{tid}"));
        poll_until(Instant::now() + PATIENCE, || !directory.exists());
    }
}

/// A thread can start another until it stops, so this lists them again until none is new.
fn stop_all(pid: u32) -> Result<Vec<Tracee>, Refusal> {
    let started = Instant::now();
    let deadline = started + PATIENCE;
    let mut tracees = Vec::new();
    let mut seen = HashSet::new();
    loop {
        let listed = procfs::thread_ids(pid).map_err(Refusal::of_listing)?;
        let mut has_new_threads = false;
        for &tid in &listed {
            if !seen.insert(tid) {
                continue;
            }
            has_new_threads = true;
            if let Some(tracee) = Tracee::seize(tid)? {
                tracees.push(tracee);
            }
        }
        await_stops(&mut tracees, deadline.max(Instant::now() + PATIENCE_WITH_LATECOMERS));

        // A listing can skip a thread when another exits meanwhile.
        let thread_count = Status::of(pid).and_then(|status| status.thread_count());
        let is_whole = thread_count == Some(listed.len() as u32) || Instant::now() > deadline;
        if is_whole && !has_new_threads {
            return if tracees.is_empty() { Err(Refusal::HasExited) } else { Ok(tracees) };
        }
        if started.elapsed() >= MAX_TIME_TO_LIST {
            return Err(Refusal::ThreadsDoNotStop);
        }
    }
}

/// Takes the registers of each tracee as it stops, and forgets those that exit instead.
fn await_stops(tracees: &mut Vec<Tracee>, deadline: Instant) {
    poll_until(deadline, || {
        tracees.retain_mut(|tracee| {
            if !tracee.has_stopped() {
                tracee.registers = RawRegisters::of_stopped(tracee.tid);
            }
            tracee.has_stopped() || procfs::is_alive(tracee.tid)
        });
        tracees.iter().all(Tracee::has_stopped)
    });
}

impl Tracee {
    /// Starts to trace a thread, and asks it to stop. `None` if it has exited.
    fn seize(tid: u32) -> Result<Option<Self>, Refusal> {
        let thread = Pid::from_raw(tid as i32);
        if let Err(error) = ptrace::seize(thread, ptrace::Options::empty()) {
            return match Status::of(tid) {
                Some(status) if !status.has_exited() => Err(Refusal::of_seizing(&status, error)),
                _ => Ok(None),
            };
        }
        // This fails only if the thread has just exited, which `await_stops` notices.
        ptrace::interrupt(thread).ok();
        Ok(Some(Self { tid, registers: None }))
    }

    pub fn has_stopped(&self) -> bool {
        self.registers.is_some()
    }
}

impl RawRegisters {
    /// `None` unless the thread has stopped.
    fn of_stopped(tid: u32) -> Option<Self> {
        let general = RegisterSet::read(tid, NT_PRSTATUS)?.bytes;
        let tls = RegisterSet::read(tid, NT_386_TLS).or_else(|| RegisterSet::read(tid, NT_ARM_TLS));
        Some(Self { general, tls })
    }
}

impl RegisterSet {
    /// `None` if the thread has not stopped, or its processor has no such set.
    fn read(tid: u32, note_type: u32) -> Option<Self> {
        let mut bytes = vec![0u8; MAX_REGISTER_SET_SIZE];
        let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel writes at most `iov_len` bytes into `bytes`, which outlives the call.
        let result = unsafe {
            libc::ptrace(libc::PTRACE_GETREGSET, tid, note_type as usize, &raw mut vector)
        };
        if result != 0 {
            return None;
        }
        bytes.truncate(vector.iov_len);
        Some(Self { note_type, bytes })
    }
}

/// Returns when the condition holds or the time is up. Most waits take microseconds.
fn poll_until(deadline: Instant, mut is_done: impl FnMut() -> bool) {
    let mut pause = FIRST_PAUSE;
    while !is_done() && Instant::now() < deadline {
        thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}
