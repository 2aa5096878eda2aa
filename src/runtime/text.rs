//! Where the standard library's strings and exceptions keep their text.

use crate::debuggee::Fault;
use crate::image::AddressSpace;

pub const EXCEPTION_CLASS: &str = "std::exception";
/// `what()` follows the two destructors.
pub const WHAT_SLOT: i64 = 2;
/// The classes whose `what()` returns the text that they were made with.
pub const MESSAGE_CLASSES: [&str; 2] = ["std::runtime_error", "std::logic_error"];

const C_STRINGS: [&str; 2] = ["char const*", "char*"];
/// Both of libstdc++'s strings start with the pointer to their text.
const LIBSTDCXX_STRINGS: [&str; 3] = [
    "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
    "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
    "std::string",
];
const LIBCXX_STRING: &str =
    "std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >";
/// In its first byte, on a little-endian target. A short string's text follows that byte.
const LIBCXX_IS_LONG: u64 = 1;
/// A long one has its capacity, its size, and then the pointer.
const LIBCXX_POINTER_WORD: u64 = 2;

/// Where the text of one of the [`MESSAGE_CLASSES`] is. Both libraries point at it after the vptr.
pub fn message_of_error(space: &AddressSpace, error: u64) -> Result<u64, Fault> {
    space.pointer(error.wrapping_add(space.arch().word))
}

/// Where the text of a C string or a `std::string` is. `None` for any other type.
pub fn text_of_string(
    space: &AddressSpace,
    type_name: &str,
    object: u64,
) -> Result<Option<u64>, Fault> {
    if C_STRINGS.contains(&type_name) || LIBSTDCXX_STRINGS.contains(&type_name) {
        return space.pointer(object).map(Some);
    }
    let arch = space.arch();
    if type_name != LIBCXX_STRING || arch.big_endian {
        return Ok(None);
    }
    if space.unsigned(object, 1)? & LIBCXX_IS_LONG == 0 {
        return Ok(Some(object.wrapping_add(1)));
    }
    space.pointer(object.wrapping_add(LIBCXX_POINTER_WORD * arch.word)).map(Some)
}
