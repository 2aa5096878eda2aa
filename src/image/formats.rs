//! Which format answers, for the questions that come before there is an `ImageFormat` to ask.
//!
//! This is the only file that names a format. A new one gets a folder, and an arm in each function
//! here that applies to it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;

use super::debug_search::DebugSearch;
use super::format::ImageFormat;
use super::plan::ResidentHeaders;
use super::{AddressSpace, DebugFile, Finder, Image, elf};
use crate::debuggee::Debuggee;
use crate::host::file;

/// Opens an executable, a library or an object file.
pub(super) fn open_image(path: &Path, search: DebugSearch) -> Result<Image> {
    Ok(Image::new(parse_image(path, map(path)?)?, search))
}

pub(super) fn parse_image(path: &Path, data: Bytes) -> Result<Box<dyn ImageFormat>> {
    Ok(Box::new(elf::ElfImage::parse(path, data)?))
}

/// Opens a file for the sake of its debug sections alone.
pub(super) fn open_debug_file(path: &Path) -> Result<DebugFile> {
    elf::parse_debug_file(path, map(path)?)
}

/// Opens what a linker takes: a file, or each member of an archive.
pub fn open_link_input(path: &Path, finder: &Finder) -> Result<Vec<Arc<Image>>> {
    map(path)
        .and_then(|data| elf::parse_link_input(path, &data, finder))
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The headers of the module at `base`, if the debuggee holds them.
pub(super) fn resident_headers(debuggee: &dyn Debuggee, base: u64) -> Option<ResidentHeaders> {
    elf::resident_headers(debuggee, base)
}

/// Where the program began to run, which tells its executable from its libraries.
pub(super) fn entry_point(debuggee: &dyn Debuggee) -> Option<u64> {
    elf::entry_point(debuggee)
}

/// Adds the modules of a debuggee that lists none, from the records of the program's loader.
pub(super) fn add_unlisted_modules(space: &mut AddressSpace, finder: &Arc<Finder>) -> Result<()> {
    elf::add_unlisted_modules(space, finder)
}

fn map(path: &Path) -> Result<Bytes> {
    Ok(file::map(&file::open_regular(path)?)?)
}
