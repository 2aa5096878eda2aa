//! Ending with a message when a mapped file is cut short under us, as `cp` does to its target.
//!
//! Any access to a page that the file no longer has raises SIGBUS, and no caller can be handed an
//! error from there. A debugger shares our standard error, so its user sees the message too.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc::{self, siginfo_t};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

const MESSAGE: &str = "vtbl: the core, or another file, shrank or was overwritten while it was \
                       read; try again once nothing writes to it\n";

/// The exit status when there is no answer.
const NO_ANSWER: c_int = 2;

/// From now on, a read past the new end of a mapped file leads to [`give_up`].
pub fn watch() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let handler = SigHandler::SigAction(on_bus_error);
        let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler calls only functions that are async-signal-safe.
        unsafe { sigaction(Signal::SIGBUS, &action) }.expect("SIGBUS can be caught");
    });
}

/// Prints the message once, however many threads come here, and ends the program.
pub fn give_up() -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    while IS_ENDING.swap(true, Ordering::Relaxed) {
        nix::unistd::pause();
    }
    // SAFETY: the pointer and the length are those of one string.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(NO_ANSWER)
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`.
    if unsafe { (*info).si_code } == libc::BUS_ADRERR {
        give_up();
    }
    // SAFETY: any other cause, such as faulty hardware, ends the program as it would without us.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
