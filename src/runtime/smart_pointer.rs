//! The layouts of `unique_ptr`, `shared_ptr` and `weak_ptr`.

use super::control_block::{INT_SIZE, LIBCXX_NO_OWNERS};
use super::library::{Library, is_standard_class};
use crate::image::AddressSpace;
use crate::names::stem;

/// The members that hold a smart pointer's pointer, in libstdc++ and in libc++.
pub const POINTER_MEMBERS: [&str; 4] = ["_M_ptr", "_M_head_impl", "__ptr_", "__value_"];

/// The members that point at the control block.
pub const CONTROL_BLOCK_MEMBERS: [(&str, Library); 2] =
    [("_M_pi", Library::Libstdcxx), ("__cntrl_", Library::Libcxx)];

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

/// Whether the control block at an address is seen to have lost its last owner.
pub fn has_no_owners(space: &AddressSpace, control_block: u64, library: Library) -> bool {
    let word = space.arch().word;
    let owners = control_block.wrapping_add(word);
    match library {
        Library::Libstdcxx => space.signed(owners, INT_SIZE) == Ok(0),
        Library::Libcxx => space.signed(owners, word) == Ok(LIBCXX_NO_OWNERS),
    }
}
