//! The words for what an allocator could not tell.

use std::fmt;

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
