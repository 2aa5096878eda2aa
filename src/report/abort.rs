//! Why a program aborted: an exception, or a pointer that could not be freed.

use schemars::JsonSchema;
use serde::Serialize;

use super::crash::Site;
use super::show::Show;
use super::{Address, Limits};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Exception {
    /// Of the thrown object.
    pub address: Address,
    /// The type that was thrown, such as `std::out_of_range` or `char const*`.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// What `what()` would return, or the string that was thrown. Null where only a call can tell.
    pub message: Option<String>,
    /// Null where the stack has been unwound past it, or the runtime has no symbols.
    pub thrown_at: Option<Site>,
    /// `thrown_at` only threw it again.
    pub is_rethrown: bool,
}

/// `vtbl exception`: one for each exception in flight, by thread, and the newest first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ExceptionInFlight {
    /// The thrown object.
    #[serde(flatten)]
    pub object: Show,
    pub exception: Exception,
    pub thread: u64,
    pub flight: Flight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flight {
    /// The thread is at its `throw`.
    Thrown,
    /// Destructors are running for it.
    Unwinding,
    /// A `catch` block or `std::terminate` has it.
    Caught,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Exceptions {
    pub in_flight: Vec<ExceptionInFlight>,
    /// The threads whose exceptions are not known.
    pub unread_threads: Vec<(u64, NotListed)>,
    pub limits: Limits,
}

/// Why a thread's exceptions are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotListed {
    UnsupportedCpu,
    /// The thread's thread-local data was not found, or is not in the dump.
    NoThreadLocals,
}

/// A pointer that `free`, `realloc` or `operator delete` was given, and must not be.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BadFree {
    pub pointer: Address,
    pub kind: BadFreeKind,
    /// What the allocator had handed out, where it is known.
    pub block: Option<Address>,
    /// The class of the object that `pointer` is inside, or of the array's elements.
    pub class: Option<String>,
    /// For `second_base`, that base.
    pub base: Option<String>,
    /// For `local`, the function whose frame it is in. For `global`, the variable.
    pub owner: Option<String>,
    /// For `array_element`, which one.
    pub index: Option<u64>,
    /// For `array_cookie`, the length of the array.
    pub count: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BadFreeKind {
    /// A base that does not start its object.
    SecondBase,
    /// Some other part of a live object.
    Member,
    /// An element of an array, other than the first.
    ArrayElement,
    /// The first element of an array, whose block starts with the length that `new[]` stored.
    ArrayCookie,
    AlreadyFreed,
    /// It is on a stack.
    Local,
    Global,
    /// Inside a live block, in which no vptr says what it is. No object is blamed.
    InsideBlock,
}
