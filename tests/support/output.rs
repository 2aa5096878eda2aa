//! What a finished command printed, and assertions on it.

use std::fmt;
use std::process::Command;

use super::{Process, Value};

/// The exit status of `vtbl` when it has no answer.
const REFUSED: i32 = 2;

pub struct Output {
    pub command_line: String,
    pub stdout: String,
    pub stderr: String,
    /// `None` if a signal ended it.
    pub status: Option<i32>,
}

impl Output {
    /// Runs a command to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Process::start(command).finish()
    }

    /// Standard output, then standard error.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn assert_status(&self, wanted: i32) {
        assert!(self.status == Some(wanted), "wanted exit status {wanted} from {self}");
    }

    /// Checks that standard output has these words.
    #[track_caller]
    pub fn assert_prints(&self, words: &str) {
        assert!(self.stdout.contains(words), "wanted {words:?} on the stdout of {self}");
    }

    /// Checks that there is no answer, and that the message has these words.
    #[track_caller]
    pub fn assert_refused(&self, words: &str) {
        self.assert_status(REFUSED);
        assert!(self.stderr.contains(words), "wanted {words:?} on the stderr of {self}");
    }

    /// The JSON reports, without whatever else a debugger printed.
    pub fn reports(&self) -> Vec<Value> {
        let parse = |line| {
            serde_json::from_str(line).unwrap_or_else(|error| panic!("bad JSON ({error}): {self}"))
        };
        self.stdout.lines().filter(|line| line.starts_with("{\"schema\"")).map(parse).collect()
    }

    /// The reports, of which there must be this many.
    #[track_caller]
    pub fn exactly(&self, count: usize) -> Vec<Value> {
        let reports = self.reports();
        assert!(
            reports.len() == count,
            "wanted {count} reports, got {} from {self}",
            reports.len()
        );
        reports
    }

    /// The only report.
    #[track_caller]
    pub fn report(&self) -> Value {
        self.exactly(1).remove(0)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.status {
            Some(status) => writeln!(formatter, "`{}`, which gave {status}", self.command_line)?,
            None => writeln!(formatter, "`{}`, which a signal ended", self.command_line)?,
        }
        write!(formatter, "--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr)
    }
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = Output::of(command);
    output.assert_status(0);
    output.stdout
}

#[track_caller]
pub fn assert_contains(text: &str, words: &str) {
    assert!(text.contains(words), "wanted {words:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, words: &str) {
    assert!(!text.contains(words), "wanted no {words:?} in:\n{text}");
}
