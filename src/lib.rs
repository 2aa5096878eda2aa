//! Shows what a C++ object really is. `docs/architecture.md` says which module may import which.

pub mod abi;
pub mod analysis;
pub mod cli;
pub mod cpu;
pub mod dwarf;
pub mod heap;
pub mod image;
pub mod render;
pub mod report;
pub mod target;
