//! Progress and cancellation of long work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Asks long work to stop, or withdraws the request. Safe to call in a signal handler.
pub fn set_interrupted(interrupted: bool) {
    INTERRUPTED.store(interrupted, Ordering::Relaxed);
}

/// Long loops call this, so that Ctrl-C in a debugger ends the command but not the helper.
pub fn check_interrupted() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

/// A bar over bytes. It shows only on a terminal, once the work proves long, and leaves no trace.
pub struct Progress(ProgressBar);

impl Progress {
    const QUIET_TIME: Duration = Duration::from_millis(300);

    pub fn new(activity: &'static str, total_bytes: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
            .expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(total_bytes), ProgressDrawTarget::hidden());
        Self(bar.with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear))
    }

    /// Fails if the user has interrupted.
    pub fn advance(&self, bytes: u64) -> Result<()> {
        if self.0.is_hidden() && self.0.elapsed() > Self::QUIET_TIME {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc(bytes);
        check_interrupted()
    }
}
