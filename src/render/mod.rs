//! Reports as text for people. Nothing here reads the target.

pub mod call;
pub mod census;
pub mod class;
pub mod crash;
mod defect;
pub mod dot;
pub mod escape;
mod evidence;
pub mod exception;
pub mod findings;
pub mod graph;
mod heap;
pub mod layout;
mod likely_cause;
pub mod line_calls;
pub mod listing;
pub mod member_pointer;
mod notes;
pub mod object;
mod operand;
mod refusal;
pub mod show;
mod sources;
pub mod stops;
pub mod text;
mod thunks;
