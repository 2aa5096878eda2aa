//! What held an answer back. `render` has the words for each.

use std::path::PathBuf;

use super::census::ScanGap;
pub use crate::debuggee::Caveat;
pub use crate::debuginfo::Problem as DebugInfoProblem;
pub use crate::heap::Unchecked;
pub use crate::image::Missing;

#[derive(Clone, Debug)]
pub enum Note {
    /// The dump or the process lacks something.
    Source(Caveat),
    /// Some debug info cannot be used.
    DebugInfo(DebugInfoProblem),
    /// The dump names no file at all.
    FilesNotListed,
    /// The executable is known, but not which libraries it loaded.
    LibrariesNotListed,
    /// The executable that the user named is another build, and the right one was found.
    ExecutablePassedOver { named: PathBuf, used: PathBuf },
    /// The linker merged the identical vtables of these classes.
    FoldedVtables(Vec<String>),
    /// The expression's class has no vptr, but a polymorphic object lies at its address.
    StaticClassHasNoVptr(String),
    /// A scan of memory left something out, or could not rule something out.
    Scan(ScanGap),
    /// A note on the dump that `--since` names.
    InOlderDump(Box<Note>),
}
