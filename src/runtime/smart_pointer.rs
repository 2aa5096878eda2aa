//! The layouts of `unique_ptr`, `shared_ptr` and `weak_ptr`, and of their control blocks.
//!
//! A control block is a vptr, the count of owners, and the count of weak pointers. libstdc++'s
//! counts are `int`s. libc++'s are `long`s that count from -1. `make_shared` puts the object after
//! them.

use super::library::{Library, is_standard_class};
use crate::debuggee::Arch;
use crate::image::AddressSpace;
use crate::names::stem;

/// The members that hold a smart pointer's pointer, in libstdc++ and in libc++.
pub const POINTER_MEMBERS: [&str; 4] = ["_M_ptr", "_M_head_impl", "__ptr_", "__value_"];

/// The members that point at the control block.
pub const CONTROL_BLOCK_MEMBERS: [(&str, Library); 2] =
    [("_M_pi", Library::Libstdcxx), ("__cntrl_", Library::Libcxx)];

const LIBSTDCXX_INPLACE_BLOCK: &str = "_Sp_counted_ptr_inplace<";
const LIBCXX_INPLACE_BLOCK: &str = "__shared_ptr_emplace<";

const INT_SIZE: u64 = 4;
const LIBCXX_NO_OWNERS: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmartPointer {
    Unique,
    Shared,
    Weak,
}

impl SmartPointer {
    pub fn of_class(class: &str) -> Option<Self> {
        if !is_standard_class(class) {
            return None;
        }
        match stem(class) {
            "unique_ptr" => Some(Self::Unique),
            "shared_ptr" => Some(Self::Shared),
            "weak_ptr" => Some(Self::Weak),
            _ => None,
        }
    }
}

/// Whether a class is the control block that `make_shared` puts an object in.
pub fn is_inplace_block(class: &str) -> bool {
    class.contains(LIBSTDCXX_INPLACE_BLOCK) || class.contains(LIBCXX_INPLACE_BLOCK)
}

/// Whether the control block at an address is seen to have lost its last owner.
pub fn has_no_owners(space: &AddressSpace, control_block: u64, library: Library) -> bool {
    let word = space.arch().word;
    let owners = control_block.wrapping_add(word);
    match library {
        Library::Libstdcxx => space.signed(owners, INT_SIZE) == Ok(0),
        Library::Libcxx => space.signed(owners, word) == Ok(LIBCXX_NO_OWNERS),
    }
}

/// Whether the object at `top` lies in a `make_shared` block that only weak pointers keep.
///
/// `word_at` reads the words before it. `is_vptr_of` says whether a word is the vptr of a class
/// that has some text in its name; it costs more, so the counts are tested first.
#[inline]
pub fn is_in_expired_block(
    arch: Arch,
    top: u64,
    word_at: impl Fn(u64) -> u64,
    is_vptr_of: impl Fn(u64, &str) -> bool,
) -> bool {
    let word_before = |distance: u64| word_at(top.wrapping_sub(distance));

    // A 64-bit word holds both of libstdc++'s counts, and then a weak pointer must be counted.
    let counts = word_before(2 * INT_SIZE);
    let owners = if arch.big_endian {
        counts >> (8 * (arch.word - INT_SIZE))
    } else {
        counts & u64::from(u32::MAX)
    };
    let may_have_weak = counts != 0 || arch.word == INT_SIZE;
    if owners == 0
        && may_have_weak
        && is_vptr_of(word_before(arch.word + 2 * INT_SIZE), LIBSTDCXX_INPLACE_BLOCK)
    {
        return true;
    }

    word_before(2 * arch.word) == arch.offset(0, LIBCXX_NO_OWNERS)
        && is_vptr_of(word_before(3 * arch.word), LIBCXX_INPLACE_BLOCK)
}
