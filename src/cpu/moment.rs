//! Where a function has its values before one instruction, in the terms that debug info uses.

use std::rc::Rc;

use super::function::Function;
use super::symbolic::State;
use super::value::{Origin, Value};
use crate::debuggee::Registers;

pub struct Moment<'a> {
    function: &'a Function,
    state: Rc<State>,
}

impl Function {
    /// `None` unless one of its instructions starts at the address.
    pub fn moment(&self, at: u64) -> Option<Moment<'_>> {
        self.code.instructions.get(&at)?;
        Some(Moment { function: self, state: self.state_at(at) })
    }

    /// The first instruction before which a value exists.
    pub fn birth_of(&self, value: Value) -> Option<u64> {
        let after = |at| Some(self.code.instructions.get(&at)?.next);
        match self.origin_of(value)? {
            Origin::Entry(_) => Some(self.start()),
            Origin::Joined { at, .. } => Some(at),
            Origin::Loaded(load) => after(load.at),
            Origin::Computed { at, .. } | Origin::Chosen { at, .. } => after(at),
            Origin::Summed { .. } | Origin::Scaled { .. } => None,
        }
    }
}

impl Moment<'_> {
    /// By DWARF number. `None` for one that is not a general register.
    pub fn register(&self, register: usize) -> Option<Value> {
        self.is_general(register).then(|| self.state.registers[register])
    }

    /// What a register held when the function was entered.
    pub fn on_entry(&self, register: usize) -> Option<Value> {
        let is_known = self.is_general(register) && !self.function.code.lacks_entry;
        is_known.then(|| self.function.machine.unknown(Origin::Entry(register)))
    }

    /// The stack pointer before the call of the function: DWARF's canonical frame address.
    pub fn frame_address(&self) -> Option<Value> {
        let machine = &self.function.machine;
        Some(self.on_entry(machine.convention.stack_pointer)?.plus(machine.pushed_by_call()))
    }

    /// The places whose content is known, each with that content.
    pub fn words(&self) -> impl Iterator<Item = (Value, Value)> {
        self.state.memory.iter().map(|word| (word.place, word.content))
    }

    fn is_general(&self, register: usize) -> bool {
        register < Registers::names(self.function.machine.arch.cpu).len()
    }
}
