//! Where to stop for one object or one method, and what a write of a vptr means.

mod condition;
mod entries;
mod object;
mod overrides;
mod write;

pub use super::limits::limits;
pub use condition::{Argument, Condition, Plan, plan};
pub use entries::Entry;
pub use object::{entries_of_call, entries_of_object, method_names, subject, vptr_offsets};
pub use overrides::{entries_of_overrides, is_known_as_inlined};
pub use write::{Watched, explain_write};
