//! What is still known where several paths through a function meet.
//!
//! A value survives if it is the same along every path, with one exception. Converting a pointer
//! to a base keeps null as it is and adds to anything else, so it joins null with a sum. No call
//! is made on the null, so the sum is kept.

use std::collections::BTreeSet;

use super::registers::{REGISTER_COUNT, SCRATCH};
use super::symbolic::{Machine, State, Word};
use super::value::{Cell, Origin, Value};

/// The state before the instruction `at`. With no way in, nothing is known.
pub fn join(machine: &Machine, at: u64, incoming: &[&State]) -> State {
    if let [only] = incoming {
        return (*only).clone();
    }
    let joined = |cell| machine.unknown(Origin::Joined { at, cell });
    let registers = std::array::from_fn(|register| {
        let values = incoming.iter().map(|state| state.registers[register]);
        common_value(values).unwrap_or_else(|| joined(Cell::Register(register)))
    });

    let mut memory = Vec::new();
    for &Word { place, .. } in incoming.first().map_or(&[][..], |first| &first.memory) {
        let contents: Option<Vec<_>> = incoming.iter().map(|state| state.word_at(place)).collect();
        let Some(contents) = contents else { continue };
        let in_frame = || Some(joined(Cell::Frame(machine.frame_offset(place)?)));
        if let Some(content) = common_value(contents.into_iter()).or_else(in_frame) {
            memory.push(Word { place, content });
        }
    }

    let exposed_from = incoming.iter().map(|state| state.exposed_from).min();
    State {
        registers,
        stale: incoming.iter().fold(0, |stale, state| stale | state.stale),
        memory,
        exposed_from: exposed_from.unwrap_or(State::NOTHING_EXPOSED),
    }
}

fn common_value(values: impl Iterator<Item = Value> + Clone) -> Option<Value> {
    let is_conversion = values.clone().any(may_be_converted);
    let mut values = values.filter(|value| !(is_conversion && *value == Value::ZERO));
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

/// Whether a value has the form of a pointer plus a base's offset, fixed or read from a vtable.
fn may_be_converted(value: Value) -> bool {
    value.as_constant().is_none() && (value.offset > 0 || value.is_sum())
}

/// What a loop has been seen to change. It only ever grows, so the passes come to an end.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct LoopChanges {
    varying: BTreeSet<Cell>,
    /// The words of the frame, by offset, of which nothing is known after a round.
    forgotten: BTreeSet<i64>,
    stale: u64,
    exposed_from: Option<i64>,
}

impl LoopChanges {
    /// Makes the state with which a loop is entered at `at` hold for each of its rounds.
    pub fn apply(&self, machine: &Machine, at: u64, state: &mut State) {
        let settle = |cell, value: &mut Value| {
            if self.varying.contains(&cell) {
                *value = machine.unknown(Origin::Joined { at, cell });
            }
        };
        for (register, value) in state.registers.iter_mut().enumerate() {
            settle(Cell::Register(register), value);
        }
        state.memory.retain_mut(|word| match machine.frame_offset(word.place) {
            Some(offset) if !self.forgotten.contains(&offset) => {
                settle(Cell::Frame(offset), &mut word.content);
                true
            }
            _ => false,
        });
        state.stale |= self.stale;
        state.exposed_from = state.exposed_from.min(self.exposed_from.unwrap_or(i64::MAX));
    }

    /// Takes in how a round has changed the state that it began with. Returns whether that is news.
    pub fn learn(&mut self, machine: &Machine, before: &State, after: &State) -> bool {
        let known = self.clone();
        for register in (0..REGISTER_COUNT).filter(|register| *register != SCRATCH) {
            if before.registers[register] != after.registers[register] {
                self.varying.insert(Cell::Register(register));
            }
        }
        for word in &before.memory {
            let Some(offset) = machine.frame_offset(word.place) else { continue };
            match after.word_at(word.place) {
                None => self.forgotten.insert(offset),
                Some(content) => {
                    content != word.content && self.varying.insert(Cell::Frame(offset))
                }
            };
        }
        self.stale |= after.stale & !before.stale;
        if after.exposed_from < before.exposed_from {
            self.exposed_from = Some(after.exposed_from);
        }
        *self != known
    }
}
