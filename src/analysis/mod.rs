//! One question a module. Each turns a [`crate::abi::Program`] into a report.

pub mod call;
pub mod census;
pub mod check;
pub mod class;
pub mod crash;
pub mod diff;
pub mod layout;
pub mod operand;
