//! Progress of long work, and Ctrl-C during it.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::interrupt;

/// Short work shows no bar.
const QUIET_TIME: Duration = Duration::from_millis(300);

/// A bar over bytes. It shows only on a terminal, once the work proves long, and leaves no trace.
pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub fn new(activity: &'static str, total_bytes: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:30} {bytes}/{total_bytes}")
            .expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(total_bytes), ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(activity)
            .with_finish(ProgressFinish::AndClear);
        Self { bar }
    }

    pub fn advance(&self, bytes: u64) {
        if self.bar.is_hidden() && self.bar.elapsed() > QUIET_TIME && io::stderr().is_terminal() {
            self.show();
        }
        self.bar.inc(bytes);
        if interrupt::is_pending() {
            self.end();
        }
    }

    fn show(&self) {
        // Ctrl-C still ends the program, but only once the bar is erased.
        interrupt::defer();
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
    }

    fn end(&self) {
        if !self.bar.is_hidden() {
            self.bar.finish_and_clear();
            interrupt::stop_deferring();
        }
        interrupt::deliver_pending();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.end();
    }
}
