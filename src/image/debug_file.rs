//! A file that holds debug info, whatever its format, and the further files that it names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use tracing::debug;

use super::debug_search::{DebugSearch, OpenFailure};
use super::watched::Watched;
use super::{Contents, Image, formats};
use crate::debuggee::Arch;

/// What a file format tells about a file with DWARF in it.
pub(super) trait DebugSections: Send + Sync {
    fn path(&self) -> &Path;

    fn arch(&self) -> Arch;

    /// A section by its name in the DWARF standard; empty if there is none.
    fn contents(&self, name: &str) -> Result<Contents>;

    fn supplement(&self, search: &DebugSearch, watched: &Watched) -> Supplement;
}

#[derive(Clone)]
pub struct DebugFile(pub(super) Arc<dyn DebugSections>);

/// The file into which dwz moved what several debug files share.
pub enum Supplement {
    NotNeeded,
    Missing,
    Found(DebugFile),
}

impl DebugFile {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn arch(&self) -> Arch {
        self.0.arch()
    }

    /// A section by its name in the DWARF standard; empty if there is none.
    pub fn section(&self, name: &str) -> Result<Contents> {
        self.0.contents(name)
    }
}

/// Stands for a debug file that exists but cannot be read, so that its reader reports damage and
/// not absence.
pub(super) struct DamagedFile {
    pub path: PathBuf,
    /// That of the file that it belongs to.
    pub arch: Arch,
    pub reason: String,
}

impl DebugSections for DamagedFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn arch(&self) -> Arch {
        self.arch
    }

    fn contents(&self, _name: &str) -> Result<Contents> {
        bail!("{}", self.reason)
    }

    fn supplement(&self, _search: &DebugSearch, _watched: &Watched) -> Supplement {
        Supplement::NotNeeded
    }
}

impl Image {
    /// The file with this one's DWARF: itself, or a separate one. If the only one found is damaged,
    /// each of its sections fails with the reason.
    pub fn dwarf_file(&self) -> Option<DebugFile> {
        self.format.dwarf_file(&self.search)
    }

    pub fn supplement(&self, debug: &DebugFile) -> Supplement {
        debug.0.supplement(&self.search, &self.watched)
    }

    /// Files that may hold a split unit. The caller checks the unit's id.
    pub fn split_files(
        &self,
        debug: &DebugFile,
        recorded: &Path,
    ) -> impl Iterator<Item = DebugFile> + use<> {
        self.open_each("split unit", self.search.places_for(debug.path(), recorded))
    }

    /// Files that may be the package of its split units.
    pub fn packages(&self) -> impl Iterator<Item = DebugFile> + use<> {
        self.open_each("package of split units", self.search.places_for_package(self.path()))
    }

    /// Opens each file only when the caller gets to it.
    fn open_each(
        &self,
        role: &'static str,
        paths: Vec<PathBuf>,
    ) -> impl Iterator<Item = DebugFile> + use<> {
        let watched = self.watched.clone();
        paths.into_iter().filter_map(move |path| {
            watched.add(&path);
            open_candidate(role, &path)
        })
    }
}

fn open_candidate(role: &str, path: &Path) -> Option<DebugFile> {
    match formats::open_debug_file(path).map_err(OpenFailure::from) {
        Ok(file) => {
            debug!(?path, "{role}: opened, and its units' ids will decide");
            return Some(file);
        }
        Err(OpenFailure::Absent) => debug!(?path, "{role}: absent"),
        Err(OpenFailure::Unreadable(reason)) => {
            debug!(?path, ?reason, "{role}: refused, as it is unreadable");
        }
    }
    None
}
