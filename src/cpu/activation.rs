//! Turning a function's symbolic values back into the numbers of one run of it.

use std::rc::Rc;

use super::calls::{NotVirtual, VirtualCall};
use super::function::Function;
use super::instruction::Instruction;
use super::registers::Register;
use super::symbolic::State;
use super::value::{Origin, Unknown, Value};
use crate::debuggee::{Fault, Registers};
use crate::image::AddressSpace;

/// How many loads and callers a value is traced back through.
const MAX_DEPTH: usize = 6;

/// A function that is running, or has left by a tail call, at one of its instructions.
#[derive(Clone)]
pub struct Activation {
    pub function: Rc<Function>,
    /// The start of one of the function's instructions.
    pub at: u64,
    /// Those that are still as they were before that instruction.
    pub registers: Registers,
    pub caller: Option<Rc<Activation>>,
}

/// Why a value has no number. In each case, no register or stack slot holds it any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    /// The function's values were not kept at this instruction.
    NotKept,
    /// It is an argument on the stack, and those are not followed.
    OnStack,
    /// It was computed, or returned by a call, or depends on the path that was taken.
    Overwritten,
    /// It was passed in, and the caller is not known.
    NoCaller,
    /// It was loaded from memory that cannot be read.
    Unreadable(Fault),
    /// It lies behind more than [`MAX_DEPTH`] loads and callers.
    TooDeep,
}

impl Activation {
    pub fn instruction(&self) -> &Instruction {
        &self.function.code.instructions[&self.at]
    }

    /// The virtual call that it is making.
    pub fn virtual_call(&self) -> Result<VirtualCall, NotVirtual> {
        self.function.virtual_call_at(self.at)
    }

    /// The number that a value stands for, if a register, the stack or a caller still has it.
    pub fn evaluate(&self, space: &AddressSpace, value: Value) -> Result<u64, Lost> {
        let number = self.trace(space, value, MAX_DEPTH)?;
        // The machine adds in 64 bits, whatever the size of the debuggee's word.
        Ok(space.arch().offset(number, 0))
    }

    /// Where the call or jump that it is making goes.
    pub fn callee(&self, space: &AddressSpace) -> Result<u64, Lost> {
        let target = self.function.facts.targets.get(&self.at).ok_or(Lost::NotKept)?;
        self.evaluate(space, *target)
    }

    /// The first argument that the function was entered with.
    pub fn received_this(&self, space: &AddressSpace) -> Result<u64, Lost> {
        let origin = Origin::Entry(self.first_argument()?);
        self.evaluate(space, self.function.machine.known(origin).ok_or(Lost::NotKept)?)
    }

    /// The first argument of the call that it is making.
    pub fn passed_this(&self, space: &AddressSpace) -> Result<u64, Lost> {
        let register = self.first_argument()?;
        self.evaluate(space, self.state()?.registers[register])
    }

    /// The same activation once its callee has run, and overwritten every register that it may.
    pub fn without_volatile_registers(mut self) -> Self {
        let preserved = self.function.convention().preserved;
        for (register, number) in self.registers.general.iter_mut().enumerate() {
            if !preserved.contains(&register) {
                *number = None;
            }
        }
        self
    }

    fn first_argument(&self) -> Result<Register, Lost> {
        self.function.convention().arguments.first().copied().ok_or(Lost::OnStack)
    }

    fn state(&self) -> Result<&State, Lost> {
        self.function.facts.states.get(&self.at).ok_or(Lost::NotKept)
    }

    /// Prefers a copy of the value to working it out again, since memory may have changed.
    fn trace(&self, space: &AddressSpace, value: Value, depth: usize) -> Result<u64, Lost> {
        if let Some(constant) = value.as_constant() {
            return Ok(constant as u64);
        }
        let state = self.state()?;
        let depth = depth.checked_sub(1).ok_or(Lost::TooDeep)?;

        if let Some(number) = self.copy_in_register(state, value) {
            return Ok(number);
        }
        if let Some(number) = self.copy_in_memory(space, state, value, depth) {
            return Ok(number);
        }
        if let Some(term) = value.term() {
            return Ok(self.trace_origin(space, term, depth)?.wrapping_add_signed(value.offset));
        }
        let mut sum = value.offset as u64;
        for term in value.terms() {
            sum = sum.wrapping_add(self.trace(space, term.into(), depth)?);
        }
        Ok(sum)
    }

    /// From a register that holds the value, give or take a constant.
    fn copy_in_register(&self, state: &State, value: Value) -> Option<u64> {
        for (register, number) in self.registers.general.iter().enumerate() {
            if let Some(number) = number
                && !state.is_stale(register)
                && let Some(distance) = value.past(state.registers[register])
            {
                return Some(number.wrapping_add_signed(distance));
            }
        }
        None
    }

    /// From a word that holds the value, give or take a constant. A copy that cannot be found or
    /// read is passed over, since another may do.
    fn copy_in_memory(
        &self,
        space: &AddressSpace,
        state: &State,
        value: Value,
        depth: usize,
    ) -> Option<u64> {
        for word in &state.memory {
            if let Some(distance) = value.past(word.content)
                && let Ok(address) = self.trace(space, word.place, depth)
                && let Ok(number) = space.word(address)
            {
                return Some(number.wrapping_add_signed(distance));
            }
        }
        None
    }

    /// Gets an unknown again from where the function got it.
    fn trace_origin(&self, space: &AddressSpace, term: Unknown, depth: usize) -> Result<u64, Lost> {
        match self.function.machine.origin(term) {
            Origin::Entry(register) => {
                let caller = self.caller.as_ref().ok_or(Lost::NoCaller)?;
                let mut passed = caller.state()?.registers[register];
                let is_stack_pointer = register == self.function.convention().stack_pointer;
                if is_stack_pointer && caller.instruction().is_call() {
                    passed = passed.plus(-self.function.machine.pushed_by_call());
                }
                caller.trace(space, passed, depth)
            }
            Origin::Loaded(load) => {
                let address = self.trace(space, load.from, depth)?;
                Ok(space.signed(address, load.size).map_err(Lost::Unreadable)? as u64)
            }
            Origin::Computed { .. } | Origin::Summed { .. } | Origin::Joined { .. } => {
                Err(Lost::Overwritten)
            }
        }
    }
}
