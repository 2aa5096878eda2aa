//! The values that a function will have at a later instruction, from those that it has now.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::activation::Activation;
use super::instruction::{Instruction, Step};
use super::numbers::Lost;
use super::value::{Load, Origin, Value};

/// A run, for the values of one of its later instructions.
pub struct Foresight<'a> {
    pub activation: Rc<Activation<'a>>,
    /// Code on the way may change the memory that those values are read from.
    pub is_provisional: bool,
}

impl<'a> Activation<'a> {
    /// `None` if the function cannot get there any more.
    pub fn looking_ahead_to(self: &Rc<Self>, goal: u64) -> Option<Foresight<'a>> {
        if goal == self.at {
            return Some(Foresight { activation: Rc::clone(self), is_provisional: false });
        }
        let between = self.function.between(Some(self.at), goal);
        if !between.has_passed {
            return None;
        }
        let on_the_way = || between.instructions.iter().copied().chain([self.instruction()]);
        let is_provisional = on_the_way().any(|instruction| self.may_change_memory(instruction));
        let ahead: BTreeSet<u64> = on_the_way().map(|instruction| instruction.address).collect();
        let activation = Rc::new(Self { ahead: Rc::new(ahead), ..Self::clone(self) });
        Some(Foresight { activation, is_provisional })
    }

    fn may_change_memory(&self, instruction: &Instruction) -> bool {
        if instruction.is_call() {
            return self.functions.accessor_called_by(instruction).is_none();
        }
        // A number that is stored replaces no pointer.
        let stores_word = |step: &Step| matches!(step, Step::Store { value: Some(_), .. });
        instruction.steps.iter().any(stores_word) && self.function.stores_outside_frame(instruction)
    }

    /// Whether a value is yet to be made. A register may have what it was in the last round of a loop.
    pub(super) fn lies_ahead(&self, value: Value) -> bool {
        value.terms().any(|term| match self.function.machine.origin(term) {
            Origin::Entry(_) => false,
            Origin::Scaled { value, .. } => self.lies_ahead(value),
            // What is joined at the very instruction that the function is at has been.
            Origin::Joined { at, .. } => at != self.at && self.ahead.contains(&at),
            Origin::Loaded(Load { at, .. })
            | Origin::Computed { at, .. }
            | Origin::Summed { at }
            | Origin::Chosen { at, .. } => self.ahead.contains(&at),
        })
    }

    /// What the function will have stored in a word by the time that it loads it, if anything.
    pub(super) fn stored_before(&self, load: Load) -> Result<Option<Value>, Lost> {
        let function = &self.function;
        let earlier = function.between(Some(self.at), load.at).instructions;
        let will_run = |at| {
            load.at != self.at && (at == self.at || earlier.iter().any(|next| next.address == at))
        };
        let mut stores =
            function.stores().filter(|store| store.place == load.from && will_run(store.at));
        match stores.next() {
            None => Ok(None),
            Some(store) if function.is_last_store(&store, load.at) => Ok(Some(store.content)),
            Some(_) => Err(Lost::Overwritten),
        }
    }
}
