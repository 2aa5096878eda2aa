//! Reading machine code: thunks, PLT stubs, call sites and stack frames.

mod aarch64;
pub mod instruction;
mod stubs;
pub mod symbolic;
mod x86;

pub use stubs::{DecodedThunk, cannot_adjust_result, constants_used, decode_thunk, plt_slot};
