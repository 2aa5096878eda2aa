//! Building real C++ programs, dumping them, and running `vtbl` on them.
//!
//! Every child process is started through `Process`, which gives each wait a deadline and prints
//! the command line. A failing test therefore shows what it ran, in order, above its message.
#![allow(dead_code, unused_imports)] // each test file uses its own part

mod debuggers;
mod dump;
mod json;
mod lab;
mod output;
mod printed;
mod process;
mod tools;
mod view;

pub use serde_json::{Value, json};

pub use self::debuggers::Debugger;
pub use self::dump::Dump;
pub use self::json::{
    assert_fields, difference, each, functions, has_fields, hex, items, number, text,
};
pub use self::lab::{DEMO, Lab, Running, in_project};
pub use self::output::{Output, assert_contains, assert_lacks, succeed};
pub use self::printed::Printed;
pub use self::process::Process;
pub use self::tools::{CLANG, VTBL, cross_target, require, tool, vtbl, vtbl_command};
pub use self::view::without_addresses;

/// How often a random test repeats: `usual` times, unless this environment variable asks otherwise.
pub fn repetitions(variable: &str, usual: u64) -> u64 {
    let Ok(asked) = std::env::var(variable) else { return usual };
    asked.parse().unwrap_or_else(|_| panic!("{variable} must be a number, not `{asked}`"))
}
