//! What each register holds at each instruction of a function, along all the paths that reach it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::instruction::{Flow, Instruction, SCRATCH, Step};
use super::symbolic::{Machine, Origin, State, Value};
use super::unwind::function_range;
use crate::image::AddressSpace;

/// The largest functions of real programs have a few tens of thousands.
const MAX_INSTRUCTIONS: usize = 200_000;
const MAX_PIECES: usize = 8;
/// Loops settle in a few passes. After this many, values that still differ stay unknown.
const PATIENT_PASSES: usize = 6;
const MAX_PASSES: usize = 40;

pub struct Function {
    pub start: u64,
    pub machine: Machine,
    pub code: BTreeMap<u64, Instruction>,
    /// The state before each call, jump and load that may matter.
    states: BTreeMap<u64, State>,
    /// Where each indirect call or jump goes.
    pub targets: BTreeMap<u64, Value>,
    /// The whole words that instructions store outside the frame, as (place, value).
    pub stores: BTreeMap<u64, (Value, Value)>,
    /// The instructions that can run just before each one.
    predecessors: BTreeMap<u64, Vec<u64>>,
}

impl Function {
    /// The function around an address. The state is kept at its calls and jumps, and at `stop`.
    pub fn around(space: &AddressSpace, address: u64, stop: Option<u64>) -> Option<Self> {
        let range = function_range(space, address)?;
        let (start, machine, code) =
            (range.start, Machine::new(space.arch())?, decode(space, range)?);
        let (states, targets, stores, mut predecessors) =
            <(_, _, _, BTreeMap<_, Vec<_>>)>::default();
        let targets_of_jumps: BTreeSet<_> =
            code.values().filter_map(Instruction::destination).collect();
        for instruction in code.values() {
            // Padding that nothing reaches must not pass for a way into what follows it.
            let is_reached = instruction.address == start
                || predecessors.contains_key(&instruction.address)
                || targets_of_jumps.contains(&instruction.address);
            if !is_reached && instruction.steps.is_empty() && instruction.flow == Flow::Next {
                continue;
            }
            let next = Some(instruction.next).filter(|_| {
                matches!(instruction.flow, Flow::Next | Flow::Branch(_) | Flow::Call(_))
            });
            let jump =
                instruction.destination().filter(|_| !matches!(instruction.flow, Flow::Call(_)));
            for successor in next.into_iter().chain(jump).filter(|it| code.contains_key(it)) {
                predecessors.entry(successor).or_default().push(instruction.address);
            }
        }
        let mut function = Self { start, machine, code, states, targets, stores, predecessors };
        function.settle(stop)?;
        Some(function)
    }

    pub fn state_at(&self, address: u64) -> Option<&State> {
        self.states.get(&address)
    }

    pub fn instruction_around(&self, address: u64) -> Option<&Instruction> {
        self.code.range(..=address).next_back().map(|(_, it)| it).filter(|it| address < it.next)
    }

    /// Whether every path to `address` has passed this store, and none a later one to its place.
    pub fn is_last_store(&self, store: u64, address: u64) -> bool {
        let place = |at: &u64| self.stores.get(at).map(|(place, _)| *place);
        let (mut pending, mut seen) = (vec![address], BTreeSet::new());
        while let Some(at) = pending.pop() {
            match self.predecessors.get(&at) {
                _ if at == store => {}
                _ if at == self.start || place(&at) == place(&store) => return false,
                earlier => {
                    pending.extend(earlier.into_iter().flatten().filter(|it| seen.insert(**it)))
                }
            }
        }
        seen.contains(&store)
    }

    /// Runs through the code in address order until nothing changes.
    fn settle(&mut self, stop: Option<u64>) -> Option<()> {
        let code = std::mem::take(&mut self.code);
        let is_straight = |at: &u64| {
            self.predecessors.get(at).is_some_and(|it| it.len() == 1 && code[&it[0]].next == *at)
        };
        let joins: BTreeSet<u64> =
            code.keys().copied().filter(|at| *at == self.start || !is_straight(at)).collect();
        let (mut leaving, mut entering) =
            (BTreeMap::<u64, State>::new(), BTreeMap::<u64, State>::new());
        for pass in 0..MAX_PASSES {
            let (mut state, mut has_changed) = (self.machine.entry(), false);
            for (&at, instruction) in &code {
                if joins.contains(&at) {
                    let earlier = self
                        .predecessors
                        .get(&at)
                        .into_iter()
                        .flatten()
                        .filter_map(|it| leaving.get(it));
                    let entry = (at == self.start).then(|| self.machine.entry());
                    let old = entering.get(&at);
                    let incoming =
                        earlier.chain(&entry).chain(old.filter(|_| pass >= PATIENT_PASSES));
                    state = merged(&mut self.machine, at, &incoming.collect::<Vec<_>>());
                    has_changed |= old != Some(&state);
                    entering.insert(at, state.clone());
                }
                self.run(&mut state, instruction, stop);
                if instruction.flow != Flow::Next || joins.contains(&instruction.next) {
                    leaving.insert(at, state.clone());
                }
            }
            if !has_changed {
                self.code = code;
                return Some(());
            }
        }
        None
    }

