//! What memory a scan cannot see, and whether the program had used it.
//!
//! The kernel writes the same empty segment for a mapping that was never touched and for one that
//! `MADV_DONTDUMP` or `coredump_filter` excludes (`vma_dump_size` in `fs/coredump.c`). So a whole
//! mapping that is absent counts as lost only if something else speaks for that.

use std::ops::Range;

use tracing::debug;

use super::regions::{Kind, Region, globals, regions};
use super::signs::{points_at_unlisted, used_mappings};
use crate::debuggee::headers::PAGE;
use crate::debuggee::ranges;
use crate::image::AddressSpace;
use crate::memory::Memory;

/// Sizes are in bytes.
pub struct Absence {
    /// Absent, though the program has used it, or seems to have.
    pub lost: u64,
    /// Absent, with no sign of use.
    pub maybe_untouched: u64,
    /// Writable files and devices that were not read.
    pub in_data_files: u64,
    /// The source does not know what else was mapped.
    pub lacks_memory_map: bool,
    /// The program seems to use memory that the source does not even list.
    pub has_unlisted: bool,
}

pub fn absence(memory: &Memory) -> Absence {
    let debuggee = memory.space.debuggee();
    let mut lost = unlisted(memory);
    let mut doubtful = Vec::new();
    let mut data_files = Vec::new();

    for region in regions(memory) {
        if region.kind == Kind::DataFile && !debuggee.is_dump() {
            data_files.push(region.range);
            continue;
        }
        for part in debuggee.omitted(region.range.clone()) {
            let meaning = meaning_of(memory, &region, &part);
            debug!(kind = ?region.kind, ?meaning, "the source lacks {part:x?}");
            match meaning {
                Meaning::Lost => lost.push(part),
                Meaning::Doubtful => doubtful.push(part),
                Meaning::DataFile => data_files.push(part),
                Meaning::Harmless => {}
            }
        }
    }

    // What has kept some used memory out of a dump, such as a filter, may have kept out any.
    let mut maybe_untouched = 0;
    if lost.is_empty() && debuggee.caveats().is_empty() && holds_globals(memory.space) {
        lost = used_mappings(memory, &doubtful);
        maybe_untouched = ranges::total_size(&doubtful) - ranges::total_size(&lost);
    } else {
        lost.extend(doubtful);
    }

    let lacks_memory_map = lacks_map(memory.space);
    Absence {
        has_unlisted: lost.is_empty() && !lacks_memory_map && points_at_unlisted(memory),
        lost: ranges::total_size(&ranges::joined(lost)),
        maybe_untouched,
        in_data_files: ranges::total_size(&data_files),
        lacks_memory_map,
    }
}

/// A source that lacks memory beyond its last mapping does not know where its mappings end.
fn lacks_map(space: &AddressSpace) -> bool {
    let debuggee = space.debuggee();
    let Some(Range { end, .. }) = debuggee.mappings().last().map(|last| last.range.clone()) else {
        return true;
    };
    !debuggee.omitted(end..end.saturating_add(1)).is_empty()
}

/// Heaps and variables for which a dump has no writable mapping. `gcore` writes no segment for
/// what it leaves out.
fn unlisted(memory: &Memory) -> Vec<Range<u64>> {
    let debuggee = memory.space.debuggee();
    if !debuggee.is_dump() || debuggee.mappings().is_empty() {
        return Vec::new();
    }
    let mapped = debuggee.mappings().iter().map(|mapping| mapping.range.clone());
    let mapped = ranges::joined(mapped.collect());
    let needed = memory.heap.regions().chain(globals(memory.space));
    needed.flat_map(|range| ranges::outside(&range, &mapped)).collect()
}

/// Every program has written some of its variables, or its libraries'.
fn holds_globals(space: &AddressSpace) -> bool {
    let is_held = |range| !space.debuggee().held(range).is_empty();
    globals(space).next().is_none() || globals(space).any(is_held)
}

#[derive(Debug)]
enum Meaning {
    Lost,
    /// It is either untouched or lost.
    Doubtful,
    DataFile,
    Harmless,
}

fn meaning_of(memory: &Memory, region: &Region, part: &Range<u64>) -> Meaning {
    let space = memory.space;
    // lldb's minidumps start each stack at its stack pointer.
    let is_unused_stack = memory
        .stacks()
        .iter()
        .any(|stack| stack.range.contains(&part.start) && stack.is_unused_at(part.end - 1));
    if is_unused_stack || region.is_in_file(space) {
        return Meaning::Harmless;
    }

    let may_be_untouched = space.debuggee().is_dump() && *part == region.range;
    match region.kind {
        Kind::DataFile => Meaning::DataFile,
        _ if memory.heap.manages(part.start) => Meaning::Lost,
        Kind::Frozen => Meaning::Harmless,
        Kind::Globals if may_be_untouched && !is_split_off(space, part) => Meaning::Harmless,
        Kind::Anonymous if may_be_untouched && !has_running_stack(memory, part) => {
            // Less than a page is the rest of the one on which a module ends.
            if ranges::size(part) < PAGE { Meaning::Harmless } else { Meaning::Doubtful }
        }
        // The kernel dumps shared memory whether or not it was touched.
        Kind::Globals | Kind::Constants | Kind::Anonymous | Kind::Shared => Meaning::Lost,
    }
}

fn has_running_stack(memory: &Memory, part: &Range<u64>) -> bool {
    let stacks = memory.stacks().iter();
    stacks.filter(|stack| stack.thread.is_some()).any(|stack| part.contains(&(stack.range.end - 1)))
}

/// Whether a module's mapping has a neighbour just like it. The kernel would have joined the two,
/// had the program not marked one of them.
fn is_split_off(space: &AddressSpace, part: &Range<u64>) -> bool {
    let Some(own) = space.mapping_at(part.start) else { return false };
    [part.start.wrapping_sub(1), own.range.end].into_iter().any(|address| {
        space.module_at(address).map(|module| module.base())
            == space.module_at(part.start).map(|module| module.base())
            && space
                .mapping_at(address)
                .is_some_and(|other| other.writable && other.file.is_some() == own.file.is_some())
    })
}
