//! Recognising virtual calls among the calls and jumps of a function.

use super::function::Function;
use super::symbolic::State;
use super::value::{Unknown, Value};

/// How many loads deep two values are compared.
const MAX_DEPTH: usize = 6;
/// The entries of clang's relative vtables are the smallest.
const MIN_ENTRY_SIZE: u64 = 4;

/// A call or jump through an entry of a table that its first argument points to.
#[derive(Clone, Copy, Debug)]
pub struct VirtualCall {
    pub address: u64,
    pub this: Value,
    pub slot: u64,
    pub entry_size: u64,
    /// The instruction that loads the vptr.
    vptr_load: u64,
    /// The instruction that loads the slot, which may be the call itself.
    slot_load: u64,
}

/// Why an instruction is not taken for a virtual call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotVirtual {
    NotACall,
    /// Its target is a constant, or is computed, or differs between the paths that reach it.
    TargetNotLoaded,
    /// The target is read from a table whose address was not read from an object.
    NoVptr,
    /// The target is not a whole entry at or after the vptr.
    NotASlot,
    /// The object that the table came from is not the first argument.
    ObjectNotPassed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Converting to a virtual base, which reads a vptr too.
    FindingBase,
    LoadingVptr,
    LoadingSlot,
    Jumping,
}

/// What one instruction does for a virtual call.
#[derive(Clone, Copy, Debug)]
pub struct CallStep {
    pub call: VirtualCall,
    pub stage: Stage,
    /// The object that it works on: `this`, or what is being converted to `this`.
    pub object: Value,
}

impl Function {
    pub fn virtual_call_at(&self, address: u64) -> Result<VirtualCall, NotVirtual> {
        let target = *self.facts.targets.get(&address).ok_or(NotVirtual::NotACall)?;
        let state = self.facts.states.get(&address).ok_or(NotVirtual::NotACall)?;
        let mut outcome = Err(NotVirtual::TargetNotLoaded);
        if target.offset != 0 {
            return outcome;
        }
        // A relative slot is added to the vptr, so either term may be the slot.
        for term in target.terms() {
            outcome = self.call_through(address, state, target, term);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// The virtual calls that the instruction at `address` works towards, in address order.
    pub fn call_steps_at(&self, address: u64) -> Vec<CallStep> {
        let mut steps = Vec::new();
        for &candidate in self.facts.targets.keys() {
            if let Ok(call) = self.virtual_call_at(candidate) {
                steps.extend(self.step_of(call, address));
            }
        }
        steps
    }

    /// Reads the call at `address` as one whose slot holds `slot`, a term of its target.
    fn call_through(
        &self,
        address: u64,
        state: &State,
        target: Value,
        slot: Unknown,
    ) -> Result<VirtualCall, NotVirtual> {
        let word = self.machine.arch.word;
        let slot_load = self.machine.load_of(slot).ok_or(NotVirtual::TargetNotLoaded)?;
        let vptr = slot_load.from.term().ok_or(NotVirtual::NoVptr)?;
        let vptr_load = self.machine.load_of(vptr).ok_or(NotVirtual::NoVptr)?;
        if vptr_load.size != word {
            return Err(NotVirtual::NoVptr);
        }

        let entry_size = slot_load.size;
        let counted_from = if entry_size < word { Some(vptr) } else { None };
        let offset = slot_load.from.offset;
        let is_slot = entry_size >= MIN_ENTRY_SIZE
            && offset >= 0
            && offset.unsigned_abs().is_multiple_of(entry_size)
            && target.without(slot).term() == counted_from;
        if !is_slot {
            return Err(NotVirtual::NotASlot);
        }

        if !self.is_passed(state, vptr_load.from) {
            return Err(NotVirtual::ObjectNotPassed);
        }
        Ok(VirtualCall {
            address,
            this: vptr_load.from,
            slot: offset.unsigned_abs() / entry_size,
            entry_size,
            vptr_load: vptr_load.at,
            slot_load: slot_load.at,
        })
    }

    /// Whether an object is where a callee would look for `this`.
    fn is_passed(&self, state: &State, object: Value) -> bool {
        let convention = self.convention();
        if convention.arguments.is_empty() {
            let mut copies = state.memory.iter().filter(|word| word.content == object);
            return copies.any(|word| self.machine.frame_offset(word.place).is_some());
        }
        let registers = &convention.arguments[..convention.this_positions];
        registers.iter().any(|register| self.is_alike(state.registers[*register], object, 0))
    }

    /// Whether two values were found in the same way. Unoptimised code finds `this` twice.
    fn is_alike(&self, left: Value, right: Value, depth: usize) -> bool {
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
            (Some(left), Some(right)) if depth < MAX_DEPTH => {
                self.is_alike(left.from, right.from, depth + 1)
            }
            _ => false,
        }
    }

    /// What the instruction at `address` does for this call, if anything.
    fn step_of(&self, call: VirtualCall, address: u64) -> Option<CallStep> {
        if let Some(object) = call.this.terms().find_map(|term| self.converted_at(address, term)) {
            return Some(CallStep { call, stage: Stage::FindingBase, object });
        }
        let stage = if address == call.vptr_load {
            Stage::LoadingVptr
        } else if address == call.slot_load {
            Stage::LoadingSlot
        } else if address == call.address {
            Stage::Jumping
        } else {
            return None;
        };
        Some(CallStep { call, stage, object: call.this })
    }

    /// The derived object, if `term` is the offset of its virtual base, and the instruction at
    /// `address` makes one of the two loads that find it. Such offsets lie before the address
    /// point (Itanium ABI 2.5.2).
    fn converted_at(&self, address: u64, term: Unknown) -> Option<Value> {
        let offset_load = self.machine.load_of(term)?;
        if offset_load.from.offset >= 0 {
            return None;
        }
        let vptr_load = self.machine.load_of(offset_load.from.term()?)?;
        (address == offset_load.at || address == vptr_load.at).then_some(vptr_load.from)
    }
}
