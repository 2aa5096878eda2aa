//! Putting off the signals that would end or suspend `vtbl`.

use std::sync::atomic::{AtomicI32, Ordering};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

/// What a terminal, `timeout` or a service manager sends. SIGKILL cannot be put off.
const DEFERRED: [Signal; 5] =
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGTSTP];

/// A bit for the number of each signal that has arrived.
static ARRIVED: AtomicI32 = AtomicI32::new(0);

/// While this lives, signals are only noted. They take effect when it is dropped.
pub(super) struct DeferredSignals {
    former_actions: Vec<(Signal, SigAction)>,
}

impl DeferredSignals {
    pub fn new() -> Self {
        let noting =
            SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty());
        let mut former_actions = Vec::new();
        for signal in DEFERRED {
            // SAFETY: the handler does nothing but set a bit.
            if let Ok(former) = unsafe { sigaction(signal, &noting) } {
                former_actions.push((signal, former));
            }
        }
        Self { former_actions }
    }
}

impl Drop for DeferredSignals {
    fn drop(&mut self) {
        // Both calls fail only for an invalid signal.
        for (signal, former) in &self.former_actions {
            // SAFETY: this action was in place before.
            unsafe { sigaction(*signal, former) }.ok();
        }
        let arrived = ARRIVED.swap(0, Ordering::Relaxed);
        for signal in DEFERRED {
            if arrived & (1 << signal as i32) != 0 {
                raise(signal).ok();
            }
        }
    }
}

extern "C" fn note(signal: i32) {
    ARRIVED.fetch_or(1 << signal, Ordering::Relaxed);
}
