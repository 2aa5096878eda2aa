//! The places where a search for debug info looked, so that it can be repeated if any changes.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::host::file::Stamp;
use crate::locked;

/// What was at each path: `None` for nothing.
#[derive(Default)]
pub(super) struct Watched(Mutex<FxHashMap<PathBuf, Option<Stamp>>>);

impl Watched {
    /// Call it before the file is opened, so that no change is missed.
    pub fn add(&self, path: &Path) {
        locked(&self.0).entry(path.to_owned()).or_insert_with(|| stamp_if_present(path));
    }

    /// Whether a file has appeared at one of the paths, or has changed or gone.
    pub fn has_changed(&self) -> bool {
        locked(&self.0).iter().any(|(path, stamp)| stamp_if_present(path) != *stamp)
    }
}

fn stamp_if_present(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|metadata| Stamp::of(&metadata))
}
