//! Files on disk, and the address space that joins them to a debuggee.
//!
//! An [`Image`] is a file, a [`Module`] is that file at its place in a program, and an
//! [`AddressSpace`] is the whole program. None of them knows a file format: each format has a
//! folder that implements `ImageFormat`, and only `formats.rs` names those folders.

mod contents;
mod debug_file;
mod debug_search;
mod elf;
mod encodings;
mod file;
mod finder;
mod format;
mod formats;
mod module;
mod plan;
mod references;
mod space;
mod symbols;
mod unloaded;
mod watched;

pub use contents::Contents;
pub use debug_file::{DebugFile, Supplement};
pub use file::{Image, link_symbols};
pub use finder::{Finder, ImageCache, Missing};
pub use format::{LandingPad, LinkSymbol, Restored};
pub use formats::open_link_input;
pub use module::{Difference, Module};
pub use space::AddressSpace;
pub use symbols::{Symbol, SymbolKind, without_clone_suffix};
pub use unloaded::open as open_unloaded;

/// What the in-memory format of `crate::testing` is made from.
#[cfg(test)]
pub mod seam {
    pub use super::debug_search::DebugSearch;
    pub use super::format::{ImageFormat, ImageKind, ReadWord, UnwindStep};
    pub use super::plan::{LoadPlan, Segment};
    pub use super::references::References;
    pub use super::symbols::{SymbolEntry, SymbolTable};
    pub use super::unloaded::{Imports, Relocated};
}
