//! Stack frames, together with what is known of their functions' code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tracing::debug;

use crate::cpu::{self, Activation, Frame, Function, GaveUp};
use crate::image::AddressSpace;

/// How many callers are asked for a value that a frame has lost.
const MAX_CALLERS: usize = 4;

/// Why a frame's code is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NoActivation {
    /// The stack could not be followed this far.
    NoFrame,
    GaveUp(GaveUp),
    /// The frame's address is in a part of its function that could not be decoded.
    NoInstruction,
}

#[derive(PartialEq, Eq, Hash)]
struct FunctionKey {
    start: u64,
    /// The instruction at which the function was interrupted.
    stop: Option<u64>,
}

/// Reads each function once, however many frames and threads are in it.
pub(super) struct Stacks<'a> {
    space: &'a AddressSpace,
    functions: RefCell<HashMap<FunctionKey, Result<Rc<Function>, GaveUp>>>,
}

impl<'a> Stacks<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        Self { space, functions: RefCell::default() }
    }

    /// The function around `inside`, with its values kept at its calls, and at `stop`.
    pub fn function(&self, inside: u64, stop: Option<u64>) -> Result<Rc<Function>, NoActivation> {
        let Some(range) = cpu::function_range(self.space, inside) else {
            return Err(NoActivation::GaveUp(GaveUp::UnknownBounds));
        };
        let mut functions = self.functions.borrow_mut();
        let function = functions
            .entry(FunctionKey { start: range.start, stop })
            .or_insert_with(|| Function::around(self.space, inside, stop).map(Rc::new));
        function.clone().map_err(NoActivation::GaveUp)
    }

    /// The first of these frames, with the others as its callers.
    pub fn activation(&self, frames: &[Frame]) -> Result<Activation, NoActivation> {
        let (frame, callers) = frames.split_first().ok_or(NoActivation::NoFrame)?;
        let stop = frame.is_interrupted.then_some(frame.registers.pc);
        let function = self.function(frame.inside(), stop)?;
        let at = function.instruction_around(frame.inside()).ok_or(NoActivation::NoInstruction)?;

        let caller = self.direct_caller(&function, &callers[..callers.len().min(MAX_CALLERS)]);
        Ok(Activation { function, at, registers: frame.registers.clone(), caller })
    }

    /// The first of `callers`, unless a tail call lies in between. That would have passed other
    /// arguments than the caller did.
    fn direct_caller(&self, function: &Function, callers: &[Frame]) -> Option<Rc<Activation>> {
        let address = callers.first()?.inside();
        match self.activation(callers) {
            Ok(caller) if self.may_call(&caller, function.start()) => Some(Rc::new(caller)),
            Ok(_) => {
                debug!("the frame at {address:#x} is not seen to call {:#x}", function.start());
                None
            }
            Err(reason) => {
                debug!(?reason, "the caller at {address:#x} is not read");
                None
            }
        }
    }

    fn may_call(&self, caller: &Activation, function: u64) -> bool {
        // A virtual call is taken on trust: a destructor's slot is gone once it has reset the vptr.
        if caller.virtual_call().is_ok() {
            return true;
        }
        caller.callee(self.space).is_ok_and(|callee| {
            callee == function || behind_stub(self.space, callee) == Some(function)
        })
    }
}

/// The function that a PLT stub leads to. `None` for other code, or if the GOT cannot be read.
pub(super) fn behind_stub(space: &AddressSpace, stub: u64) -> Option<u64> {
    let got_word = cpu::plt_slot(space, stub)?;
    match space.pointer(got_word) {
        Ok(function) => Some(function),
        Err(fault) => {
            debug!(?fault, "cannot read where the PLT stub at {stub:#x} leads");
            None
        }
    }
}
