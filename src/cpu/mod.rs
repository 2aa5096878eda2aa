//! Reading machine code: thunks, PLT stubs, call sites and stack frames.

mod aarch64;
mod calls;
mod function;
mod instruction;
mod stubs;
mod symbolic;
mod unwind;
mod x86;

pub use calls::{Activation, Stage, VirtualCall};
pub use function::Function;
pub use instruction::{Convention, Flow};
pub use stubs::{cannot_adjust_result, constants_used, decode_thunk, plt_slot};
pub use symbolic::{Origin, Value};
pub use unwind::{Frame, frames, function_range};
