//! Turning what `abi` has read into parts of a report, with source lines and an object's own
//! numbers.

mod address;
mod slot;
mod tables;

pub use address::{code_pointer, label, place, shown, sole_name, source_line};
pub use slot::slot;
pub use tables::{object, vtable};
