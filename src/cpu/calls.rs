//! Recognising virtual calls among the calls and jumps of a function.

use super::function::Function;
use super::symbolic::State;
use super::value::{Load, Origin, Unknown, Value};
use crate::debuggee::Cpu;

/// How many loads deep two values are compared.
const MAX_DEPTH: usize = 6;
/// The entries of clang's relative vtables are the smallest.
const MIN_ENTRY_SIZE: u64 = 4;

/// A call or jump through an entry of a table that its first argument points to.
#[derive(Clone, Copy, Debug)]
pub struct VirtualCall {
    pub address: u64,
    /// Where the vptr is read from.
    pub this: Value,
    /// From the vptr to the slot, in bytes. It is a constant unless a pointer to a member gives it.
    pub distance: Value,
    pub entry_size: u64,
    /// The instruction that loads the vptr.
    pub vptr_load: u64,
    /// The instruction that loads the slot, which may be the call itself.
    pub slot_load: u64,
}

/// Why an instruction is not taken for a virtual call. A later one is a nearer miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NotVirtual {
    NotACall,
    /// Its target is a constant, or is computed.
    TargetNotLoaded,
    /// The target is read from a table whose address was not read from an object.
    NoVptr,
    /// The target is not a whole entry at or after the vptr.
    NotASlot,
    /// The object that the table came from is not the first argument.
    ObjectNotPassed,
}

impl Function {
    /// There are several where paths with calls of their own share the instruction.
    pub fn virtual_calls_at(&self, address: u64) -> Result<Vec<VirtualCall>, NotVirtual> {
        let target = *self.facts.targets.get(&address).ok_or(NotVirtual::NotACall)?;
        let state = self.facts.states.get(&address).ok_or(NotVirtual::NotACall)?;
        let site = Site { function: self, address, state };

        let mut calls = Vec::new();
        let mut nearest_miss = NotVirtual::TargetNotLoaded;
        for target in self.possibilities(target).into_iter().filter(|target| target.offset == 0) {
            // A relative slot is added to the vptr, so either term may be the slot.
            for slot in target.terms() {
                match site.calls_through(target, slot) {
                    Ok(found) => calls.extend(found),
                    Err(reason) => nearest_miss = nearest_miss.max(reason),
                }
            }
        }
        if calls.is_empty() { Err(nearest_miss) } else { Ok(calls) }
    }

    /// In address order.
    pub fn virtual_calls(&self) -> Vec<VirtualCall> {
        let addresses = self.facts.targets.keys();
        // Most calls are not virtual, and why does not matter here.
        addresses.flat_map(|address| self.virtual_calls_at(*address).unwrap_or_default()).collect()
    }

    /// The loads of a whole word that may have given a vptr, each with what was added to it since.
    pub(super) fn vptr_loads(&self, vptr: Value) -> Vec<(Load, i64)> {
        let loaded = |vptr: Value| Some((self.machine.load_of(vptr.term()?)?, vptr.offset));
        let loads = self.possibilities(vptr).into_iter().filter_map(loaded);
        loads.filter(|(load, _)| load.size == self.machine.arch.word).collect()
    }

    /// Whether two values were found in the same way. Unoptimised code finds `this` twice.
    pub(super) fn is_alike(&self, left: Value, right: Value) -> bool {
        self.is_alike_within(left, right, MAX_DEPTH)
    }

    fn is_alike_within(&self, left: Value, right: Value, depth: usize) -> bool {
        let is_in_right = |term| right.terms().any(|other| self.is_alike_term(term, other, depth));
        left.offset == right.offset
            && left.terms().count() == right.terms().count()
            && left.terms().all(is_in_right)
    }

    fn is_alike_term(&self, left: Unknown, right: Unknown, depth: usize) -> bool {
        if left == right {
            return true;
        }
        match (self.machine.load_of(left), self.machine.load_of(right)) {
            (Some(left), Some(right)) if depth > 0 => {
                self.is_alike_within(left.from, right.from, depth - 1)
            }
            _ => false,
        }
    }
}

/// A call or a jump, and the state before it.
struct Site<'a> {
    function: &'a Function,
    address: u64,
    state: &'a State,
}

