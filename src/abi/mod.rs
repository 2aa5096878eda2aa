//! The Itanium C++ ABI.

use crate::dwarf::DwarfCache;
use crate::image::Space;

pub struct Program {
    pub space: Space,
}

impl Program {
    pub fn new(space: Space, _dwarf: DwarfCache) -> Self {
        Self { space }
    }
}
