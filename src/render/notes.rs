//! The words for what held an answer back.

use std::fmt;

use super::sources::missing_file;
use super::text::{STRONG, Text, WRONG};
use crate::report::Limits;
use crate::report::evidence::RunningOn;
use crate::report::notes::{DebugInfoProblem, Doubt, Note, Unchecked};

/// The lines that end every view.
pub fn limits(text: &mut Text, limits: &Limits) {
    for file in &limits.missing_files {
        text.labelled(WRONG, "Missing", &missing_file(file));
    }
    for note in &limits.notes {
        text.labelled(STRONG, "Note", &note.to_string());
    }
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Source(caveat) => caveat.fmt(out),
            Self::DebugInfo(problem) => problem.fmt(out),
            Self::FilesNotListed => {
                write!(out, "The dump does not list its files; pass the executable with --exe.")
            }
            Self::LibrariesNotListed => {
                write!(out, "The dump does not say which libraries were loaded.")
            }
            Self::ExecutablePassedOver { named, used } => write!(
                out,
                "{} is another build, so {} was read instead.",
                named.display(),
                used.display()
            ),
            Self::ListCut(expression) => {
                write!(out, "{expression} may hold more objects; --limit 0 reports on all.")
            }
            Self::FoldedVtables(classes) => write!(
                out,
                "The linker merged identical vtables, so the class is one of: {}.",
                classes.join(", ")
            ),
            Self::StaticClassHasNoVptr(class) => write!(
                out,
                "{class} itself has no vptr; this is the polymorphic object at its address."
            ),
            Self::Doubt(doubt) => doubt.fmt(out),
            Self::Scan(gap) => gap.fmt(out),
            Self::InOlderDump(note) => write!(out, "In the older dump: {note}"),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::StorageUnchecked(reason) => {
                write!(out, "Not checked whether this storage was freed: {reason}.")
            }
            Self::BlockNotSought => write!(
                out,
                "Not checked whether it starts its heap block and fits in it: {}.",
                Unchecked::ListsTooLong
            ),
            Self::ControlBlockNotDumped => write!(
                out,
                "Not checked whether a shared_ptr has destroyed it: the words before it are not \
                 in the dump."
            ),
            Self::FramesNotFollowed => write!(
                out,
                "Not checked whether its function has returned: the frames on its stack cannot all \
                 be followed, and a suspended one may own it."
            ),
            Self::MayBeProtected => write!(
                out,
                "Its page is read-only in the dump. If gcore wrote that, the program may not have \
                 been allowed to read it either."
            ),
            Self::InsideBlock { offset, block_size } => write!(
                out,
                "It lies {offset} bytes into a heap block of {block_size}: a member or an element, \
                 unless its vptr is left over from an earlier object."
            ),
            Self::VptrJustSet { thread } => write!(
                out,
                "Thread {thread} is in a function that has set this vptr, as a constructor or \
                 destructor does, so this may be only a base of a derived object."
            ),
            Self::MayBeBase { class, running: RunningOn { thread, role }, is_certain } => write!(
                out,
                "Thread {thread} is running a {role} of {class}{}, so this may be only a base of \
                 a derived object.",
                if *is_certain { " on it" } else { ", perhaps on it" }
            ),
        }
    }
}

impl fmt::Display for DebugInfoProblem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Damaged { file, error } => {
                write!(out, "Some debug info in {} cannot be read: {error}.", file.display())
            }
            Self::SupplementMissing { file } => {
                write!(out, "The dwz file of {} is missing; try --debug-dir.", file.display())
            }
            Self::SplitUnitMissing { file } => {
                write!(out, "{} is missing or from another build; try --debug-dir.", file.display())
            }
        }
    }
}
