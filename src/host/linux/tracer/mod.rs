//! Holding every thread of a process still, in a way that leaves no trace however `vtbl` ends.
//!
//! A thread of our own does the tracing. It never collects a stop and never detaches: it exits,
//! and the kernel then lets all of them go, exactly as it does when `vtbl` is killed. A signal at
//! which a tracee had stopped is still delivered, since only `wait` would have consumed it, and a
//! process that was stopped goes back to being stopped.
//!
//! `stop` gets hold of the threads, and `restart` repairs the system calls that this interrupts.

mod refusal;
mod registers;
mod restart;
mod signals;
mod stop;
mod timeouts;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd::{Pid, gettid};
use tracing::debug;

use self::refusal::Refusal;
use self::signals::DeferredSignals;
pub use self::stop::Tracee;
use super::procfs;
use crate::locked;

/// Seizing blocks for as long as the process is in `execve`.
const MAX_TIME_TO_STOP: Duration = Duration::from_secs(10);
/// How long an `execve` may be kept waiting for the threads that it has ended.
const REAPING_INTERVAL: Duration = Duration::from_millis(5);
/// Our own thread takes microseconds to exit, once it gets a processor.
const MAX_TIME_TO_EXIT: Duration = Duration::from_secs(1);

const FIRST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_micros(500);

/// The hold that ends at [`before_slow_work`]. A command reads one process at a time.
static YIELDING_HOLD: Mutex<Weak<Hold>> = Mutex::new(Weak::new());

/// Keeps a process stopped, at the longest for as long as it lives.
pub struct Tracer {
    /// Never empty. The main thread is first, unless it has exited.
    tracees: Vec<Tracee>,
    hold: Arc<Hold>,
}

impl Tracer {
    pub fn stop(pid: u32) -> Result<Self, Refusal> {
        timeouts::let_short_waits_end(pid);
        // To die between stopping a thread and repairing its system call would leave it broken.
        let _deferred = DeferredSignals::new();

        let (report, outcome) = mpsc::channel();
        let (time_limit, time_limits) = mpsc::channel();
        let state = Arc::new(HoldState::default());
        let shared_state = state.clone();
        let work = move || trace(pid, &shared_state, &report, &time_limits);
        thread::Builder::new().spawn(work).map_err(Refusal::CannotStartThread)?;

        // Made before the outcome is looked at: a refusal must release those already seized.
        let hold = Arc::new(Hold { state, time_limit });
        Ok(Self { tracees: await_outcome(pid, &outcome)?, hold })
    }

    pub fn tracees(&self) -> &[Tracee] {
        &self.tracees
    }

    /// A thread through which the process can be read.
    pub fn live_thread(&self) -> u32 {
        let stopped = self.tracees.iter().find(|tracee| tracee.has_stopped());
        stopped.unwrap_or(&self.tracees[0]).tid
    }

    /// If this holds after a read, the process has not run between the stop and that read.
    pub fn is_holding(&self) -> bool {
        !self.hold.state.has_ended.load(Ordering::SeqCst)
    }

    /// Lets the process go after this time, whatever `vtbl` is doing then.
    pub fn release_after(&self, time: Duration) {
        self.hold.release_after(time);
    }

    /// Lets the process go at the next call of [`before_slow_work`].
    pub fn release_for_slow_work(&self) {
        *locked(&YIELDING_HOLD) = Arc::downgrade(&self.hold);
    }
}

/// Announces work that no process should wait for, such as a download. Whoever stopped one learns
/// from [`Tracer::is_holding`] that it has been let go.
pub fn before_slow_work(work: &'static str) {
    let Some(hold) = std::mem::take(&mut *locked(&YIELDING_HOLD)).upgrade() else { return };
    hold.release();
    debug!(work, "the process does not wait for slow work");
}

/// Controls our thread that holds the tracees. Dropping this returns once they are free.
struct Hold {
    state: Arc<HoldState>,
    time_limit: Sender<Duration>,
}

#[derive(Default)]
struct HoldState {
    tracing_thread: OnceLock<Pid>,
    /// Set before any tracee runs again.
    has_ended: AtomicBool,
}

impl Hold {
    fn release_after(&self, time: Duration) {
        // This fails only if the thread has ended already.
        self.time_limit.send(time).ok();
    }

    fn release(&self) {
        self.release_after(Duration::ZERO);
        let Some(tid) = self.state.tracing_thread.get() else { return };
        // Joining the thread would return a moment before the kernel lets the tracees go, and
        // never if it is stuck.
        let directory = procfs::own_entry(&format!("task/{tid}"));
        poll_until(Instant::now() + MAX_TIME_TO_EXIT, || !directory.exists());
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.release();
    }
}

type Outcome = Result<Vec<Tracee>, Refusal>;

/// The whole life of the tracing thread.
fn trace(pid: u32, state: &HoldState, report: &Sender<Outcome>, time_limits: &Receiver<Duration>) {
    state.tracing_thread.get_or_init(gettid);
    let mut tracees = Vec::new();
    let outcome = stop::stop_all(pid, &mut tracees).map(|()| tracees.clone());
    // This fails only if nobody waits any longer, and then no time limit is awaited either.
    report.send(outcome).ok();

    let mut time_limit = time_limits.recv().ok();
    while let Some(time) = time_limit {
        time_limit = time_limits.recv_timeout(time).ok();
    }

    state.has_ended.store(true, Ordering::SeqCst);
    for tracee in &mut tracees {
        tracee.prepare_for_release();
    }
}

/// An `execve` waits until its process's other threads are gone, and one that we trace lingers
/// until we reap it. The tracing thread cannot, as its next seizure waits for that `execve`.
fn await_outcome(pid: u32, outcome: &Receiver<Outcome>) -> Outcome {
    let deadline = Instant::now() + MAX_TIME_TO_STOP;
    loop {
        match outcome.recv_timeout(REAPING_INTERVAL) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) if Instant::now() < deadline => stop::reap_ended(pid),
            Err(_) => return Err(Refusal::StuckInKernel),
        }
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
