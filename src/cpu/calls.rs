//! Recognising virtual calls, and recovering the values that they used.

use std::rc::Rc;

use super::function::Function;
use super::instruction::Flow;
use super::symbolic::{Origin, Unknown, Value};
use crate::debuggee::Registers;
use crate::image::AddressSpace;

/// How many loads and callers a value is traced back through.
const MAX_DEPTH: usize = 6;

/// A call or jump through an entry of a table that its first argument points to.
#[derive(Clone, Copy, Debug)]
pub struct VirtualCall {
    pub address: u64,
    pub this: Value,
    /// From the vptr.
    pub slot_offset: u64,
    pub entry_size: u64,
    vptr_load: u64,
    slot_load: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Converting to a virtual base, which reads a vptr too.
    FindingBase,
    LoadingVptr,
    LoadingSlot,
    Jumping,
}

impl VirtualCall {
    pub fn slot(&self) -> u64 {
        self.slot_offset / self.entry_size
    }
}

impl Function {
    /// The instruction and the address of the load that gave this.
    fn load_of(&self, unknown: Unknown) -> Option<(u64, Value, u64)> {
        match self.machine.origin(unknown) {
            Origin::Loaded { at, from, size } => Some((at, from, size)),
            _ => None,
        }
    }

    /// Whether two values were found in the same way. Unoptimised code finds `this` twice.
    fn is_alike(&self, left: Value, right: Value, depth: usize) -> bool {
        let is_same_term = |a: Unknown, b: Unknown| {
            a == b
                || (depth < MAX_DEPTH
                    && self
                        .load_of(a)
                        .zip(self.load_of(b))
                        .is_some_and(|(a, b)| self.is_alike(a.1, b.1, depth + 1)))
        };
        left.offset == right.offset
            && left.terms().count() == right.terms().count()
            && left.terms().all(|a| right.terms().any(|b| is_same_term(a, b)))
    }

    pub fn virtual_call_at(&self, address: u64) -> Option<VirtualCall> {
        let (target, state) =
            (self.targets.get(&address).filter(|it| it.offset == 0)?, self.state_at(address)?);
        let (word, convention) = (self.machine.arch.word, self.machine.convention);
        target.terms().find_map(|slot| {
            let (slot_load, entry, entry_size) = self.load_of(slot)?;
            let (vptr_load, this, _) = self.load_of(entry.term()?).filter(|load| load.2 == word)?;
            // A relative slot is added to the vptr.
            let is_whole =
                target.without(slot).term() == entry.term().filter(|_| entry_size < word);
            let slot_offset = u64::try_from(entry.offset)
                .ok()
                .filter(|it| it % entry_size == 0 && entry_size >= 4)?;
            let is_passed = match convention.arguments {
                [] => state.memory.iter().any(|(place, content)| {
                    *content == this && place.past(self.machine.frame).is_some()
                }),
                registers => registers[..convention.this_positions]
                    .iter()
                    .any(|it| self.is_alike(state.registers[*it], this, 0)),
            };
            (is_whole && is_passed).then_some(VirtualCall {
                address,
                this,
                slot_offset,
                entry_size,
                vptr_load,
                slot_load,
            })
        })
    }

    pub fn virtual_calls(&self) -> impl Iterator<Item = VirtualCall> {
        self.targets.keys().filter_map(|address| self.virtual_call_at(*address))
    }

    /// What the instruction at `address` does for this call, and the pointer that it works on.
    pub fn stage_of(&self, call: &VirtualCall, address: u64) -> Option<(Stage, Value)> {
        let conversion = call.this.terms().find_map(|offset| {
            let (offset_load, entry, _) = self.load_of(offset).filter(|load| load.1.offset < 0)?;
            let (vptr_load, derived, _) = self.load_of(entry.term()?)?;
            [offset_load, vptr_load].contains(&address).then_some((Stage::FindingBase, derived))
        });
        let stages = [
            (call.vptr_load, Stage::LoadingVptr),
            (call.slot_load, Stage::LoadingSlot),
            (call.address, Stage::Jumping),
        ];
        conversion.or_else(|| {
            stages.iter().find(|(at, _)| *at == address).map(|(_, stage)| (*stage, call.this))
        })
    }

    /// The jumps that leave the function.
    pub fn tail_calls(&self) -> impl Iterator<Item = u64> {
        let jumps = self.code.values().filter(|it| matches!(it.flow, Flow::Jump(_)));
        jumps
            .filter(|it| it.destination().is_none_or(|to| !self.code.contains_key(&to)))
            .map(|it| it.address)
    }
}

/// A function that is running, or has left by a tail call, at one of its instructions.
#[derive(Clone)]
pub struct Activation {
    pub function: Rc<Function>,
    pub at: u64,
    /// Those that are still as they were before that instruction.
    pub registers: Registers,
    pub caller: Option<Rc<Activation>>,
}

impl Activation {
    /// The number that a value stands for, if a register, the stack or a caller still has it.
    pub fn evaluate(&self, space: &AddressSpace, value: Value) -> Option<u64> {
        self.within(space, value, MAX_DEPTH).map(|number| space.arch().offset(number, 0))
    }

    fn within(&self, space: &AddressSpace, value: Value, depth: usize) -> Option<u64> {
        if let Some(constant) = value.as_constant() {
            return Some(constant as u64);
        }
        let (state, depth) = (self.function.state_at(self.at)?, depth.checked_sub(1)?);
        let mut held = state.registers.iter().zip(self.registers.general).enumerate();
        let in_register = held.find_map(|(register, (content, number))| {
            Some(
                number
                    .filter(|_| state.stale >> register & 1 == 0)?
                    .wrapping_add_signed(value.past(*content)?),
            )
        });
        let in_memory = || {
            state.memory.iter().find_map(|(place, content)| {
                let distance = value.past(*content)?;
                Some(
                    space
                        .word(self.within(space, *place, depth)?)
                        .ok()?
                        .wrapping_add_signed(distance),
                )
            })
        };
        let by_origin = |term: Unknown| match self.function.machine.origin(term) {
            Origin::Entry(register) => {
                let caller = self.caller.as_ref()?;
                let is_stack = register == self.function.machine.convention.stack_pointer;
                let is_call = matches!(caller.function.code.get(&caller.at)?.flow, Flow::Call(_));
                let pushed = if is_stack && is_call { self.function.machine.pushed() } else { 0 };
                caller.within(
                    space,
                    caller.function.state_at(caller.at)?.registers[register].plus(-pushed),
                    depth,
                )
            }
            Origin::Loaded { from, size, .. } => {
                space.signed(self.within(space, from, depth)?, size).ok().map(|it| it as u64)
            }
            _ => None,
        };
        let by_terms = || match value.term() {
            Some(term) => Some(by_origin(term)?.wrapping_add_signed(value.offset)),
            None => value.terms().try_fold(value.offset as u64, |sum, term| {
                Some(sum.wrapping_add(self.within(space, term.into(), depth)?))
            }),
        };
        in_register.or_else(in_memory).or_else(by_terms)
    }

    /// The first argument that the function was entered with.
    pub fn received_this(&self, space: &AddressSpace) -> Option<u64> {
        let machine = &self.function.machine;
        self.evaluate(space, machine.known(Origin::Entry(*machine.convention.arguments.first()?))?)
    }

    /// The first argument of the call that it is making.
    pub fn passed_this(&self, space: &AddressSpace) -> Option<u64> {
        let register = *self.function.machine.convention.arguments.first()?;
        self.evaluate(space, self.function.state_at(self.at)?.registers[register])
    }
}
