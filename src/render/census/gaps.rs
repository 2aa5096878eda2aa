//! The words for what a scan could not see.

use std::fmt;

use crate::report::census::ScanGap;

impl fmt::Display for ScanGap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::FreedMemoryUnknown(reason) => write!(
                out,
                "Freed memory cannot be told from live memory, since {reason}, so stale objects \
                 are included."
            ),
            Self::CorruptHeap => write!(
                out,
                "The answer is partial: the heap is corrupt, so some freed memory counts as live."
            ),
            Self::Unread(bytes) => {
                write!(out, "The answer is partial: {bytes} bytes of memory could not be read.")
            }
            Self::NoMemoryMap => write!(
                out,
                "The answer is partial: the debugger has no memory map, so only globals and \
                 malloc's heaps were read."
            ),
        }
    }
}
