//! What is known of the C++ standard libraries, libstdc++ and libc++: their names and layouts.

pub mod abort;
pub mod control_block;
pub mod exception;
pub mod library;
pub mod smart_pointer;
pub mod text;
pub mod wrapper;
