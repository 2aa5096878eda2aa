//! All the virtual tables of one class, entry by entry.

use std::sync::Arc;

use super::{AddressPoint, ClassLayout, Slot};

pub struct VtableGroup {
    pub layout: Arc<ClassLayout>,
    /// One for each of the layout's address points.
    pub tables: Vec<VirtualTable>,
    /// For each subobject, whether it has a vptr. `None` where nothing tells.
    pub is_dynamic: Vec<Option<bool>>,
    /// No complete object can have these tables.
    pub is_abstract: bool,
}

#[derive(Clone)]
pub struct VirtualTable {
    pub point: AddressPoint,
    /// The subobjects that share the vptr, most derived first.
    pub sharers: Vec<usize>,
    /// The entries before the prefix, nearest to the address point first.
    pub offsets: Vec<Offset>,
    pub slots: Vec<Slot>,
    pub end: TableEnd,
}

/// How well the number of a table's slots is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableEnd {
    Exact,
    /// Zeros follow, and they may be null slots.
    NullsMayFollow,
    /// The last slots may be the start of another constant.
    Unknown,
}

/// An entry that holds a distance between two subobjects.
#[derive(Clone, Copy, Debug)]
pub struct Offset {
    pub kind: OffsetKind,
    /// Where the entry is, in bytes from the address point.
    pub at: i64,
    pub value: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetKind {
    /// The way to this subobject, which is a virtual base.
    Vbase(usize),
    /// The way from a virtual base to the class that overrides one of its functions.
    Vcall,
    /// One of those, or a null slot at the end of the table before.
    Unknown,
}

impl VtableGroup {
    /// The table of the vptr at an offset in the object.
    pub fn table_at(&self, offset: i64) -> Option<&VirtualTable> {
        self.tables.iter().find(|table| table.point.offset == offset)
    }

    /// The slots of all the tables.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.tables.iter().flat_map(|table| &table.slots)
    }
}
