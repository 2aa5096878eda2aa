//! Putting off Ctrl-C until the terminal is tidy.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigHandler, Signal, raise, signal};

static IS_PENDING: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C is only noted.
pub fn defer() {
    set_handler(SigHandler::Handler(note_interrupt));
}

/// From now on, Ctrl-C ends the program.
pub fn stop_deferring() {
    set_handler(SigHandler::SigDfl);
}

/// Whether the user pressed Ctrl-C while it was deferred.
pub fn is_pending() -> bool {
    IS_PENDING.load(Ordering::Relaxed)
}

/// Repeats a Ctrl-C that was deferred, so that the shell sees the program die of it.
pub fn deliver_pending() {
    if is_pending() {
        // This fails only for an invalid signal.
        raise(Signal::SIGINT).ok();
    }
}

extern "C" fn note_interrupt(_signal: i32) {
    IS_PENDING.store(true, Ordering::Relaxed);
}

fn set_handler(handler: SigHandler) {
    // SAFETY: the only handler that is ever installed does nothing but store a flag.
    unsafe { signal(Signal::SIGINT, handler) }.ok();
}
