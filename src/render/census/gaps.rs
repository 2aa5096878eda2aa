//! The words for what a scan could not see.

use std::fmt;

use indicatif::HumanBytes;

use crate::render::text::count;
use crate::report::census::{ScanGap, Unjudged};

impl fmt::Display for ScanGap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::FreedMemoryUnknown(reason) => write!(
                out,
                "Freed memory cannot be told from live memory, since {reason}, so stale objects \
                 may be included."
            ),
            Self::FreeListsUnread => write!(
                out,
                "The answer is partial: malloc's lists are damaged or could not all be read, so \
                 some freed memory may count as live."
            ),
            Self::Unread(bytes) => {
                write!(out, "The answer is partial: {bytes} bytes of memory could not be read.")
            }
            Self::NoMemoryMap => write!(
                out,
                "The answer is partial: the debugger has no memory map, so only globals and \
                 malloc's heaps were read."
            ),
            Self::NoMapInDump => write!(
                out,
                "The answer is partial: the dump has no memory map, and may hold little of the \
                 program's memory."
            ),
            Self::Omitted(bytes) => write!(
                out,
                "The answer is partial: {} of memory that may be in use was left out of the dump, \
                 or cannot be read.",
                HumanBytes(*bytes)
            ),
            Self::Unlisted => write!(
                out,
                "The answer may be partial: a global points at memory that the dump does not list. \
                 It was unmapped, or else left out of the dump by MADV_DONTDUMP."
            ),
            Self::MaybeUntouched(bytes) => write!(
                out,
                "The dump leaves out {} of writable memory with no sign of use. It was never \
                 touched, or else is marked MADV_DONTDUMP.",
                HumanBytes(*bytes)
            ),
            Self::DataFiles(bytes) => {
                write!(out, "{} of writable mapped files was not searched.", HumanBytes(*bytes))
            }
            Self::ThreadsUnknown(reason) => write!(out, "The answer is partial: {reason}."),
            Self::Unjudged { reason, words } => {
                let pointers = count(*words, "pointer");
                write!(out, "The answer is partial: it leaves out {pointers} to {reason}.")
            }
        }
    }
}

/// Follows "pointers to".
impl fmt::Display for Unjudged {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::PastLimit => "the vtables of classes past vtbl's limit on bases or entries",
            Self::TableAbsent => "what may be vtables, in neither the dump nor the files at hand",
            Self::Nameless => "what may be vtables, with neither RTTI nor a symbol",
        })
    }
}
