//! Which memory can hold objects.

use std::ops::Range;

use crate::debuggee::{Mapping, ranges};
use crate::image::AddressSpace;
use crate::memory::Memory;

/// How the kernel names mappings that are plain memory, though they seem to be of a file.
const MEMORY_FILES: [&str; 5] = ["/dev/zero", "/memfd:", "/anon_hugepage", "/SYSV", "/dev/shm/"];
/// What `sem_open` maps holds nothing but the semaphore.
const SEMAPHORES: &str = "/dev/shm/sem.";

pub(super) struct Region {
    pub range: Range<u64>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A module's variables.
    Globals,
    /// A module's constants that can hold addresses. A constant object lies among the vtables,
    /// since its vptr is relocated as they are.
    Constants,
    /// Writable memory of no file: heaps, stacks and the program's own pools.
    Anonymous,
    /// Memory of no file that is read-only now, as a pool is once it has been filled and frozen.
    Frozen,
    /// Memory that other processes may have too.
    Shared,
    /// A writable file or device. It may be vast, or act when it is read.
    DataFile,
}

/// In address order. Each starts with a whole word, and lies within one module or outside all.
pub(super) fn regions(memory: &Memory) -> Vec<Region> {
    let space = memory.space;
    let mappings = space.debuggee().mappings();
    let mut regions = Vec::new();
    if mappings.is_empty() {
        regions.extend(globals(space).map(|range| Region { range, kind: Kind::Globals }));
        regions.extend(memory.heap.regions().map(|range| Region { range, kind: Kind::Anonymous }));
    }
    regions.extend(constants(space).map(|range| Region { range, kind: Kind::Constants }));

    // The kernel joins a module's zeroed variables to any memory that is mapped next to them.
    let modules = ranges::joined(space.modules().iter().map(|module| module.range()).collect());
    for mapping in mappings.iter().filter(|mapping| mapping.readable) {
        if mapping.writable {
            let inside = ranges::inside(&mapping.range, &modules);
            regions.extend(inside.map(|range| Region { range, kind: Kind::Globals }));
        }
        if let Some(kind) = kind_outside_modules(memory, mapping) {
            let outside = ranges::outside(&mapping.range, &modules);
            regions.extend(outside.into_iter().map(|range| Region { range, kind }));
        }
    }

    let word = space.arch().word;
    for Region { range, .. } in &mut regions {
        range.start = range.start.checked_next_multiple_of(word).unwrap_or(range.end);
    }
    regions.retain(|region| !region.range.is_empty());
    regions.sort_by_key(|region| region.range.start);
    regions
}

/// `None` for memory that holds no objects.
fn kind_outside_modules(memory: &Memory, mapping: &Mapping) -> Option<Kind> {
    let start = mapping.range.start;
    let Some(file) = &mapping.file else {
        if mapping.writable {
            return Some(Kind::Anonymous);
        }
        // `gcore` writes out the room that a heap has reserved to grow into, and calls it readable.
        let is_reserve = memory.heap.manages(start.wrapping_sub(1)) && !memory.heap.manages(start);
        return if mapping.executable || is_reserve { None } else { Some(Kind::Frozen) };
    };

    let path = file.path.to_string_lossy();
    if path.starts_with(SEMAPHORES) || (mapping.executable && !mapping.writable) {
        None
    } else if MEMORY_FILES.iter().any(|name| path.starts_with(name)) {
        Some(Kind::Shared)
    } else if mapping.writable && memory.space.module_at(start).is_none() {
        Some(Kind::DataFile)
    } else {
        None
    }
}

/// Where the modules' own headers say that their variables are.
pub(super) fn globals(space: &AddressSpace) -> impl Iterator<Item = Range<u64>> {
    space.modules().iter().flat_map(|module| module.writable_segments())
}

fn constants(space: &AddressSpace) -> impl Iterator<Item = Range<u64>> {
    let ranges = space.modules().iter().flat_map(|module| module.vtable_ranges());
    ranges.filter(|range| space.mapping_at(range.start).is_some_and(|mapping| !mapping.writable))
}

impl Region {
    /// Whether it is read from its module's file, which has the same bytes.
    pub fn is_in_file(&self, space: &AddressSpace) -> bool {
        self.kind == Kind::Constants
            && space
                .module_at(self.range.start)
                .is_some_and(|module| module.file_holds(&self.range))
    }
}
