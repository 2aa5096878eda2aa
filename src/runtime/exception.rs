//! The header that the runtime puts before a thrown object (Itanium exception handling ABI 2.2.1).
//!
//! ```text
//!   libstdc++             libc++abi
//!                         reserve, referenceCount or primaryException    (64-bit only)
//!   exceptionType         exceptionType
//!   exceptionDestructor, unexpectedHandler, terminateHandler, nextException
//!   int handlerCount, int handlerSwitchValue
//!   actionRecord, languageSpecificData, catchTemp, adjustedPtr
//!   (padding)             referenceCount or primaryException             (32-bit only)
//!   _Unwind_Exception:    u64 exception_class, exception_cleanup, private_1, private_2
//!   the thrown object
//! ```
//!
//! `std::rethrow_exception` makes a *dependent* header, which has no object of its own and points
//! at that of the primary one. libstdc++ keeps that pointer in place of `exceptionType`.

use super::library::Library;
use crate::debuggee::{Cpu, Fault};
use crate::image::AddressSpace;

pub const BEGIN_CATCH: &str = "__cxa_begin_catch";
pub const TERMINATE: &str = "std::terminate()";
const THROW: &str = "__cxa_throw";
const RETHROW: &str = "__cxa_rethrow";
const RETHROW_EXCEPTION: &str = "std::rethrow_exception(";
/// These call the terminate handler only for an exception that may go no further.
const ENFORCERS: [&str; 4] = [
    "__cxa_call_terminate",
    "__cxa_call_unexpected",
    "__clang_call_terminate",
    "__gxx_personality_v0",
];
/// The functions with which the library throws on behalf of its caller.
const THROW_HELPERS: [&str; 3] = ["std::__throw_", "std::__1::__throw_", "__cxa_"];

/// `exception_class` without its last byte, which is 1 for a dependent header and otherwise 0.
const LIBSTDCXX_CLASS: u64 = u64::from_be_bytes(*b"GNUCC++\0");
const LIBCXX_CLASS: u64 = u64::from_be_bytes(*b"CLNGC++\0");
const DEPENDENT: u64 = 1;
const CLASS_SIZE: u64 = 8;
/// `_Unwind_Exception` is padded to this size on 32-bit targets too.
const UNWIND_HEADER_SIZE: u64 = 32;
/// From `exceptionType` to `_Unwind_Exception`.
const FIELDS_SIZE_64: u64 = 80;
const FIELDS_SIZE_32: u64 = 48;
const INT_SIZE: u64 = 4;

// In words from `exceptionType`. `catchTemp` also has the two `int`s before it.
const TERMINATE_HANDLER_WORD: u64 = 3;
const NEXT_WORD: u64 = 4;
const HANDLER_COUNT_WORD: u64 = 5;
const CATCH_TEMP_WORD: u64 = 7;
/// In words from the end of `exception_class`.
const PRIVATE_2_WORD: u64 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The address of its `_Unwind_Exception`, which tells one throw from another.
    pub unwind_header: u64,
    pub object: u64,
    pub typeinfo: u64,
    /// The header of the exception that was caught before it, or 0.
    pub next: u64,
    /// How many `catch` blocks have it. Negative while it is thrown again from one.
    pub handler_count: i64,
    pub terminate_handler: u64,
    /// The code that was last chosen to catch it. 0 if no `catch` was.
    pub landing_pad: u64,
    /// The stack pointer of the frame that has that code.
    pub handler_frame: u64,
}

impl Header {
    /// The header that starts at an address, as the list of caught exceptions points at it.
    ///
    /// Like [`Self::around`], this probes arbitrary words, so what cannot be read is no header.
    pub fn at(space: &AddressSpace, start: u64) -> Option<Self> {
        [Library::Libstdcxx, Library::Libcxx].into_iter().find_map(|library| {
            let unwind_header = start.wrapping_add(lead_size(space, library) + fields_size(space));
            let (found, is_dependent) = class_at(space, unwind_header)?;
            if found != library {
                return None;
            }
            read(space, unwind_header, library, is_dependent).ok()
        })
    }

