//! All that the analysis of aborts asks about machine code.

use std::rc::Rc;

use tracing::debug;

use crate::analysis::crash::blame::recovered;
use crate::cpu::{self, Activation, Frame, Functions};

/// What matters here of one instruction.
pub(super) struct Operation {
    pub address: u64,
    pub is_call: bool,
    /// It always jumps.
    pub is_jump: bool,
    /// Where a call, jump or branch goes, past any PLT stub.
    pub target: Option<u64>,
    /// It may change a register or memory.
    pub has_effect: bool,
}

impl Operation {
    pub fn transfers_control(&self) -> bool {
        self.is_call || self.is_jump || self.target.is_some()
    }
}

/// The instructions of the function around an address, in order. None if it cannot be read.
pub(super) fn operations(functions: &Functions, inside: u64) -> Vec<Operation> {
    let Some(range) = cpu::function_range(functions.space, inside) else { return Vec::new() };
    let function = match functions.around(inside) {
        Ok(function) => function,
        Err(reason) => {
            debug!(?reason, "the function around {inside:#x} is not read");
            return Vec::new();
        }
    };

    let in_piece =
        function.instructions().filter(|instruction| range.contains(&instruction.address));
    let operations = in_piece.map(|instruction| {
        let (is_call, is_jump) = (instruction.is_call(), instruction.is_jump());
        let mut target = instruction.destination();
        if target.is_none() && (is_call || is_jump) {
            target = through_got(&functions.at_rest(&function, instruction.address));
        }
        if let Some(stub) = target.filter(|target| !range.contains(target)) {
            target = Some(functions.behind_stub(stub));
        }
        let has_effect = !instruction.steps.is_empty();
        Operation { address: instruction.address, is_call, is_jump, target, has_effect }
    });
    operations.collect()
}

/// Where a call or jump goes that reads its target from a constant.
fn through_got(here: &Rc<Activation>) -> Option<u64> {
    here.target()?.number().ok()
}

/// Where the call goes that the first of these frames is making, past any PLT stub.
pub(super) fn callee(functions: &Functions, frames: &[Frame]) -> Option<u64> {
    let callee = recovered(&functions.activation(frames).ok()?.target()?)?;
    Some(functions.behind_stub(callee))
}

/// The function that this one leads to, if it does nothing but jump there.
pub(super) fn forwards_to(functions: &Functions, start: u64) -> Option<u64> {
    let mut operations = operations(functions, start).into_iter();
    let first =
        operations.find(|operation| operation.has_effect || operation.transfers_control())?;
    if first.is_jump && !first.has_effect { first.target } else { None }
}

/// The first argument of the call that the first of these frames is making, if it is not lost.
pub(super) fn passed(functions: &Functions, frames: &[Frame]) -> Option<u64> {
    recovered(&functions.activation(frames).ok()?.passed(0))
}

/// The first argument with which the first of these frames was entered, if it is not lost.
pub(super) fn received(functions: &Functions, frames: &[Frame]) -> Option<u64> {
    recovered(&functions.activation(frames).ok()?.received(0))
}