    fn run(&mut self, state: &mut State, instruction: &Instruction, stop: Option<u64>) {
        let at = instruction.address;
        if matches!(instruction.flow, Flow::Call(_) | Flow::Jump(_)) || stop == Some(at) {
            self.states.insert(at, state.clone());
        }
        for step in &instruction.steps {
            if let Step::Store { to, value: Some(value), .. } = *step {
                let (place, value) =
                    (self.machine.sum(state, at, to), self.machine.sum(state, at, value));
                // Of a pair, the first is where a vptr would be.
                if instruction.steps.iter().position(|it| matches!(it, Step::Store { .. }))
                    == instruction.steps.iter().position(|it| std::ptr::eq(it, step))
                {
                    self.stores.insert(at, (place, value));
                }
            }
            self.machine.step(state, at, *step);
        }
        if let Flow::Call(sum) | Flow::Jump(sum) = instruction.flow {
            self.targets.insert(at, self.machine.sum(state, at, sum));
        }
        self.machine.finish(state, instruction);
    }
}

/// The function's instructions, with those of the cold pieces that it branches to.
fn decode(space: &AddressSpace, range: Range<u64>) -> Option<BTreeMap<u64, Instruction>> {
    let (mut code, mut pieces) = (BTreeMap::new(), vec![range]);
    let mut next = 0;
    while let Some(piece) = pieces.get(next).cloned() {
        let mut at = piece.start;
        while let Some(instruction) = Instruction::at(space, at).filter(|_| piece.contains(&at)) {
            if let Flow::Branch(target) = instruction.flow
                && pieces.len() < MAX_PIECES
                && !pieces.iter().any(|piece| piece.contains(&target))
            {
                pieces.extend(function_range(space, target));
            }
            at = instruction.next;
            code.insert(instruction.address, instruction);
            (code.len() < MAX_INSTRUCTIONS).then_some(())?;
        }
        next += 1;
    }
    Some(code)
}

/// What is the same along every way into the instruction `at`. With no way in, nothing is known.
fn merged(machine: &mut Machine, at: u64, incoming: &[&State]) -> State {
    let registers = std::array::from_fn(|register| {
        let joined = machine.unknown(Origin::Joined { at, register });
        // Code does not read a register that a call on some path may have overwritten; so if it
        // does, that call never returns.
        let is_stale = |state: &State| register < SCRATCH && state.stale >> register & 1 == 1;
        let has_fresh = incoming.iter().any(|state| !is_stale(state));
        let usable = incoming.iter().filter(|state| !has_fresh || !is_stale(state));
        let values = usable.map(|state| state.registers[register]).filter(|value| *value != joined);
        // Converting a pointer to a base keeps null as it is, and adds to anything else.
        let is_converted = values
            .clone()
            .any(|it| it.as_constant().is_none() && (it.offset > 0 || it.term().is_none()));
        let mut values = values.filter(|it| !is_converted || it.as_constant() != Some(0));
        values.next().filter(|first| values.all(|value| value == *first)).unwrap_or(joined)
    });
    // Unoptimised code makes that conversion in a stack slot.
    let is_in = |state: &State, (place, value): (Value, Value)| {
        let is_converted = value.offset > 0 || value.terms().count() > 1;
        state.memory.contains(&(place, value))
            || (is_converted && state.memory.contains(&(place, Value::constant(0))))
    };
    let words = incoming.iter().flat_map(|state| &state.memory).copied();
    let mut memory = Vec::new();
    for word in words.filter(|word| incoming.iter().all(|state| is_in(state, *word))) {
        memory.extend(Some(word).filter(|it| !memory.contains(it)));
    }
    State {
        registers,
        stale: incoming.iter().map(|state| state.stale).reduce(|a, b| a & b).unwrap_or(0),
        memory,
        exposed_from: incoming.iter().map(|state| state.exposed_from).min().unwrap_or(i64::MAX),
    }
}
