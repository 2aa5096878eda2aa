//! A call that reached the runtime's handler for pure virtual functions.

use tracing::debug;

use super::blame::{Blame, recovered};
use super::slots::pure_slots;
use super::stack::Stacks;
use super::tail_calls::Search;
use crate::abi::Program;
use crate::cpu::{self, Activation, Frame};
use crate::debuggee::Registers;

/// The frames above the handler, if the handler is on this stack.
pub(super) fn callers_of_handler<'a>(
    program: &Program,
    frames: &'a [Frame],
) -> Option<&'a [Frame]> {
    let depth = frames.iter().position(|frame| {
        cpu::function_range(&program.space, frame.inside())
            .is_some_and(|function| program.is_pure_handler(function.start))
    })?;
    debug!(depth, "the handler for pure virtual calls is on the stack");
    Some(&frames[depth + 1..])
}

/// The call that reached the handler. `None` if the handler's caller cannot be read.
pub(super) fn blame(program: &Program, stacks: &Stacks, callers: &[Frame]) -> Option<Blame> {
    let caller = match stacks.activation(callers) {
        Ok(caller) => caller,
        Err(reason) => {
            debug!(?reason, "the handler's caller is not known");
            return None;
        }
    };
    let search = Search {
        space: &program.space,
        stacks,
        // The handler has run since, and overwritten them.
        registers_at_jump: &Registers::default(),
        is_culprit: &|target| program.is_pure_handler(target),
    };
    match search.starting_at(caller.clone()) {
        Ok(blame) => Some(blame),
        Err(reason) => {
            debug!(?reason, "no slot leads to the handler; blaming its caller at {:#x}", caller.at);
            Some(blame_caller(program, caller))
        }
    }
}

/// What the handler's caller tells, when no slot is seen to hold the handler.
fn blame_caller(program: &Program, caller: Activation) -> Blame {
    let Ok(call) = caller.virtual_call() else {
        return blame_devirtualised(program, caller);
    };
    // Another thread has gone on to free the object, or to finish building it.
    let this = recovered(caller.evaluate(&program.space, call.this), &caller);
    Blame { activation: caller, call: Some(call), this, slot: Some(call.slot), stage: None }
}

/// A compiler that sees that a call must be pure calls the handler directly. The first argument
/// is then believed only if it is an object with a pure slot.
fn blame_devirtualised(program: &Program, caller: Activation) -> Blame {
    let argument = recovered(caller.passed_this(&program.space), &caller);
    let pure = argument.and_then(|this| pure_slots(program, this)).unwrap_or_default();
    let destination = caller.instruction().destination();
    let is_direct = destination.is_some_and(|callee| program.is_pure_handler(callee));
    debug!(is_direct, pure_slots = pure.len(), "the call at {:#x} uses no vtable", caller.at);

    let mut blame = Blame { activation: caller, call: None, this: None, slot: None, stage: None };
    if is_direct && !pure.is_empty() {
        blame.this = argument;
        if let [only] = pure.as_slice() {
            blame.slot = Some(only.index);
        }
    }
    blame
}
