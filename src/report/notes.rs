//! What held an answer back. `render` has the words for each.

use std::path::PathBuf;

use super::census::ScanGap;
use super::evidence::RunningOn;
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
    /// The reports on what this expression holds stop at the limit.
    ListCut(String),
    /// A check of an object could not be settled.
    Doubt(Doubt),
    /// A scan of memory left something out, or could not rule something out.
    Scan(ScanGap),
    /// A note on the dump that `--since` names.
    InOlderDump(Box<Note>),
}

/// A check that could have changed the verdict on an object, and that could not be settled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// For a report that has no field for its storage.
    StorageUnchecked(Unchecked),
    /// The words where a `make_shared` block's counts would be are not in the dump.
    ControlBlockNotDumped,
    /// Its heap block is in use, but finding the bounds would keep a live process waiting.
    BlockNotSought,
    /// It is on a stack whose frames cannot all be followed, and none of the known ones reaches it.
    FramesNotFollowed,
    /// The dump may not tell a read-only page from one that cannot be read at all.
    MayBeProtected,
    /// It lies in the middle of a heap block, and nothing shows what that block holds.
    InsideBlock { offset: u64, block_size: u64 },
    /// A function with no name has set its vptr, and is still running.
    VptrJustSet { thread: u64 },
    /// The class's constructor or destructor is running, perhaps for a derived class.
    MayBeBase {
        class: String,
        running: RunningOn,
        /// False if its `this` is lost, so that it may be running on another object.
        is_certain: bool,
    },
}
