//! Which memory a scan reads.

use std::ops::Range;

use crate::debuggee::Mapping;
use crate::heap::Heap;
use crate::image::AddressSpace;

/// How the kernel names mappings that are plain memory, though they seem to be of a file.
const MEMORY_FILES: [&str; 4] = ["/dev/zero", "/memfd:", "/anon_hugepage", "/SYSV"];

pub struct Plan {
    /// What to read, in address order.
    pub ranges: Vec<Range<u64>>,
    /// How many bytes of the heaps the dump lacks.
    pub absent: u64,
}

impl Plan {
    pub fn new(space: &AddressSpace, heap: &Heap) -> Self {
        let mut ranges = Vec::new();
        for region in regions(space, heap) {
            if space.module_at(region.start).is_some_and(|module| module.file_holds(&region)) {
                ranges.push(region);
            } else {
                ranges.extend(space.debuggee().held(region));
            }
        }
        Self { ranges, absent: absent_from_heaps(space, heap) }
    }

    pub fn size(&self) -> u64 {
        total_size(&self.ranges)
    }
}

/// The memory that can hold objects. Each region starts with a whole word.
fn regions(space: &AddressSpace, heap: &Heap) -> Vec<Range<u64>> {
    let mappings = space.debuggee().mappings();
    let mut regions = Vec::new();
    if mappings.is_empty() {
        regions.extend(space.modules().iter().flat_map(|module| module.writable_segments()));
        regions.extend(heap.regions());
    } else {
        let writable = mappings.iter().filter(|mapping| can_hold_variables(space, mapping));
        regions.extend(writable.map(|mapping| mapping.range.clone()));
        regions.extend(constants(space));
    }

    let word = space.arch().word;
    for region in &mut regions {
        region.start = region.start.checked_next_multiple_of(word).unwrap_or(region.end);
    }
    regions.retain(|region| !region.is_empty());
    regions.sort_by_key(|region| region.start);
    regions
}

/// A mapped data file or device holds no vptrs, and may be vast or act when it is read.
fn can_hold_variables(space: &AddressSpace, mapping: &Mapping) -> bool {
    if !mapping.readable || !mapping.writable {
        return false;
    }
    let Some(file) = &mapping.file else { return true };
    let path = file.path.to_string_lossy();
    MEMORY_FILES.iter().any(|name| path.starts_with(name))
        || space.module_at(mapping.range.start).is_some()
}

/// A constant object lies among the vtables, since its vptr is relocated as they are.
fn constants(space: &AddressSpace) -> impl Iterator<Item = Range<u64>> {
    let ranges = space.modules().iter().flat_map(|module| module.vtable_ranges());
    ranges.filter(|range| space.mapping_at(range.start).is_some_and(|mapping| !mapping.writable))
}

/// A dump rightly leaves out mappings that were never written, but the heaps have been.
fn absent_from_heaps(space: &AddressSpace, heap: &Heap) -> u64 {
    let debuggee = space.debuggee();
    if !debuggee.is_dump() {
        return 0;
    }
    let absent = |region| size(&region).saturating_sub(total_size(&debuggee.held(region)));
    heap.regions().map(absent).fold(0, u64::saturating_add)
}

fn size(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}

fn total_size(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(size).fold(0, u64::saturating_add)
}
