//! What is Linux's alone: ptrace, `/proc`, and reading another process's memory.

mod memory;
pub(super) mod pages;
pub mod process;
mod procfs;
pub mod tracer;
