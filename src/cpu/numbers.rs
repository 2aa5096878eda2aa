//! Turning a function's symbolic values back into the numbers of one run of it.

use std::cell::Cell;
use std::rc::Rc;

use super::activation::{Activation, Standing};
use super::value::{Load, Origin, Unknown, Value};
use crate::debuggee::Fault;

/// How many copies, loads and callers are tried for one value. Each is one call deeper here.
const MAX_STEPS: usize = 400;

/// Why a value has no number. In each case, no register or stack slot holds it any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    /// It was computed, or returned by a call, or depends on the path that was taken.
    Overwritten,
    /// It was passed in, and the caller is not known.
    NoCaller,
    /// It was loaded from memory that cannot be read.
    Unreadable(Fault),
    /// It lies behind too many loads and callers.
    TooDeep,
}

/// The steps that are left for one value.
struct Budget(Cell<usize>);

impl Budget {
    fn spend(&self) -> Result<(), Lost> {
        self.0.set(self.0.get().checked_sub(1).ok_or(Lost::TooDeep)?);
        Ok(())
    }
}

impl<'a> Activation<'a> {
    /// The number that a value stands for, if a register, the stack or a caller still has it.
    pub fn evaluate(self: &Rc<Self>, value: Value) -> Result<u64, Lost> {
        let number = self.work_out(value, &Budget(Cell::new(MAX_STEPS)))?;
        // The machine adds in 64 bits, whatever the size of the debuggee's word.
        Ok(self.space().arch().offset(number, 0))
    }

    /// Prefers a copy of the value to working it out again, since memory may have changed.
    fn work_out(self: &Rc<Self>, value: Value, budget: &Budget) -> Result<u64, Lost> {
        if let Some(constant) = value.as_constant() {
            return Ok(constant as u64);
        }
        budget.spend()?;
        if !self.lies_ahead(value)
            && let Some(number) = self.own_copy(value)
        {
            return Ok(number);
        }
        if let Some(term) = value.term() {
            return Ok(self.from_origin(term, budget)?.wrapping_add_signed(value.offset));
        }
        let mut sum = value.offset as u64;
        for term in value.terms() {
            sum = sum.wrapping_add(self.work_out(term.into(), budget)?);
        }
        Ok(sum)
    }

    /// From one of its own registers, or from its frame.
    pub(super) fn own_copy(&self, value: Value) -> Option<u64> {
        self.copy_in_register(value).or_else(|| self.copy_in_frame(value))
    }

    /// From a register that holds the value or, failing that, the value plus a constant.
    fn copy_in_register(&self, value: Value) -> Option<u64> {
        let registers = self.registers.general.iter().enumerate();
        let copies = registers.filter(|(register, _)| !self.state.is_stale(*register)).filter_map(
            |(register, number)| Some((value.past(self.state.registers[register])?, (*number)?)),
        );
        let (distance, number) = copies.min_by_key(|(distance, _)| distance.unsigned_abs())?;
        Some(number.wrapping_add_signed(distance))
    }

    /// From a word that holds the value, give or take a constant. A word that a callee may have
    /// changed comes last, and one that cannot be read is passed over, since another may do.
    fn copy_in_frame(&self, value: Value) -> Option<u64> {
        let machine = &self.function.machine;
        let copies = self.state.memory.iter().filter_map(|word| {
            let offset = machine.frame_offset(word.place)?;
            let distance = value.past(word.content)?;
            let number = self.space().word(self.copy_in_register(word.place)?).ok()?;
            let is_shared = offset >= self.state.exposed_from;
            Some((is_shared, number.wrapping_add_signed(distance)))
        });
        copies.min_by_key(|(is_shared, _)| *is_shared).map(|(_, number)| number)
    }

