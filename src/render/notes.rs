//! The words for what held an answer back.

use std::fmt;

use super::text::{STRONG, Text, WRONG};
use crate::report::notes::{Caveat, DebugInfoProblem, Missing, Note};
use crate::report::{Limits, MissingFile};

/// The lines that end every view.
pub fn limits(text: &mut Text, limits: &Limits) {
    for file in &limits.missing_files {
        text.labelled(WRONG, "Missing", &missing_file(file));
    }
    for note in &limits.notes {
        text.labelled(STRONG, "Note", &note.to_string());
    }
}

/// Which file it is, what is wrong with it, and how to supply it.
fn missing_file(file: &MissingFile) -> String {
    let build_id = match &file.build_id {
        Some(id) => format!(" (build id {id})"),
        None => String::new(),
    };
    let option = if file.is_executable { "--exe" } else { "--sysroot or --lib-dir" };
    format!("{}{build_id} {}. Supply it with {option}.", file.path, file.problem)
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
            Self::FoldedVtables(classes) => write!(
                out,
                "The linker merged identical vtables, so the class is one of: {}.",
                classes.join(", ")
            ),
            Self::StaticClassHasNoVptr(class) => write!(
                out,
                "{class} itself has no vptr; this is the polymorphic object at its address."
            ),
            Self::Scan(gap) => gap.fmt(out),
            Self::InOlderDump(note) => write!(out, "In the older dump: {note}"),
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CutShort { size, expected } => {
                write!(out, "The core is cut short: it has {size} of {expected} bytes.")
            }
            Self::BlockedThreads(ids) => {
                let ids: Vec<_> = ids.iter().map(u32::to_string).collect();
                let ids = ids.join(", ");
                write!(
                    out,
                    "The registers of thread {ids} are unknown: it is blocked in the kernel."
                )
            }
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

/// Follows the file's name in a sentence.
impl fmt::Display for Missing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotFound => write!(out, "was not found"),
            Self::Mismatched { path, build_id } => {
                write!(out, "is needed, but {} is another build", path.display())?;
                match build_id {
                    Some(id) => write!(out, " ({})", hex::encode(id)),
                    None => Ok(()),
                }
            }
            Self::OnlyDebugInfo { path } => {
                write!(out, "cannot be read from {}: it holds only debug info", path.display())
            }
            Self::Unreadable { path, reason } => {
                write!(out, "cannot be read from {}: {reason}", path.display())
            }
        }
    }
}
