//! Reading machine code: thunks, PLT stubs, call sites and stack frames.
//!
//! Nothing here runs the debuggee's code. [`x86`] and [`aarch64`] lower it to the few steps of
//! [`instruction`], and the machine in [`symbolic`] runs those on symbols in place of numbers. It
//! is used in two ways:
//!
//! - [`path`] follows one path from a function's entry, which is enough for a [`thunk`] or a
//!   [`plt`] stub.
//! - [`function`] follows all paths at once. [`calls`] finds the virtual calls in the result, and
//!   [`activation`] turns its symbols back into numbers, with the registers that [`unwind`] finds.

mod aarch64;
mod activation;
mod calls;
mod code;
mod convention;
mod function;
mod instruction;
mod join;
mod path;
mod plt;
mod registers;
mod symbolic;
#[cfg(test)]
mod tests;
mod thunk;
mod unwind;
mod value;
mod x86;

pub use activation::{Activation, Lost};
pub use calls::{CallStep, Stage, VirtualCall};
pub use code::is_known_to_call;
pub use convention::Convention;
pub use function::{Function, Store};
pub use path::constants_used;
pub use plt::plt_slot;
pub use thunk::{cannot_adjust_result, decode_thunk};
pub use unwind::{Frame, frames, function_range};
pub use value::{Origin, Value};

/// Why code was not read to its end. This says nothing of what the code does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// Only x86-64, x86 and AArch64 are decoded.
    UnsupportedCpu,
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
