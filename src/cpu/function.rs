//! What each register holds at each instruction of a function, along all the paths that reach it.

use std::collections::{BTreeMap, BTreeSet};

use super::GaveUp;
use super::code::Code;
use super::convention::Convention;
use super::instruction::{Flow, Instruction, Step};
use super::join::join;
use super::symbolic::{Machine, State, Word};
use super::unwind::function_range;
use super::value::{Origin, Value};
use crate::image::AddressSpace;

/// Loops settle in a few passes. After this many, values that still differ stay unknown.
const PATIENT_PASSES: usize = 6;
const MAX_PASSES: usize = 40;

pub struct Function {
    pub(super) code: Code,
    pub(super) machine: Machine,
    pub(super) facts: Facts,
}

/// What the machine saw, by the address of the instruction.
#[derive(Default)]
pub(super) struct Facts {
    /// The state before each call and jump, and where the function was interrupted.
    pub states: BTreeMap<u64, State>,
    /// Where each call or jump goes.
    pub targets: BTreeMap<u64, Value>,
    /// The whole words that are stored.
    stores: BTreeMap<u64, Word>,
}

/// An instruction that stores a whole word.
#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub at: u64,
    pub place: Value,
    pub content: Value,
}

impl Function {
    /// The function around an address. The state is kept at its calls and jumps, and at `stop`.
    pub fn around(space: &AddressSpace, address: u64, stop: Option<u64>) -> Result<Self, GaveUp> {
        let range = function_range(space, address).ok_or(GaveUp::UnknownBounds)?;
        let mut machine = Machine::new(space.arch())?;
        let code = Code::decode(space, range)?;
        let facts = Passes::new(&code, &mut machine, stop).settle()?;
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

    /// The start of the instruction that covers an address.
    pub fn instruction_around(&self, address: u64) -> Option<u64> {
        let (start, instruction) = self.code.instructions.range(..=address).next_back()?;
        (address < instruction.next).then_some(*start)
    }

    /// Whether the code runs from one instruction to a later one with no branch, jump or call.
    pub fn runs_straight(&self, from: u64, to: u64) -> bool {
        if from > to {
            return false;
        }
        let mut between = self.code.instructions.range(from..to);
        between.all(|(_, instruction)| instruction.flow == Flow::Next)
    }

    /// The jumps that may leave the function.
    pub fn tail_calls(&self) -> impl Iterator<Item = u64> {
        let instructions = &self.code.instructions;
        let stays = |jump: &Instruction| {
            jump.destination().is_some_and(|target| instructions.contains_key(&target))
        };
        instructions
            .values()
            .filter(move |instruction| instruction.is_jump() && !stays(instruction))
            .map(|jump| jump.address)
    }

    pub fn stores(&self) -> impl Iterator<Item = Store> {
        let stores = self.facts.stores.iter();
        stores.map(|(&at, word)| Store { at, place: word.place, content: word.content })
    }

    /// Whether every path to `address` has passed this store, and none a later one to its place.
    pub fn is_last_store(&self, store: &Store, address: u64) -> bool {
        let mut pending = vec![address];
        let mut seen = BTreeSet::new();
        while let Some(at) = pending.pop() {
            if at == store.at {
                continue;
            }
            let stored = self.facts.stores.get(&at);
            if at == self.start() || stored.is_some_and(|word| word.place == store.place) {
                return false;
            }
            for &earlier in self.code.predecessors(at) {
                if seen.insert(earlier) {
                    pending.push(earlier);
                }
            }
        }
        seen.contains(&store.at)
    }
}

/// Runs through a function in address order, again and again, until nothing changes.
struct Passes<'a> {
    code: &'a Code,
    machine: &'a mut Machine,
    stop: Option<u64>,
    joins: BTreeSet<u64>,
    /// The latest state before each join.
    entering: BTreeMap<u64, State>,
    /// The latest state after each instruction that may lead to a join.
    leaving: BTreeMap<u64, State>,
    facts: Facts,
}

impl<'a> Passes<'a> {
    fn new(code: &'a Code, machine: &'a mut Machine, stop: Option<u64>) -> Self {
        Self {
            code,
            machine,
            stop,
            joins: code.joins(),
            entering: BTreeMap::new(),
            leaving: BTreeMap::new(),
            facts: Facts::default(),
        }
    }

    fn settle(mut self) -> Result<Facts, GaveUp> {
        for pass in 0..MAX_PASSES {
            let has_changed = self.run_pass(pass);
            if !has_changed {
                return Ok(self.facts);
            }
        }
        Err(GaveUp::Unsettled)
    }

    /// Returns whether the state at any join has changed.
    fn run_pass(&mut self, pass: usize) -> bool {
        let mut state = self.machine.entry();
        let mut has_changed = false;
        for (&at, instruction) in &self.code.instructions {
            if self.joins.contains(&at) {
                state = self.state_at_join(at, pass);
                has_changed |= self.entering.get(&at) != Some(&state);
                self.entering.insert(at, state.clone());
            }
            self.run(&mut state, instruction);
            if instruction.flow != Flow::Next || self.joins.contains(&instruction.next) {
                self.leaving.insert(at, state.clone());
            }
        }
        has_changed
    }

    fn state_at_join(&mut self, at: u64, pass: usize) -> State {
        let entry = (at == self.code.start).then(|| self.machine.entry());
        let predecessors = self.code.predecessors(at).iter();
        let mut incoming: Vec<&State> =
            predecessors.filter_map(|earlier| self.leaving.get(earlier)).collect();
        incoming.extend(&entry);
        if pass >= PATIENT_PASSES {
            // Joined with the last pass, a value that keeps changing becomes an unknown.
            incoming.extend(self.entering.get(&at));
        }
        join(self.machine, at, &incoming)
    }

    fn run(&mut self, state: &mut State, instruction: &Instruction) {
        let at = instruction.address;
        if instruction.is_call() || instruction.is_jump() || self.stop == Some(at) {
            self.facts.states.insert(at, state.clone());
        }

        // Of a pair of stores, the first is where a vptr would be.
        let mut has_stored = false;
        for &step in &instruction.steps {
            if let Step::Store { to, value, .. } = step {
                if !has_stored && let Some(value) = value {
                    let place = self.machine.sum(state, at, to);
                    let content = self.machine.sum(state, at, value);
                    self.facts.stores.insert(at, Word { place, content });
                }
                has_stored = true;
            }
            self.machine.step(state, at, step);
        }

        if let Some(target) = self.machine.target(state, instruction) {
            self.facts.targets.insert(at, target);
        }
        if instruction.is_call() {
            self.machine.return_from_call(state, at);
        }
    }
}
