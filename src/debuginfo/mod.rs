//! What debug info adds: source lines and class definitions.

pub mod dwarf;
