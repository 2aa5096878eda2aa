//! The connection with gdb and lldb: loading the command, and talking to its script.

mod channel;
pub mod contents;
mod frame;
mod guard;
mod launch;
pub mod line;
mod link;
mod member_pointer;
mod part;
mod serve;
pub mod setup;
pub mod stops;
pub mod value;

pub use launch::DebuggerKind;
pub use serve::{Debugger, serve};
