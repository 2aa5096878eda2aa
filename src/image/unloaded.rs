//! An executable, library or object file laid out as the loader would, without running it.

use std::path::Path;

use super::{Finder, Space};

pub fn open(_path: &Path, _finder: &Finder) -> anyhow::Result<Space> {
    anyhow::bail!("not supported yet")
}
