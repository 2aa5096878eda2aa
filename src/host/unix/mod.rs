//! What any Unix offers.

pub mod exec;
pub(super) mod filesystem;
pub(super) mod interrupt;
pub mod rewrite;
pub(super) mod shrinking;
pub mod socket;
