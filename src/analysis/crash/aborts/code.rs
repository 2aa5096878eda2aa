//! All that the analysis of aborts asks about machine code.

use tracing::debug;

use crate::abi::symbol::readable;
use crate::analysis::crash::stack::{Stacks, behind_stub};
use crate::cpu::{self, Activation, Frame};
use crate::debuggee::{Cpu, Registers};
use crate::image::{AddressSpace, without_clone_suffix};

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
pub(super) fn operations(space: &AddressSpace, stacks: &Stacks, inside: u64) -> Vec<Operation> {
    let Some(range) = cpu::function_range(space, inside) else { return Vec::new() };
    let function = match stacks.function(inside, None) {
        Ok(function) => function,
        Err(reason) => {
            debug!(?reason, "the function around {inside:#x} is not read");
            return Vec::new();
        }
    };

    let mut cursor =
        Activation { function, at: range.start, registers: Registers::default(), caller: None };
    let mut operations = Vec::new();
    while range.contains(&cursor.at)
        && cursor.function.instruction_around(cursor.at) == Some(cursor.at)
    {
        let instruction = cursor.instruction();
        // A call through the GOT has no destination in the instruction itself.
        let mut target = instruction.destination().or_else(|| cursor.callee(space).ok());
        if let Some(stub) = target.filter(|target| !range.contains(target)) {
            target = Some(behind_stub(space, stub).unwrap_or(stub));
        }
        operations.push(Operation {
            address: cursor.at,
            is_call: instruction.is_call(),
            is_jump: instruction.is_jump(),
            target,
            has_effect: !instruction.steps.is_empty(),
        });
        cursor.at = instruction.next;
    }
    operations
}

/// Where the call goes that the first of these frames is making, past any PLT stub.
pub(super) fn callee(space: &AddressSpace, stacks: &Stacks, frames: &[Frame]) -> Option<u64> {
    let callee = stacks.activation(frames).ok()?.callee(space).ok()?;
    Some(behind_stub(space, callee).unwrap_or(callee))
}

/// The function that this one leads to, if it does nothing but jump there.
pub(super) fn forwards_to(space: &AddressSpace, stacks: &Stacks, start: u64) -> Option<u64> {
    let mut operations = operations(space, stacks, start).into_iter();
    let first =
        operations.find(|operation| operation.has_effect || operation.transfers_control())?;
    if first.is_jump && !first.has_effect { first.target } else { None }
}

/// The first argument of the call that the first of these frames is making, if it is not lost.
pub(super) fn passed(space: &AddressSpace, stacks: &Stacks, frames: &[Frame]) -> Option<u64> {
    let cpu = space.arch().cpu;
    if cpu == Cpu::X86 {
        return space.pointer(frames.first()?.registers.stack_pointer(cpu)?).ok();
    }
    stacks.activation(frames).ok()?.passed_this(space).ok()
}

/// The first argument with which the first of these frames was entered, if it is not lost.
pub(super) fn received(space: &AddressSpace, stacks: &Stacks, frames: &[Frame]) -> Option<u64> {
    if space.arch().cpu == Cpu::X86 {
        return passed(space, stacks, frames.get(1..)?);
    }
    stacks.activation(frames).ok()?.received_this(space).ok()
}

/// The address that a function returns, if it does nothing but form that.
pub(super) fn returned_constant(space: &AddressSpace, stacks: &Stacks, start: u64) -> Option<u64> {
    let operations = operations(space, stacks, start);
    if operations.first()?.address != start || operations.iter().any(Operation::transfers_control) {
        return None;
    }
    let (_return, body) = operations.split_last()?;
    let constants = cpu::constants_used(space, start);
    let does_more = body.iter().filter(|operation| operation.has_effect).count() != constants.len();
    if does_more { None } else { constants.last().copied() }
}

/// Whether any readable name of the function around an address passes.
pub(super) fn is_named(space: &AddressSpace, inside: u64, passes: impl Fn(&str) -> bool) -> bool {
    let symbols = space.symbols_containing(inside);
    symbols.iter().any(|symbol| passes(&readable(without_clone_suffix(symbol.name))))
}
