//! Reading machine code: thunks, PLT stubs, call sites and stack frames.
//!
//! Nothing here runs the debuggee's code. [`x86`] and [`aarch64`] lower it to the few steps of
//! [`instruction`], and the machine in [`symbolic`] runs those on symbols in place of numbers. It
//! is used in two ways:
//!
//! - [`path`] follows one path from a function's entry, which is enough for a [`thunk`] or a
//!   [`plt`] stub.
//! - [`function`] follows all paths at once, in [`passes`] over the [`code`] of its [`pieces`].
//!   [`calls`] finds the virtual calls in the result, and [`table_reads`] the other uses of a vptr.
//!
//! An [`activation`] is one run of a function, with the registers that [`unwind`] finds. [`numbers`]
//! turns its symbols back into numbers, [`traced`] follows one back to where it came from,
//! [`route`] finds the tail calls between two frames, and [`foresight`] looks ahead.

mod aarch64;
mod activation;
mod calls;
mod code;
mod convention;
mod entry;
mod foresight;
mod function;
mod functions;
mod instruction;
mod join;
mod moment;
mod numbers;
mod passes;
mod path;
mod pieces;
mod plt;
mod registers;
mod route;
mod symbolic;
mod table_reads;
#[cfg(test)]
mod tests;
mod thunk;
mod touch;
mod traced;
mod unwind;
mod value;
mod x86;

pub use activation::Activation;
pub use calls::VirtualCall;
pub use code::is_known_to_call;
pub use convention::Convention;
pub use entry::{ThisPosition, has_stored_arguments, is_passed_once, reached_first, this_position};
pub use function::Store;
pub use functions::Functions;
pub use moment::Moment;
pub use path::constants_used;
pub use plt::plt_slot;
pub use route::{Certainty, Dispatch, Hop, Route, routes};
pub use table_reads::{Purpose, TableRead};
pub use thunk::{cannot_adjust_result, decode_thunk};
pub use touch::{Touch, is_trap, touches};
pub use traced::{Loaded, Source, Traced};
pub use unwind::{Frame, frame_around, frames, function_range};
pub use value::{Origin, Value};

/// Why code was not read to its end. This says nothing of what the code does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// Only x86-64, x86 and AArch64 are decoded.
    UnsupportedCpu,
    /// The stack could not be followed this far.
    NoFrame,
    /// Neither unwind information nor a symbol says where the function starts and ends.
    UnknownBounds,
    /// The code is not mapped, or is in neither the dump nor a file at hand.
    Unreadable,
    /// The bytes are not an instruction.
    Undecodable,
    /// A jump goes to an address that is only known when it runs.
    IndirectJump,
    /// There are more instructions than are worth following.
    TooLarge,
    /// The values in the function's loops kept changing.
    Unsettled,
}
