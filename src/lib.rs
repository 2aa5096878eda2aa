//! Shows what a C++ object really is. `docs/architecture.md` says which module may import which.

pub mod abi;
pub mod analysis;
pub mod cli;
pub mod cpu;
pub mod debuggee;
pub mod debuginfo;
pub mod heap;
pub mod host;
pub mod image;
pub mod memory;
pub mod names;
pub mod render;
pub mod report;
mod slices;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks guard only caches here, which stay usable after a panic elsewhere.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
