//! What depends on the system that `vtbl` itself runs on. No other layer makes a system call that
//! the standard library does not offer everywhere.
//!
//! This layer deals in bytes and plain structs. What they mean is for the layers above.
//!
//! The public modules are the same on every system. They take what differs from a folder for each
//! system: `unix` has what any Unix offers, and `linux` what is Linux's alone. A port adds a folder
//! beside these, such as `macos` or `windows`, and chooses it here.

pub mod file;
pub mod memory;
pub mod progress;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod unix;

#[cfg(target_os = "linux")]
pub use linux::{process, tracer};
#[cfg(unix)]
pub use unix::{exec, rewrite, socket};

#[cfg(target_os = "linux")]
use linux::pages;
#[cfg(unix)]
use unix::{filesystem, interrupt, shrinking};
