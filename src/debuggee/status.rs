//! What `/proc` says about one thread.

use std::fs;
use std::path::PathBuf;

pub(super) fn entry(tid: u32, name: &str) -> PathBuf {
    format!("/proc/{tid}/{name}").into()
}

/// `/proc/PID/status`
pub(super) struct Status(String);

impl Status {
    pub fn of(tid: u32) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(&fs::read(entry(tid, "status")).ok()?).into()))
    }

    pub fn text(&self, key: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    /// The field's first number, unless it is 0, which stands for "none" or for root.
    pub fn number(&self, key: &str) -> Option<u32> {
        self.text(key).split_whitespace().next()?.parse().ok().filter(|number| *number != 0)
    }

    pub fn has_exited(&self) -> bool {
        self.text("State").starts_with(['Z', 'X'])
    }
}
