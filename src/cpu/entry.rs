//! What a breakpoint needs to know of a function: where `this` arrives, and how its code starts.

use super::function::Function;
use super::instruction::Flow;
use super::plt::plt_slot;
use super::value::{Origin, Value};
use super::{Convention, Functions};
use crate::debuggee::Cpu;

/// The opcode of the `ret` that also pops arguments.
const X86_POPPING_RETURN: u64 = 0xc2;

/// Which argument `this` is. On x86 the address for a returned class comes before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThisPosition {
    First,
    Second,
}

/// `None` where the code does not tell.
pub fn this_position(functions: &Functions, entry: u64) -> Option<ThisPosition> {
    let cpu = functions.space.arch().cpu;
    if Convention::of(cpu)?.this_positions == 1 {
        return Some(ThisPosition::First);
    }
    let function = functions.around(entry).ok()?;
    let mut returns = function.instructions().filter(|step| step.flow == Flow::Return);
    if cpu == Cpu::X86 {
        // The callee pops the address for its result, and nothing else (i386 psABI).
        let opcode = functions.space.unsigned(returns.next()?.address, 1).ok()?;
        let pops = opcode == X86_POPPING_RETURN;
        return Some(if pops { ThisPosition::Second } else { ThisPosition::First });
    }

    // The callee hands that address back (x86-64 psABI). So does `return *this`, so code can only
    // show that there is no such address.
    let returns_something_else = returns.any(|end| {
        let result = function.state_at(end.address).registers[function.convention().result];
        let mut results = function.possibilities(result).into_iter();
        results.all(|result| !may_be_first_argument(functions, &function, result))
    });
    returns_something_else.then_some(ThisPosition::First)
}

fn may_be_first_argument(functions: &Functions, function: &Function, value: Value) -> bool {
    let first = function.convention().arguments[0];
    match function.origin_of(value) {
        // A constant, or a sum of two unknowns.
        None => false,
        Some(Origin::Entry(register)) => register == first && value.offset == 0,
        // It may have been kept in the frame, whose contents a call can make uncertain.
        Some(Origin::Loaded(load)) => function.machine.frame_offset(load.from).is_some(),
        // Compilers know that `memcpy` and its like return their first argument.
        Some(Origin::Computed { at, .. }) => {
            let call = function.code.instructions.get(&at).filter(|step| step.is_call());
            call.is_some_and(|call| {
                let passed = function.state_at(at).registers[first];
                let is_stub = |callee| plt_slot(functions.space, callee).is_some();
                function.origin_of(passed) == Some(Origin::Entry(first))
                    && call.destination().is_none_or(is_stub)
            })
        }
        Some(Origin::Summed { .. } | Origin::Scaled { .. }) => false,
        Some(Origin::Joined { .. } | Origin::Chosen { .. }) => true,
    }
}

/// What the code at `entry` calls or jumps to before it can branch, and so on every run.
pub fn reached_first(functions: &Functions, entry: u64) -> Vec<u64> {
    let Ok(function) = functions.around(entry) else { return Vec::new() };
    let mut reached = Vec::new();
    for (_, step) in function.code.instructions.range(entry..) {
        if step.is_call() || step.is_jump() {
            reached.extend(step.destination().map(|target| functions.behind_stub(target)));
        }
        if step.flow != Flow::Next && !step.is_call() {
            break;
        }
    }
    reached
}

/// Whether each run from `entry` surely comes to the later instruction `at`, and only once.
pub fn is_passed_once(functions: &Functions, entry: u64, at: u64) -> bool {
    let Ok(function) = functions.around(entry) else { return false };
    if at <= entry || !function.code.instructions.contains_key(&at) {
        return false;
    }
    let mut before = function.code.instructions.range(entry..at);
    let mut targets = function.instructions().filter(|step| !step.is_call());
    before.all(|(_, step)| step.flow == Flow::Next || step.is_call())
        && !targets.any(|step| step.destination().is_some_and(|to| (entry..=at).contains(&to)))
}

/// Whether each argument that the function copies from a register to its frame is there by `at`.
pub fn has_stored_arguments(functions: &Functions, at: u64) -> bool {
    let Ok(function) = functions.around(at) else { return false };
    function.convention().arguments.iter().all(|&register| {
        let argument = function.machine.unknown(Origin::Entry(register));
        let copies = function.stores().filter(|store| {
            store.content == argument && function.machine.frame_offset(store.place).is_some()
        });
        copies.map(|store| store.at).min().is_none_or(|first| first < at)
    })
}
