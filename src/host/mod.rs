//! What depends on the system that `vtbl` itself runs on.

pub mod file;
pub mod memory;
pub mod progress;
