//! The connection with gdb and lldb: loading the command, and talking to its script.

mod channel;
mod launch;
pub mod line;
mod link;
mod serve;
pub mod setup;
pub mod value;

pub use launch::DebuggerKind;
pub use serve::{Debugger, serve};