    /// Gets an unknown again from where the function got it.
    fn from_origin(self: &Rc<Self>, term: Unknown, budget: &Budget) -> Result<u64, Lost> {
        if let Some(argument) = self.first_argument
            && self.received(0).value == term.into()
        {
            return Ok(argument);
        }
        let origin = self.function.machine.origin(term);
        match origin {
            Origin::Entry(_) => {
                let (caller, passed) = self.passed_as(origin).ok_or(Lost::NoCaller)?;
                caller.work_out(passed, budget)
            }
            Origin::Loaded(load) => self.load_again(load, budget),
            Origin::Scaled { value, scale } => {
                Ok(self.work_out(value, budget)?.wrapping_mul(scale as u64))
            }
            Origin::Computed { .. } => match self.results_as(origin).as_slice() {
                [(accessor, result)] => accessor.work_out(*result, budget),
                _ => Err(Lost::Overwritten),
            },
            Origin::Summed { .. } | Origin::Joined { .. } | Origin::Chosen { .. } => {
                Err(Lost::Overwritten)
            }
        }
    }

    fn load_again(self: &Rc<Self>, load: Load, budget: &Budget) -> Result<u64, Lost> {
        let has_left = !matches!(self.standing, Standing::Running { .. });
        if has_left && self.function.machine.frame_offset(load.from).is_some() {
            // Other calls have used that part of the stack since.
            let (caller, passed) = self.passed_as(Origin::Loaded(load)).ok_or(Lost::Overwritten)?;
            return caller.work_out(passed, budget);
        }
        let is_ahead = self.ahead.contains(&load.at);
        if is_ahead && let Some(stored) = self.stored_before(load)? {
            return self.work_out(stored, budget);
        }
        let space = self.space();
        let address = space.arch().offset(self.work_out(load.from, budget)?, 0);
        let now = space.signed(address, load.size).map_err(Lost::Unreadable)?;
        let added = if is_ahead { 0 } else { self.added_since(load)? };
        Ok(now.wrapping_sub(added) as u64)
    }

    /// What the function itself has added to a word since it loaded it, as it does to a cursor.
    fn added_since(&self, load: Load) -> Result<i64, Lost> {
        let function = &self.function;
        let mut stores = function.stores().filter(|store| store.place == load.from).peekable();
        if stores.peek().is_none() {
            return Ok(0);
        }
        let between = function.between(Some(load.at), self.at).instructions;
        let has_run = |at| at == load.at || between.iter().any(|ran| ran.address == at);
        let mut since = stores.filter(|store| has_run(store.at));
        match (since.next(), since.next()) {
            (None, _) => Ok(0),
            (Some(store), None) if function.is_last_store(&store, self.at) => {
                store.content.past(function.result_of(load)).ok_or(Lost::Overwritten)
            }
            _ => Err(Lost::Overwritten),
        }
    }

    /// The caller, and its own name for what this function found in a register on entry, or among
    /// its arguments on the stack.
    pub(super) fn passed_as(&self, origin: Origin) -> Option<(&Rc<Self>, Value)> {
        let machine = &self.function.machine;
        let stack_pointer = machine.convention.stack_pointer;
        let in_frame = match origin {
            Origin::Entry(register) if register != stack_pointer => {
                let (caller, call_at) = self.caller()?;
                return Some((caller, caller.function.state_at(call_at).registers[register]));
            }
            Origin::Entry(_) => None,
            Origin::Loaded(load) => {
                let offset = machine.frame_offset(load.from)?;
                let is_argument =
                    offset >= machine.pushed_by_call() && load.size == machine.arch.word;
                Some(is_argument.then_some(offset)?)
            }
            _ => return None,
        };

        let (caller, call_at) = self.caller()?;
        let state = caller.function.state_at(call_at);
        let is_call = caller.function.code.instructions[&call_at].is_call();
        let pushed = if is_call { machine.pushed_by_call() } else { 0 };
        let frame = state.registers[stack_pointer].plus(-pushed);
        let passed = match in_frame {
            Some(offset) => caller.function.machine.peek(&state, frame.plus(offset)),
            None => frame,
        };
        Some((caller, passed))
    }

    /// The runs of an accessor that may have returned a value, each with its own name for it.
    pub(super) fn results_as(self: &Rc<Self>, origin: Origin) -> Vec<(Rc<Self>, Value)> {
        let result = self.function.convention().result;
        let Origin::Computed { at, register } = origin else { return Vec::new() };
        if register != result {
            return Vec::new();
        }
        let with_result = |accessor: Rc<Self>| {
            let value = accessor.state.registers[result];
            (accessor, value)
        };
        self.returns_from(at).into_iter().map(with_result).collect()
    }
}
