//! What the user should know about a source of bytes.

use std::path::PathBuf;

/// What holds a source back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// A dump has fewer bytes than its headers describe.
    CutShort { size: u64, expected: u64 },
    /// These threads are blocked in the kernel and did not stop, so their registers are unknown.
    BlockedThreads(Vec<u32>),
    /// A dump's records of these threads are damaged, so their registers are unknown.
    DamagedThreads(Vec<u32>),
    /// A debugger lets these threads run, so their registers are unknown and memory may change.
    RunningThreads(Vec<u64>),
    /// The source has neither a build id nor all the code to check this file against, nor so many
    /// others.
    UnprovenFiles { first: PathBuf, others: usize },
}
