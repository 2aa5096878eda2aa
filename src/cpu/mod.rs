//! Reading machine code: thunks, PLT stubs, call sites and stack frames.

use crate::image::Space;

/// What a plain thunk does to `this` before it jumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodedThunk {
    /// Added first.
    pub fixed: i64,
    /// Then the word this far from the adjusted object's vptr is added.
    pub vcall_at: Option<i64>,
    pub target: u64,
}

/// Decodes code that does nothing but adjust `this` and jump. An ordinary function can have the
/// same shape, so the caller must check the result against the class hierarchy.
pub fn decode_thunk(_space: &Space, _address: u64) -> Option<DecodedThunk> {
    None
}

/// Whether the code certainly hands back its callee's result unchanged, so that it is no covariant
/// thunk: false for "call, perhaps test for null, add to the result, return", true otherwise.
pub fn cannot_adjust_result(_space: &Space, _address: u64) -> bool {
    false
}

/// The GOT word through which a PLT stub jumps.
pub fn plt_slot(_space: &Space, _address: u64) -> Option<u64> {
    None
}

/// The constant addresses that the first instructions of a function form, such as its strings.
pub fn constants_used(_space: &Space, _address: u64) -> Vec<u64> {
    Vec::new()
}
