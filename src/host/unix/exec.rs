//! Handing this process over to another program.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Becomes that program, which keeps our id, terminal and signals. Returns only if it fails.
pub fn replace_with(command: &mut Command) -> io::Error {
    command.exec()
}
