//! What a pass over all memory could not see.

use crate::abi::Program;
use crate::analysis::limits::limits;
use crate::heap::Heap;
use crate::memory::Memory;
use crate::memory::scan::absence;
use crate::report::Limits;
use crate::report::census::ScanGap;
use crate::report::notes::Note;

pub(super) struct Coverage {
    pub is_partial: bool,
    pub limits: Limits,
}

/// `gaps` are those that the scan itself has met. Call this last, when every file that the answer
/// needs has been sought.
pub(super) fn coverage(program: &Program, memory: &Memory, mut gaps: Vec<ScanGap>) -> Coverage {
    let debuggee = program.space.debuggee();
    if let Some(reason) = memory.heap.unreadable() {
        gaps.insert(0, ScanGap::FreedMemoryUnknown(reason));
    }
    if memory.heap.free_blocks().is_partial {
        gaps.push(ScanGap::FreeListsUnread);
    }
    if let Err(error) = debuggee.threads() {
        gaps.push(ScanGap::ThreadsUnknown(error.to_string()));
    }

    let absence = absence(memory);
    if absence.lacks_memory_map {
        gaps.push(if debuggee.is_dump() { ScanGap::NoMapInDump } else { ScanGap::NoMemoryMap });
    }
    if absence.has_unlisted {
        gaps.push(ScanGap::Unlisted);
    }
    gaps.push(ScanGap::Omitted(absence.lost));
    gaps.push(ScanGap::MaybeUntouched(absence.maybe_untouched));
    gaps.push(ScanGap::DataFiles(absence.in_data_files));
    gaps.retain(|gap| !is_empty(gap));

    let mut limits = limits(program);
    let is_cut_short = debuggee.is_dump() && !debuggee.caveats().is_empty();
    // Without the modules, no word can be told to be a vptr.
    let lacks_modules = program.space.modules().is_empty() || !program.space.knows_modules;
    let is_partial = is_cut_short || lacks_modules || gaps.iter().any(makes_partial);
    limits.notes.extend(gaps.into_iter().map(Note::Scan));
    Coverage { is_partial, limits }
}

/// Whether anything outside the globals and stacks may lie in memory that has been freed.
pub(super) fn is_freed_memory_unknown(heap: &Heap) -> bool {
    heap.unreadable().is_some() || heap.free_blocks().is_partial
}

fn is_empty(gap: &ScanGap) -> bool {
    matches!(
        gap,
        ScanGap::Unread(0)
            | ScanGap::Omitted(0)
            | ScanGap::MaybeUntouched(0)
            | ScanGap::DataFiles(0)
    )
}

/// An unknown allocator hides nothing. Nor, as a rule, do reservations and mapped files, which
/// many a complete dump lacks.
fn makes_partial(gap: &ScanGap) -> bool {
    !matches!(
        gap,
        ScanGap::FreedMemoryUnknown(_) | ScanGap::MaybeUntouched(_) | ScanGap::DataFiles(_)
    )
}