impl Site<'_> {
    /// Reads it as a call whose slot holds `slot`, a term of its target.
    fn calls_through(&self, target: Value, slot: Unknown) -> Result<Vec<VirtualCall>, NotVirtual> {
        let machine = &self.function.machine;
        let slot_load = machine.load_of(slot).ok_or(NotVirtual::TargetNotLoaded)?;
        let Some(vptr) = slot_load.from.term() else {
            let is_whole_target = target.term().is_some();
            let call = self.call_through_member_pointer(slot_load).filter(|_| is_whole_target);
            return Ok(vec![call.ok_or(NotVirtual::NoVptr)?]);
        };

        let entry_size = slot_load.size;
        let counted_from = if entry_size < machine.arch.word { Some(vptr) } else { None };
        let is_entry = entry_size >= MIN_ENTRY_SIZE && target.without(slot).term() == counted_from;

        let mut calls = Vec::new();
        let mut refusal = NotVirtual::NoVptr;
        for (vptr_load, distance) in self.function.vptr_loads(slot_load.from) {
            if !is_entry || distance < 0 || !distance.unsigned_abs().is_multiple_of(entry_size) {
                refusal = refusal.max(NotVirtual::NotASlot);
            } else if !self.is_passed(vptr_load.from) {
                refusal = NotVirtual::ObjectNotPassed;
            } else {
                calls.push(self.call(vptr_load, slot_load, Value::constant(distance)));
            }
        }
        if calls.is_empty() { Err(refusal) } else { Ok(calls) }
    }

    /// A pointer to a virtual member holds the slot's offset plus 1 (Itanium ABI 2.3.2), so the code
    /// reads `vptr + pointer - 1`. AArch64 keeps that bit in the pointer's other word.
    fn call_through_member_pointer(&self, slot_load: Load) -> Option<VirtualCall> {
        let machine = &self.function.machine;
        let entry = slot_load.from;
        let is_arm = machine.arch.cpu == Cpu::Aarch64;
        let is_index = |term| machine.origin(term).is_index();
        if entry.offset != if is_arm { 0 } else { -1 }
            || slot_load.size != machine.arch.word
            || entry.terms().any(is_index)
        {
            return None;
        }

        // The pointer may be loaded too, but only the vptr's place has an adjustment added to it.
        let loads = entry.terms().filter_map(|term| Some((term, machine.load_of(term)?)));
        let (vptr, vptr_load) = loads.max_by_key(|(_, load)| {
            let is_adjusted = load.from.is_sum();
            (self.is_passed(load.from), is_adjusted, load.at)
        })?;
        let is_adjusted = vptr_load.from.is_sum();
        if is_arm && !is_adjusted && !self.is_passed(vptr_load.from) {
            return None;
        }
        Some(self.call(vptr_load, slot_load, entry.without(vptr)))
    }

    fn call(&self, vptr_load: Load, slot_load: Load, distance: Value) -> VirtualCall {
        VirtualCall {
            address: self.address,
            this: vptr_load.from,
            distance,
            entry_size: slot_load.size,
            vptr_load: vptr_load.at,
            slot_load: slot_load.at,
        }
    }

    /// Whether two values add something computed to one pointer. Unoptimised code works out an
    /// element's offset twice.
    fn is_same_array(&self, left: Value, right: Value) -> bool {
        let machine = &self.function.machine;
        let array = |element: Value| {
            let is_offset =
                |term: &Unknown| matches!(machine.origin(*term), Origin::Computed { .. });
            let offset = element.terms().filter(is_offset).max().filter(|_| element.is_sum())?;
            Some(element.without(offset))
        };
        matches!((array(left), array(right)), (Some(left), Some(right)) if self.function.is_alike(left, right))
    }

    /// Whether an object is where a callee would look for `this`.
    fn is_passed(&self, object: Value) -> bool {
        let Self { function, state, address } = self;
        let convention = function.convention();
        let flow = function.code.instructions[address].flow;
        (0..convention.this_positions).any(|position| {
            if convention.arguments.get(position).is_some_and(|register| state.is_stale(*register))
            {
                return false;
            }
            let passed = function.machine.argument(state, flow, position);
            let forms = |value| function.possibilities(value).into_iter().chain([value]);
            forms(passed).any(|passed| {
                forms(object).any(|object| {
                    function.is_alike(passed, object) || self.is_same_array(passed, object)
                })
            })
        })
    }
}
