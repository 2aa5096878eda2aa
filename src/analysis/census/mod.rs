//! The questions that take a pass over all memory: `census`, `find`, `refs`, and in `graph`
//! `why` and `leaks`.
//!
//! For the first two, `vptrs` says which class a word stands for, `judge` whether it is a live
//! object's, `counter` counts one piece of memory, and `tally` adds up what the threads have counted.

mod classes;
mod counter;
mod coverage;
mod expiry;
mod find;
mod graph;
mod heap_use;
mod holder;
mod judge;
mod nesting;
mod refs;
mod row;
mod runtime_globals;
mod since;
mod tally;
#[cfg(test)]
mod tests;
mod vptrs;

pub use classes::{Filter, census};
pub use find::find;
pub use graph::{add_retained, leaks, why};
pub(super) use holder::holder_at;
pub use refs::references;
pub use since::since;
