//! What each register holds at each instruction of a function, along all the paths that reach it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use super::GaveUp;
use super::code::Code;
use super::convention::Convention;
use super::instruction::{Flow, Instruction, Step};
use super::passes::{Facts, settle};
use super::symbolic::{Machine, State};
use super::value::{Load, Origin, Value};
use crate::image::AddressSpace;

/// How many joins are looked through for what a value may be.
const MAX_JOINS: usize = 16;

pub struct Function {
    pub(super) code: Code,
    pub(super) machine: Machine,
    pub(super) facts: Facts,
}

/// An instruction that stores a whole word.
#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub at: u64,
    pub place: Value,
    pub content: Value,
}

impl Function {
    /// The function of which `range` is a piece.
    pub(super) fn read(space: &AddressSpace, range: Range<u64>) -> Result<Self, GaveUp> {
        let machine = Machine::new(space.arch())?;
        let code = Code::decode(space, range)?;
        let facts = settle(&code, &machine)?;
        Ok(Self { code, machine, facts })
    }

    pub fn start(&self) -> u64 {
        self.code.start
    }

    pub fn convention(&self) -> &'static Convention {
        self.machine.convention
    }

    /// Where the unknown in a value came from, if it has exactly one.
    pub fn origin_of(&self, value: Value) -> Option<Origin> {
        Some(self.machine.origin(value.term()?))
    }

    /// The value that a load gave.
    pub fn result_of(&self, load: Load) -> Value {
        self.machine.unknown(Origin::Loaded(load))
    }

    /// In address order.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.code.instructions.values()
    }

    /// The start of the instruction that covers an address.
    pub fn instruction_around(&self, address: u64) -> Option<u64> {
        let (start, instruction) = self.code.instructions.range(..=address).next_back()?;
        (address < instruction.next).then_some(*start)
    }

    /// The state before the instruction that starts at `at`.
    pub(super) fn state_at(&self, at: u64) -> Rc<State> {
        let mut kept = self.facts.states.range(..=at);
        let (&from, state) = kept.next_back().expect("the first instruction is a join");
        let mut state = Rc::clone(state);
        for (_, instruction) in self.code.instructions.range(from..at) {
            self.machine.run(Rc::make_mut(&mut state), instruction);
        }
        state
    }

    /// What a value may be, through the joins and conditional moves that it has passed. One that
    /// has passed none is itself.
    pub(super) fn possibilities(&self, value: Value) -> Vec<Value> {
        let mut found = Vec::new();
        let mut expanded = Vec::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if expanded.contains(&value.term()) || found.contains(&value) {
                continue;
            }
            match self.options_of(value) {
                Some(options) if expanded.len() < MAX_JOINS => {
                    expanded.push(value.term());
                    pending.extend(options.into_iter().map(|option| option.plus(value.offset)));
                }
                _ => found.push(value),
            }
        }
        found
    }

    /// What the unknown in a value is on each path, if it was joined or chosen.
    fn options_of(&self, value: Value) -> Option<Vec<Value>> {
        match self.origin_of(value)? {
            Origin::Chosen { options, .. } => Some(options.to_vec()),
            Origin::Joined { at, cell } => {
                let exits = self.code.predecessors(at).iter();
                let mut states: Vec<_> =
                    exits.filter_map(|exit| self.facts.leaving.get(exit).cloned()).collect();
                if at == self.start() {
                    states.push(Rc::new(self.machine.entry()));
                }
                let contents = states.iter().filter_map(|state| self.machine.content(state, cell));
                Some(contents.collect())
            }
            _ => None,
        }
    }

    /// Whether the code runs from one instruction to a later one with no branch, jump or call.
    pub fn runs_straight(&self, from: u64, to: u64) -> bool {
        if from > to {
            return false;
        }
        let mut between = self.code.instructions.range(from..to);
        between.all(|(_, instruction)| instruction.flow == Flow::Next)
    }

    /// The jumps and branches that may leave the function.
    pub(super) fn tail_calls(&self) -> impl Iterator<Item = u64> {
        let leaving = self.code.instructions.values().filter(|jump| self.code.may_leave_by(jump));
        leaving.map(|jump| jump.address)
    }

    /// The branches that lead straight to an instruction, as a failed check does to a trap.
    pub fn branches_to(&self, mut address: u64) -> Vec<u64> {
        let is_branch = |at: &u64| matches!(self.code.instructions[at].flow, Flow::Branch(_));
        while let [only] = self.code.predecessors(address)
            && self.code.instructions[only].flow == Flow::Next
        {
            address = *only;
        }
        self.code.predecessors(address).iter().copied().filter(is_branch).collect()
    }

    pub fn stores(&self) -> impl Iterator<Item = Store> {
        let stores = self.facts.stores.iter();
        stores.map(|(&at, word)| Store { at, place: word.place, content: word.content })
    }

    /// Whether an instruction writes memory other than the function's own frame.
    pub(super) fn stores_outside_frame(&self, instruction: &Instruction) -> bool {
        if !instruction.steps.iter().any(|step| matches!(step, Step::Store { .. })) {
            return false;
        }
        let (machine, at) = (&self.machine, instruction.address);
        let mut state = Rc::unwrap_or_clone(self.state_at(at));
        instruction.steps.iter().any(|&step| {
            let is_outside = matches!(step, Step::Store { to, .. }
            if machine.frame_offset(machine.sum(&state, at, to)).is_none());
            machine.step(&mut state, at, step);
            is_outside
        })
    }

    /// Whether every path to `address` has passed this store, and none a later one to its place.
    pub fn is_last_store(&self, store: &Store, address: u64) -> bool {
        let between = self.between(Some(store.at), address);
        let overwrites = |instruction: &Instruction| {
            let stored = self.facts.stores.get(&instruction.address);
            stored.is_some_and(|word| word.place == store.place)
        };
        let is_reached = between.has_passed && !between.may_have_skipped;
        is_reached && !between.instructions.into_iter().any(overwrites)
    }

    /// The instructions that may have run after the last run of `from`, or else since the function
    /// was entered, and before `to`.
    pub(super) fn between(&self, from: Option<u64>, to: u64) -> Between<'_> {
        let mut between =
            Between { instructions: Vec::new(), has_passed: false, may_have_skipped: false };
        let mut seen = BTreeSet::new();
        let mut pending = vec![to];
        while let Some(at) = pending.pop() {
            between.may_have_skipped |= at == self.start();
            for &earlier in self.code.predecessors(at) {
                if Some(earlier) == from {
                    between.has_passed = true;
                } else if seen.insert(earlier) {
                    between.instructions.push(&self.code.instructions[&earlier]);
                    pending.push(earlier);
                }
            }
        }
        between
    }
}

pub(super) struct Between<'a> {
    pub instructions: Vec<&'a Instruction>,
    /// Some path comes from the earlier instruction.
    pub has_passed: bool,
    /// Some path comes from the entry without passing it.
    pub may_have_skipped: bool,
}
