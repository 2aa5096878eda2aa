//! What one vptr tells at first sight.

use std::ops::Range;
use std::sync::Arc;

use super::{Class, Construction, Format};

/// The two entries before a table's address point, and the class that they name.
#[derive(Clone)]
pub struct VtablePrefix {
    pub vptr: u64,
    pub format: Format,
    /// From the subobject that has this vptr to the start of the object.
    pub offset_to_top: i64,
    /// 0 without RTTI.
    pub typeinfo: u64,
    /// Of the complete object, or of the base that is being built or destroyed.
    pub class: Arc<Class>,
    /// The symbol around the whole group.
    pub symbol: Option<VtableSymbol>,
}

impl VtablePrefix {
    /// Whether it is the first table of its group, which the start of the object points at.
    pub(super) fn is_primary(&self) -> bool {
        self.offset_to_top == 0
    }

    pub(super) fn has_rtti(&self) -> bool {
        self.typeinfo != 0
    }
}

#[derive(Clone)]
pub struct VtableSymbol {
    /// Mangled.
    pub name: String,
    pub range: Range<u64>,
    /// Set if it names a construction group.
    pub construction: Option<Construction>,
    /// The classes whose identical vtables the linker merged here, if there are several.
    pub folded: Vec<String>,
    /// The class that it names, if the compiler may have merged other classes' vtables into this
    /// one and dropped their symbols.
    pub one_of_several: Option<Arc<Class>>,
}
