//! Opening a dump file of any supported kind.

use std::path::Path;

use anyhow::{Context, Result};

use super::core::Core;
use super::{Target, file};

pub fn open(path: &Path) -> Result<Box<dyn Target>> {
    let open = || Core::parse(file::map(&file::open_regular(path)?)?);
    Ok(Box::new(open().with_context(|| format!("cannot read the core {}", path.display()))?))
}
