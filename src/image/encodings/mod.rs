//! The addresses that machine code forms, found by the bytes of a few instructions.
//!
//! Nothing is disassembled, which would be far slower, so some matches are strays. To matter, a
//! stray would have to land on an aligned word inside a vtable.

pub(super) mod aarch64;
pub(super) mod arm;
pub(super) mod s390x;
pub(super) mod x86;

/// No instruction sequence that is recognised here has more bytes.
pub(super) const LONGEST_SEQUENCE: usize = 64;

#[cfg(test)]
fn targets(references: impl Iterator<Item = super::references::Reference>) -> Vec<u64> {
    references.map(|reference| reference.to).collect()
}
