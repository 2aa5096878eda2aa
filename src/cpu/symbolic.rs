//! Running lowered instructions on symbols, to learn where each value came from.

use rustc_hash::FxHashMap;

use super::instruction::{Convention, Flow, Instruction, Register, SCRATCH, Step, Sum};
use crate::debuggee::Arch;

/// Remembered words. Past this many the oldest is dropped, and reads as an unknown again.
const MAX_REMEMBERED: usize = 128;

/// A value that is not known, standing for its [`Origin`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unknown(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// What the register held when the function was entered.
    Entry(Register),
    /// Read by the instruction `at`.
    Loaded { at: u64, from: Value, size: u64 },
    /// Computed by the instruction `at`, or returned by the function that it calls.
    Computed { at: u64, register: Register },
    /// Differs between the paths that meet at the instruction `at`.
    Joined { at: u64, register: Register },
}

/// The sum of up to two unknowns and a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value {
    /// In descending order, so that equal sums compare equal.
    terms: [Option<Unknown>; 2],
    pub offset: i64,
}

impl Value {
    pub fn constant(offset: i64) -> Self {
        Self { terms: [None; 2], offset }
    }

    pub fn as_constant(self) -> Option<i64> {
        self.terms[0].is_none().then_some(self.offset)
    }

    pub fn terms(self) -> impl Iterator<Item = Unknown> {
        self.terms.into_iter().flatten()
    }

    /// The unknown, if there is exactly one.
    pub fn term(self) -> Option<Unknown> {
        self.terms[0].filter(|_| self.terms[1].is_none())
    }

    pub fn plus(self, offset: i64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }

    /// This sum less one of its terms.
    pub fn without(self, term: Unknown) -> Self {
        let other = self.terms[usize::from(self.terms[0] == Some(term))];
        Self { terms: [other, None], ..self }
    }

    /// How far this is past `base`, if that is a constant.
    pub fn past(self, base: Self) -> Option<i64> {
        (self.terms == base.terms).then(|| self.offset.wrapping_sub(base.offset))
    }

    fn add(self, other: Self) -> Option<Self> {
        let terms = match (self.terms, other.terms) {
            (terms, [None, _]) | ([None, _], terms) => terms,
            ([left, None], [right, None]) => [left.max(right), left.min(right)],
            _ => return None,
        };
        Some(Self { terms, offset: self.offset.wrapping_add(other.offset) })
    }
}

impl From<Unknown> for Value {
    fn from(unknown: Unknown) -> Self {
        Self { terms: [Some(unknown), None], offset: 0 }
    }
}

/// What the registers and memory hold at one point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub registers: [Value; SCRATCH + 1],
    /// A bit for each register that a call may have overwritten. Its value is kept, since code
    /// that reads it afterwards knows that the callee left it alone.
    pub stale: u64,
    /// Words whose content is known, as (address, content).
    pub memory: Vec<(Value, Value)>,
    /// The lowest place in the frame whose address was taken. Callees may write from there up.
    pub exposed_from: i64,
}

pub struct Machine {
    pub arch: Arch,
    pub convention: Convention,
    origins: Vec<Origin>,
    unknowns: FxHashMap<Origin, Unknown>,
    /// The stack pointer on entry.
    pub frame: Value,
}

impl Machine {
    pub fn new(arch: Arch) -> Option<Self> {
        let convention = Convention::of(arch.cpu)?;
        let (origins, frame) = Default::default();
        let unknowns = FxHashMap::with_capacity_and_hasher(2 * SCRATCH, Default::default());
        let mut machine = Self { arch, convention, origins, unknowns, frame };
        machine.frame = machine.unknown(Origin::Entry(convention.stack_pointer));
        Some(machine)
    }

    pub fn unknown(&mut self, origin: Origin) -> Value {
        let unknown = self.unknowns.entry(origin).or_insert_with(|| {
            self.origins.push(origin);
            Unknown(self.origins.len() as u32 - 1)
        });
        (*unknown).into()
    }

    /// The value with this origin, if the code has one.
    pub fn known(&self, origin: Origin) -> Option<Value> {
        self.unknowns.get(&origin).map(|unknown| (*unknown).into())
    }

    pub fn origin(&self, unknown: Unknown) -> Origin {
        self.origins[unknown.0 as usize]
    }

    /// The address and size of the load that gave exactly this value.
    pub fn loaded(&self, value: Value) -> Option<(Value, u64)> {
        match self.origin(value.term().filter(|_| value.offset == 0)?) {
            Origin::Loaded { from, size, .. } => Some((from, size)),
            _ => None,
        }
    }

    /// The bytes that a call pushes.
    pub fn pushed(&self) -> i64 {
        if self.convention.link.is_some() { 0 } else { self.arch.word as i64 }
    }

    /// The state at a function's first instruction.
    pub fn entry(&mut self) -> State {
        let registers = std::array::from_fn(|register| self.unknown(Origin::Entry(register)));
        State { registers, stale: 0, memory: Vec::new(), exposed_from: i64::MAX }
    }