    /// The header whose `_Unwind_Exception` is at an address, as unwinding code points at it.
    pub fn around(space: &AddressSpace, unwind_header: u64) -> Option<Self> {
        let (library, is_dependent) = class_at(space, unwind_header)?;
        read(space, unwind_header, library, is_dependent).ok()
    }
}

/// 32-bit Arm has an exception ABI of its own.
pub fn is_layout_known(cpu: Cpu) -> bool {
    !matches!(cpu, Cpu::Arm | Cpu::Other)
}

/// `uncaughtExceptions` of a thread's `__cxa_eh_globals`, which follows `caughtExceptions`.
pub fn uncaught_count(space: &AddressSpace, globals: u64) -> Result<u64, Fault> {
    space.unsigned(globals.wrapping_add(space.arch().word), INT_SIZE)
}

fn fields_size(space: &AddressSpace) -> u64 {
    if space.arch().word == 8 { FIELDS_SIZE_64 } else { FIELDS_SIZE_32 }
}

/// The bytes before `exceptionType`.
fn lead_size(space: &AddressSpace, library: Library) -> u64 {
    let word = space.arch().word;
    if library == Library::Libcxx && word == 8 { 2 * word } else { 0 }
}

/// The library that made a header, and whether it is a dependent one.
fn class_at(space: &AddressSpace, unwind_header: u64) -> Option<(Library, bool)> {
    if !unwind_header.is_multiple_of(CLASS_SIZE) {
        return None;
    }
    let class = space.unsigned(unwind_header, CLASS_SIZE).ok()?;
    let library = match class & !DEPENDENT {
        LIBSTDCXX_CLASS => Library::Libstdcxx,
        LIBCXX_CLASS => Library::Libcxx,
        _ => return None,
    };
    Some((library, class & DEPENDENT != 0))
}

fn read(
    space: &AddressSpace,
    unwind_header: u64,
    library: Library,
    is_dependent: bool,
) -> Result<Header, Fault> {
    let word = space.arch().word;
    let fields = unwind_header.wrapping_sub(fields_size(space));
    let field = |index: u64| fields.wrapping_add(index * word);

    let object = match (is_dependent, library) {
        (false, _) => unwind_header.wrapping_add(UNWIND_HEADER_SIZE),
        (true, Library::Libstdcxx) => space.pointer(fields)?,
        (true, Library::Libcxx) if word == 8 => space.pointer(fields.wrapping_sub(word))?,
        (true, Library::Libcxx) => space.pointer(unwind_header.wrapping_sub(word))?,
    };
    let private_2 = unwind_header.wrapping_add(CLASS_SIZE + PRIVATE_2_WORD * word);
    Ok(Header {
        unwind_header,
        object,
        typeinfo: space.pointer(object.wrapping_sub(UNWIND_HEADER_SIZE + fields_size(space)))?,
        next: space.pointer(field(NEXT_WORD))?,
        handler_count: space.signed(field(HANDLER_COUNT_WORD), INT_SIZE)?,
        terminate_handler: space.pointer(field(TERMINATE_HANDLER_WORD))?,
        landing_pad: space.pointer(field(CATCH_TEMP_WORD).wrapping_add(2 * INT_SIZE))?,
        handler_frame: space.pointer(private_2)?,
    })
}

/// Whether a function of this readable name throws an exception for the first time.
pub fn is_throw(function: &str) -> bool {
    function == THROW
}

pub fn is_rethrow(function: &str) -> bool {
    function == RETHROW || function.starts_with(RETHROW_EXCEPTION)
}

/// Whether it calls the terminate handler only because of an exception.
pub fn terminates_for_exception(function: &str) -> bool {
    is_throw(function) || is_rethrow(function) || ENFORCERS.contains(&function)
}

pub fn is_throw_helper(function: &str) -> bool {
    THROW_HELPERS.iter().any(|start| function.starts_with(start))
}
