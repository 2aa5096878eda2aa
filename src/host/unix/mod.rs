//! What any Unix offers.

pub mod exec;
pub(super) mod filesystem;
pub(super) mod interrupt;
pub(super) mod shrinking;
pub mod socket;