    /// An argument of the function that this call or jump is about to enter.
    pub fn argument(&mut self, state: &mut State, flow: Flow, position: usize) -> Value {
        if let Some(register) = self.convention.arguments.get(position) {
            return state.registers[*register];
        }
        let return_address = if matches!(flow, Flow::Call(_)) { 0 } else { self.pushed() };
        let first = state.registers[self.convention.stack_pointer].plus(return_address);
        self.load(state, 0, first.plus(position as i64 * self.arch.word as i64), self.arch.word)
    }

    pub fn sum(&mut self, state: &State, at: u64, sum: Sum) -> Value {
        let base = sum.base.map_or(Value::default(), |base| state.registers[base]);
        let index = sum.index.map_or(Some(Value::default()), |(index, scale)| {
            match (state.registers[index], scale) {
                (_, 0) => None,
                (index, 1) => Some(index),
                (index, _) => Some(Value::constant(index.as_constant()?.wrapping_mul(scale))),
            }
        });
        match index.and_then(|index| base.add(index)) {
            Some(value) => value.plus(sum.offset),
            None => self.unknown(Origin::Computed { at, register: SCRATCH + 1 }),
        }
    }

    /// Runs an instruction up to its jump or call, and returns where that goes.
    pub fn begin(&mut self, state: &mut State, instruction: &Instruction) -> Option<Value> {
        instruction.steps.iter().for_each(|step| self.step(state, instruction.address, *step));
        match instruction.flow {
            Flow::Jump(sum) | Flow::Call(sum) => Some(self.sum(state, instruction.address, sum)),
            _ => None,
        }
    }

    /// Returns from the call, if the instruction is one.
    pub fn finish(&mut self, state: &mut State, instruction: &Instruction) {
        if !matches!(instruction.flow, Flow::Call(_)) {
            return;
        }
        self.forget_shared(state);
        state.stale = !self.convention.preserved.iter().fold(0, |bits, saved| bits | 1 << saved);
        for register in self.convention.results {
            self.step(state, instruction.address, Step::Forget(*register));
        }
    }

    /// Whether only this function can write the word at an address.
    pub fn is_private(&self, state: &State, address: Value) -> bool {
        address.past(self.frame).is_some_and(|offset| offset < state.exposed_from)
    }

    fn forget_shared(&self, state: &mut State) {
        let mut memory = std::mem::take(&mut state.memory);
        memory.retain(|(address, _)| self.is_private(state, *address));
        state.memory = memory;
    }

    pub fn step(&mut self, state: &mut State, at: u64, step: Step) {
        let computed = |register| Origin::Computed { at, register };
        let (register, value) = match step {
            Step::Other => return,
            Step::Store { to, value, size } => {
                let to = self.sum(state, at, to);
                let value = value.map(|value| self.sum(state, at, value));
                return self.store(state, to, value, size);
            }
            Step::Set(to, sum) => (to, self.sum(state, at, sum)),
            Step::Forget(to) => (to, self.unknown(computed(to))),
            Step::Insert { to, bits, shift } => match state.registers[to].as_constant() {
                Some(old) => {
                    (to, Value::constant(old & !(0xffff << shift) | i64::from(bits) << shift))
                }
                None => (to, self.unknown(computed(to))),
            },
            Step::Load { to, from, size } => {
                let from = self.sum(state, at, from);
                (to, self.load(state, at, from, size))
            }
        };
        let Convention { stack_pointer, frame_pointer, .. } = self.convention;
        if ![stack_pointer, frame_pointer, SCRATCH].contains(&register) {
            self.expose(state, value);
        }
        state.registers[register] = value;
        state.stale &= !(1 << register);
    }

    fn expose(&self, state: &mut State, value: Value) {
        if value.terms().any(|term| Some(term) == self.frame.term()) {
            state.exposed_from = state.exposed_from.min(value.offset);
        }
    }

    fn load(&mut self, state: &mut State, at: u64, from: Value, size: u64) -> Value {
        let is_word = size == self.arch.word;
        if let Some((_, known)) = state.memory.iter().find(|(place, _)| is_word && *place == from) {
            return *known;
        }
        let value = self.unknown(Origin::Loaded { at, from, size });
        if is_word {
            remember(state, from, value);
        }
        value
    }

    fn store(&mut self, state: &mut State, to: Value, value: Option<Value>, size: u64) {
        value.into_iter().for_each(|value| self.expose(state, value));
        if to.past(self.frame).is_none() {
            // Nothing is remembered of it, so that a later load of a vptr is still seen as one.
            return self.forget_shared(state);
        }
        let overlap = 1 - self.arch.word as i64..size as i64;
        state.memory.retain(|(place, _)| !place.past(to).is_some_and(|gap| overlap.contains(&gap)));
        value.into_iter().for_each(|value| remember(state, to, value));
    }
}

fn remember(state: &mut State, address: Value, content: Value) {
    if state.memory.len() == MAX_REMEMBERED {
        state.memory.remove(0);
    }
    state.memory.push((address, content));
}
