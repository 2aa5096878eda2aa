//! What the threads were doing when the program stopped.

use super::caches::Cache;
use super::presence;
use crate::debuggee::{Caveat, Thread};
use crate::heap::Unchecked;
use crate::image::{AddressSpace, Module};

/// Whether some thread may be changing jemalloc's state as it is read.
pub fn unstopped(space: &AddressSpace) -> Option<Unchecked> {
    let is_running = |caveat: &Caveat| matches!(caveat, Caveat::RunningThreads(_));
    space.debuggee().caveats().iter().any(is_running).then_some(Unchecked::RunningThreads)
}

/// The threads that were running jemalloc's code, where blocks pass between the slabs and a cache.
/// Only a library of its own shows which code that is.
pub fn inside(space: &AddressSpace, module: &Module) -> Vec<Thread> {
    if !presence::is_library(module) {
        return Vec::new();
    }
    // Without a list of threads, the locks are the only sign.
    let mut threads = space.threads().unwrap_or_default();
    threads.retain(|thread| module.range().contains(&thread.registers.pc));
    threads
}

/// The [`Cache::bins`] of a thread's cache, which is the nearest below its thread pointer.
pub fn cache_of(thread: &Thread, caches: &[Cache]) -> Option<u64> {
    let pointer = thread.registers.thread_pointer?;
    let thread_locals = pointer.saturating_sub(presence::MAX_THREAD_LOCALS)..pointer;
    caches.iter().map(|cache| cache.bins).filter(|bins| thread_locals.contains(bins)).max()
}
