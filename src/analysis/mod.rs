//! The questions, one to a file or directory. Each turns what `abi` reads into a report.

pub mod call;
mod catalog;
pub mod census;
pub mod check;
pub mod class;
pub mod crash;
mod describe;
pub mod diff;
pub mod exception;
pub mod layout;
mod limits;
pub mod listing;
mod lookup;
pub mod member_pointer;
mod members;
pub mod operand;
pub mod show;
mod source;
pub mod stops;
pub mod verdict;
