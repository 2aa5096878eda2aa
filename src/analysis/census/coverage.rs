//! What a pass over all memory could not see.

use crate::abi::Program;
use crate::analysis::limits::limits;
use crate::heap::Heap;
use crate::report::Limits;
use crate::report::census::ScanGap;
use crate::report::notes::Note;

pub(super) struct Coverage {
    pub is_partial: bool,
    pub limits: Limits,
}

/// `unread` is how many bytes the scan could not read. Call this last, when every file that the
/// answer needs has been sought.
pub(super) fn coverage(program: &Program, heap: &Heap, unread: u64) -> Coverage {
    let debuggee = program.space.debuggee();
    let mut gaps = Vec::new();
    if heap.free_blocks().is_partial {
        gaps.push(ScanGap::CorruptHeap);
    }
    if unread > 0 {
        gaps.push(ScanGap::Unread(unread));
    }
    if debuggee.mappings().is_empty() {
        gaps.push(ScanGap::NoMemoryMap);
    }
    let is_cut_short = debuggee.is_dump() && !debuggee.caveats().is_empty();
    let is_partial = is_cut_short || !gaps.is_empty();

    let mut limits = limits(program);
    // An unknown allocator hides nothing, so it does not make the answer partial.
    if let Some(reason) = heap.unreadable() {
        limits.notes.push(Note::Scan(ScanGap::FreedMemoryUnknown(reason)));
    }
    limits.notes.extend(gaps.into_iter().map(Note::Scan));
    Coverage { is_partial, limits }
}
