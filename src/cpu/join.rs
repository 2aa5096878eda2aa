//! What is still known where several paths through a function meet.
//!
//! A value survives if it is the same along every path, with one exception. Converting a pointer
//! to a base keeps null as it is and adds to anything else, so it joins null with a sum. No call
//! is made on the null, so the sum is kept.

use super::registers::{Register, SCRATCH};
use super::symbolic::{Machine, State, Word};
use super::value::{Origin, Value};

/// The state before the instruction `at`. With no way in, nothing is known.
pub fn join(machine: &mut Machine, at: u64, incoming: &[&State]) -> State {
    let registers = std::array::from_fn(|register| {
        let joined = machine.unknown(Origin::Joined { at, register });
        common_value(incoming, register, joined).unwrap_or(joined)
    });
    let stale = incoming.iter().map(|state| state.stale).reduce(|left, right| left & right);
    let exposed_from = incoming.iter().map(|state| state.exposed_from).min();
    State {
        registers,
        stale: stale.unwrap_or(0),
        memory: common_words(incoming),
        exposed_from: exposed_from.unwrap_or(State::NOTHING_EXPOSED),
    }
}

/// What a register holds along every path. `joined` is what this join gives it otherwise; a path
/// that brings that back has gone round a loop and left the register alone.
fn common_value(incoming: &[&State], register: Register, joined: Value) -> Option<Value> {
    // Code does not read a register that a call on some path may have overwritten; so if it does,
    // that call never returns.
    let is_stale = |state: &State| register != SCRATCH && state.is_stale(register);
    let is_stale_on_all = incoming.iter().all(|state| is_stale(state));
    let values = incoming
        .iter()
        .filter(|state| is_stale_on_all || !is_stale(state))
        .map(|state| state.registers[register])
        .filter(|value| *value != joined);

    let is_conversion =
        values.clone().any(|value| value.as_constant().is_none() && may_be_converted(value));
    let mut values = values.filter(|value| !(is_conversion && *value == Value::ZERO));
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

fn common_words(incoming: &[&State]) -> Vec<Word> {
    let mut common = Vec::new();
    for word in incoming.iter().flat_map(|state| &state.memory) {
        if incoming.iter().all(|state| agrees_with(state, *word)) && !common.contains(word) {
            common.push(*word);
        }
    }
    common
}

fn agrees_with(state: &State, word: Word) -> bool {
    // Unoptimised code makes the conversion in a stack slot.
    let null = Word { content: Value::ZERO, ..word };
    state.memory.contains(&word) || (may_be_converted(word.content) && state.memory.contains(&null))
}

/// Whether a value has the form of a pointer plus a base's offset, fixed or read from a vtable.
fn may_be_converted(value: Value) -> bool {
    value.offset > 0 || value.terms().count() > 1
}
