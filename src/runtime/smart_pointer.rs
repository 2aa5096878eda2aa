//! What smart pointers and their like keep beside the pointer, and how it tells that they are dead.

use super::control_block::{INT_SIZE, LIBCXX_NO_OWNERS};
use super::library::is_standard_class;
use crate::image::AddressSpace;
use crate::names::stem;

/// The members that hold a `unique_ptr`'s pointer, in libstdc++ and in libc++.
pub const POINTER_MEMBERS: [&str; 3] = ["_M_head_impl", "__ptr_", "__value_"];

/// Where a control block counts the owners of its object.
#[derive(Clone, Copy, Debug)]
pub struct OwnerCount {
    pub offset: u64,
    pub size: u64,
    /// The count once the object is gone.
    pub when_dead: i64,
}

impl OwnerCount {
    /// For the blocks whose members debug info often leaves out.
    pub fn of_class(class: &str, word: u64) -> Option<Self> {
        let (offset, size, when_dead) = match stem(class) {
            "_Sp_counted_base" | "sp_counted_base" => (word, INT_SIZE, 0),
            "__shared_weak_count" => (word, word, LIBCXX_NO_OWNERS),
            // Qt's has no vptr, and counts weak pointers first.
            "ExternalRefCountData" => (INT_SIZE, INT_SIZE, 0),
            _ => return None,
        };
        Some(Self { offset, size, when_dead })
    }

    /// Whether the control block at an address is seen to have lost its last owner.
    pub fn has_no_owners(self, space: &AddressSpace, control_block: u64) -> bool {
        space.signed(control_block.wrapping_add(self.offset), self.size) == Ok(self.when_dead)
    }
}

/// The standard classes that the general rules would misread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// Its deleter may point at objects too.
    UniquePointer,
    /// A `void*` to the thrown object, in both libraries.
    ExceptionPointer,
    /// Its first template argument, under a type that lldb does not look into.
    Atomic,
    /// Its members are peers, even if only one of them leads to an object.
    Tuple,
    /// It holds only characters.
    Text,
    /// It points one past the element that it means.
    ReverseIterator,
}

impl Special {
    pub fn of_class(class: &str) -> Option<Self> {
        if !is_standard_class(class) {
            return None;
        }
        match stem(class) {
            "unique_ptr" => Some(Self::UniquePointer),
            "exception_ptr" => Some(Self::ExceptionPointer),
            "atomic" => Some(Self::Atomic),
            "pair" | "tuple" => Some(Self::Tuple),
            "basic_string" | "basic_string_view" | "string" => Some(Self::Text),
            "reverse_iterator" => Some(Self::ReverseIterator),
            _ => None,
        }
    }
}

/// Whether a class is one of the library's own workings, such as the state of a `std::function`.
pub fn is_library_internal(class: &str) -> bool {
    is_standard_class(class) && stem(class).starts_with('_')
}
