//! A file that holds debug info, whatever its format, and the further files that it names.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::section::Contents;
use super::{Elf, Image};
use crate::debuggee::Arch;

#[derive(Clone)]
pub struct DebugFile(Arc<Elf>);

/// The file into which dwz moved what several debug files share.
pub enum Supplement {
    NotNeeded,
    Missing,
    Found(DebugFile),
}

impl DebugFile {
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn arch(&self) -> Arch {
        self.0.arch()
    }

    /// A section by its name in the DWARF standard; empty if there is none.
    pub fn section(&self, name: &str) -> Result<Contents> {
        Contents::of(&self.0, name)
    }
}

impl Image {
    /// The file with this one's DWARF: itself, or a separate one.
    pub fn dwarf_file(&self) -> Option<DebugFile> {
        self.debug_file().filter(|file| file.has_dwarf()).cloned().map(DebugFile)
    }

    pub fn supplement(&self, debug: &DebugFile) -> Supplement {
        match self.search.supplement(&debug.0) {
            Some(file) => Supplement::Found(DebugFile(Arc::new(file))),
            None if debug.0.section(".gnu_debugaltlink").is_some() => Supplement::Missing,
            None => Supplement::NotNeeded,
        }
    }

    /// Files that may hold a split unit. The caller checks the unit's id.
    pub fn split_files(
        &self,
        debug: &DebugFile,
        recorded: &Path,
    ) -> impl Iterator<Item = DebugFile> + use<> {
        self.search.split_files(&debug.0, recorded).map(|file| DebugFile(Arc::new(file)))
    }

    /// Files that may be the package of its split units.
    pub fn packages(&self) -> impl Iterator<Item = DebugFile> + use<> {
        self.search.packages(&self.elf).map(|file| DebugFile(Arc::new(file)))
    }
}
