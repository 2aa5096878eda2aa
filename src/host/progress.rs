//! Progress of long work, and Ctrl-C during it.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use nix::sys::signal::{SigHandler, Signal, raise, signal};

/// Short work shows no bar.
const QUIET_TIME: Duration = Duration::from_millis(300);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_interrupt(_: i32) {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

fn on_interrupt(handler: SigHandler) {
    // SAFETY: the only handler that is ever installed does nothing but store a flag.
    unsafe { signal(Signal::SIGINT, handler) }.ok();
}

/// A bar over bytes. It shows only on a terminal, once the work proves long, and leaves no trace.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(activity: &'static str, total_bytes: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:30} {bytes}/{total_bytes}")
            .expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(total_bytes), ProgressDrawTarget::hidden());
        Self(bar.with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear))
    }

    pub fn advance(&self, bytes: u64) {
        if self.0.is_hidden() && self.0.elapsed() > QUIET_TIME && std::io::stderr().is_terminal() {
            // Ctrl-C still ends the program, but only once the bar is erased.
            on_interrupt(SigHandler::Handler(note_interrupt));
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc(bytes);
        if INTERRUPTED.load(Ordering::Relaxed) {
            self.end();
        }
    }

    fn end(&self) {
        if !self.0.is_hidden() {
            self.0.finish_and_clear();
            on_interrupt(SigHandler::SigDfl);
        }
        if INTERRUPTED.load(Ordering::Relaxed) {
            raise(Signal::SIGINT).ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.end();
    }
}
