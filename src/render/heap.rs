//! The words for what an allocator could not tell.

use std::fmt;

use crate::report::notes::Unchecked;

/// Follows "since" or a colon.
impl fmt::Display for Unchecked {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OtherAllocator(name) => write!(out, "the program uses {name}"),
            Self::NoState => write!(out, "no state of a known malloc was found"),
            Self::UnknownLayout => {
                write!(out, "malloc's state is damaged, or of a version that vtbl does not know")
            }
            Self::RunningThreads => {
                write!(out, "some threads are running, so their malloc caches cannot be read")
            }
            Self::BlockedThreads => {
                write!(out, "some threads did not stop, and their malloc caches were not found")
            }
            Self::ThreadsNotListed => {
                write!(out, "the threads cannot be listed, and their malloc caches were not found")
            }
            Self::CacheNotFound => write!(out, "a thread's malloc cache was not found"),
            Self::ArenaLocked => write!(out, "a thread was in the middle of malloc or free"),
            Self::BrokenLists => write!(out, "malloc's lists are damaged or not dumped"),
            Self::ListsTooLong => write!(
                out,
                "malloc's lists are too long to follow while the process waits; a core of it will tell"
            ),
            Self::HeapsNotListed => {
                write!(out, "malloc's main heap is in pieces that nothing lists, as when brk fails")
            }
            Self::TooManyBlocks => write!(out, "there are over a billion of them"),
            Self::OutsideHeaps => write!(out, "it is not in a heap of malloc's"),
        }
    }
}
