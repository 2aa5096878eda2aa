//! Getting hold of every thread of a process, while it starts and ends threads or calls `execve`.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::ptrace;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, gettid};

use super::poll_until;
use super::refusal::Refusal;
use super::registers::RawRegisters;
use super::restart::Restart;
use crate::host::linux::procfs::{self, Status};

/// How long a thread may take to stop. One that takes longer is asleep in the kernel, and will
/// stop before it runs any more of the program.
const PATIENCE: Duration = Duration::from_secs(1);
/// What a thread that is found after that time still gets.
const PATIENCE_WITH_LATECOMERS: Duration = Duration::from_millis(100);
/// How long a process may go on showing new threads.
const MAX_TIME_TO_LIST: Duration = Duration::from_secs(6);
/// An `execve` hands the main thread's id to its caller, so the thread that was refused need not
/// be the one that has the id a moment later. Only a refusal that repeats is believed.
const SEIZE_ATTEMPTS: usize = 4;

const STOP_SIGNALS: [i32; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// One thread of the process.
#[derive(Clone)]
pub struct Tracee {
    pub tid: u32,
    /// `None` unless it has stopped.
    pub registers: Option<RawRegisters>,
    restart: Restart,
}

/// A thread can start another until it stops, so this goes on until the kernel counts no others.
/// After a refusal, `tracees` has those that were stopped before it.
pub(super) fn stop_all(pid: u32, tracees: &mut Vec<Tracee>) -> Result<(), Refusal> {
    let pid = main_thread(pid);
    let started = Instant::now();
    let deadline = started + PATIENCE;
    loop {
        let known_count = tracees.len();
        let seized = seize_new_threads(pid, tracees);
        let has_new_threads = tracees.len() > known_count;
        for tracee in &mut tracees[known_count..] {
            tracee.interrupt();
        }
        await_stops(tracees, deadline.max(Instant::now() + PATIENCE_WITH_LATECOMERS));
        seized?;

        let live_count = Status::of(pid).and_then(|main_thread| main_thread.live_thread_count());
        tracees.retain(Tracee::is_still_held);
        // A thread that has exited is counted for as long as another tracer fails to reap it.
        let is_overdue = !has_new_threads && Instant::now() > deadline;
        if live_count == Some(tracees.len() as u32) || is_overdue {
            tracees.sort_by_key(|tracee| tracee.tid != pid);
            return if tracees.is_empty() { Err(Refusal::HasExited) } else { Ok(()) };
        }
        if started.elapsed() >= MAX_TIME_TO_LIST {
            return Err(Refusal::ThreadsDoNotStop);
        }
        reap_ended(pid);
    }
}

/// The user may have named any thread.
fn main_thread(tid: u32) -> u32 {
    Status::of(tid).and_then(|status| status.process_id()).unwrap_or(tid)
}

/// The main thread is seized last. From then on the kernel no longer drops a signal that the
/// process ignores, and it must not wake a thread whose system call we could not repair.
fn seize_new_threads(pid: u32, tracees: &mut Vec<Tracee>) -> Result<(), Refusal> {
    let known: HashSet<_> = tracees.iter().map(|tracee| tracee.tid).collect();
    let mut listed = procfs::thread_ids(pid).map_err(Refusal::of_listing)?;
    listed.sort_by_key(|tid| *tid == pid);
    for tid in listed {
        if !known.contains(&tid)
            && let Some(tracee) = Tracee::seize(tid)?
        {
            tracees.push(tracee);
        }
    }
    Ok(())
}

/// Takes in each tracee as it stops, and forgets those that exit instead.
fn await_stops(tracees: &mut Vec<Tracee>, deadline: Instant) {
    poll_until(deadline, || {
        let mut is_any_new = false;
        for tracee in tracees.iter_mut().filter(|tracee| !tracee.has_stopped()) {
            tracee.notice_stop();
            is_any_new |= tracee.has_stopped();
        }
        // This is slow, and repairs are urgent.
        if !is_any_new {
            tracees.retain(|tracee| tracee.has_stopped() || tracee.is_still_held());
        }
        tracees.iter().all(Tracee::has_stopped)
    });
}

/// Collects the threads that have exited while we traced them. The main thread is left, as its end
/// is news for the process's parent.
pub(super) fn reap_ended(pid: u32) {
    let pid = main_thread(pid);
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::__WALL;
    for tid in procfs::thread_ids(pid).unwrap_or_default() {
        let thread = Pid::from_raw(tid as i32);
        // A tracer is told of stops even if it asks only for exits, and to collect one would lose
        // its signal. So this looks first.
        let news = waitid(Id::Pid(thread), flags | WaitPidFlag::WNOWAIT);
        if tid != pid && matches!(news, Ok(WaitStatus::Exited(..) | WaitStatus::Signaled(..))) {
            // This fails only if our other thread was quicker.
            waitid(Id::Pid(thread), flags).ok();
        }
    }
}

impl Tracee {
    /// Starts to trace a thread, which does not disturb it. `None` if it has exited.
    fn seize(tid: u32) -> Result<Option<Self>, Refusal> {
        let tracee = Self { tid, registers: None, restart: Restart::default() };
        let mut attempts = 0;
        while let Err(error) = ptrace::seize(tracee.id(), ptrace::Options::empty()) {
            let Some(status) = Status::of(tid).filter(|status| !status.has_exited()) else {
                return Ok(None);
            };
            // It was seized under the id that it had before its `execve`.
            if status.tracer_id() == Some(gettid().as_raw() as u32) {
                break;
            }
            attempts += 1;
            if attempts == SEIZE_ATTEMPTS {
                return Err(Refusal::of_seizing(&status, error));
            }
        }
        Ok(Some(tracee))
    }

    pub fn has_stopped(&self) -> bool {
        self.registers.is_some()
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.tid as i32)
    }

    fn interrupt(&mut self) {
        self.restart = Restart::before_interrupt(self.tid);
        // This fails only if the thread has just exited, which `await_stops` notices.
        ptrace::interrupt(self.id()).ok();
    }

    /// If it has newly stopped, takes its registers and repairs its system call.
    fn notice_stop(&mut self) {
        if self.has_stopped() {
            return;
        }
        let Ok(cause) = ptrace::getsiginfo(self.id()) else { return };
        self.registers = RawRegisters::of_stopped(self.tid);
        // Job control makes these calls fail with or without us.
        if let Some(registers) = &self.registers
            && !STOP_SIGNALS.contains(&cause.si_signo)
        {
            self.restart.repair(self.tid, &registers.general);
        }
    }

    /// False once it has exited, or an `execve` has given its id to another thread.
    fn is_still_held(&self) -> bool {
        if self.has_stopped() {
            return ptrace::getsiginfo(self.id()).is_ok();
        }
        ptrace::interrupt(self.id()).is_ok() && procfs::is_alive(self.tid)
    }

    pub(super) fn prepare_for_release(&mut self) {
        // One that was asleep in the kernel may have stopped since.
        self.notice_stop();
        self.restart.yield_to_signals(self.tid);
    }
}
