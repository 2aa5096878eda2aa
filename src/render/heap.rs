//! The words for what an allocator or a scan could not tell.

use std::fmt;

use crate::report::census::ScanGap;
use crate::report::notes::Unchecked;

/// Follows "since" or a colon.
impl fmt::Display for Unchecked {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OtherAllocator(name) => write!(out, "the program uses {name}"),
            Self::NoState => write!(out, "no state of glibc's malloc was found"),
            Self::BrokenLists => write!(out, "malloc's lists are damaged or not dumped"),
            Self::OutsideHeaps => write!(out, "it is not in a heap of malloc's"),
        }
    }
}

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
