//! What a file's headers tell the loader. A dump usually holds them, so they are known even when
//! the file is missing. Addresses here are file addresses.

use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Segment {
    pub range: Range<u64>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    /// Where its bytes are in the file. Past those it is filled with zeros.
    pub stored: Range<u64>,
    pub alignment: u64,
}

#[derive(Clone, Debug, Default)]
pub struct LoadPlan {
    /// The address of the headers themselves, which becomes the module's base.
    pub first_address: u64,
    /// The bytes from there to the end of the last segment.
    pub size: u64,
    pub entry: u64,
    /// Whether it must be loaded at its file addresses.
    pub is_fixed: bool,
    /// Whether it asks for a dynamic loader, as a static executable does not.
    pub needs_loader: bool,
    pub segments: Vec<Segment>,
    /// The parts of writable segments that the loader makes read-only once it has relocated them.
    pub relocated_constants: Vec<Range<u64>>,
    /// The table from which the dynamic loader works.
    pub loader_table: Option<Range<u64>>,
    /// At least the size of its thread-local data in one thread.
    pub thread_local_size: u64,
}

impl LoadPlan {
    /// Whether the program cannot write at an address once it is relocated.
    pub fn is_read_only(&self, address: u64) -> bool {
        let forbids_writing =
            |segment: &Segment| !segment.writable && segment.range.contains(&address);
        self.segments.iter().any(forbids_writing)
            || self.relocated_constants.iter().any(|range| range.contains(&address))
    }
}

/// A module's headers as they are in the debuggee's memory.
pub struct ResidentHeaders {
    /// `None` if a tool has moved that part of the headers to a page that the debuggee lacks.
    pub plan: Option<LoadPlan>,
    pub build_id: Option<Vec<u8>>,
}
