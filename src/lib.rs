//! Shows what a C++ object really is. [`main`] is the program, and [`report`] has the types of its
//! JSON. `docs/architecture.md` describes the layers behind them.

mod abi;
mod analysis;
mod bridge;
mod cli;
mod cpu;
mod debuggee;
mod debuginfo;
#[doc(hidden)]
pub mod fuzz;
mod heap;
mod host;
mod image;
mod memory;
mod names;
mod render;
pub mod report;
mod runtime;
mod slices;
#[cfg(test)]
mod testing;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cli::main;

/// Locks guard only caches here, which stay usable after a panic elsewhere.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
