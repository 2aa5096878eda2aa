//! Running the symbolic machine along all the paths of a function.
//!
//! A pass visits each stretch of code after those that lead to it, and at first assumes that a loop
//! changes nothing. What a loop then turns out to change is noted, and the pass is made afresh.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::GaveUp;
use super::code::Code;
use super::instruction::{Flow, Instruction, Step};
use super::join::{LoopChanges, join};
use super::symbolic::{Machine, State, Word};
use super::value::{Unknown, Value};

/// Each pass learns of at least one more change. Real functions need three to six.
const MAX_PASSES: usize = 64;

/// What the machine saw, by the address of the instruction.
#[derive(Default)]
pub struct Facts {
    /// The state before each join, call and jump.
    pub states: BTreeMap<u64, Rc<State>>,
    /// The state after each instruction that leads to a join.
    pub leaving: FxHashMap<u64, Rc<State>>,
    /// Where each call or jump goes.
    pub targets: BTreeMap<u64, Value>,
    /// The whole words that are stored.
    pub stores: BTreeMap<u64, Word>,
    /// What the loads give.
    pub loads: Vec<Unknown>,
    /// The sums of two unknowns that are formed.
    pub sums: Vec<Value>,
}

pub fn settle(code: &Code, machine: &Machine) -> Result<Facts, GaveUp> {
    let order = Order::of(code);
    let mut changes = BTreeMap::new();
    for _ in 0..MAX_PASSES {
        let mut pass = Pass { code, machine, order: &order, facts: Facts::default() };
        for stretch in &order.stretches {
            pass.run_stretch(stretch, changes.get(&stretch.start));
        }
        if !pass.learn_from_loops(&mut changes) {
            return Ok(pass.facts);
        }
    }
    Err(GaveUp::Unsettled)
}

/// The instructions from one join up to the next.
struct Stretch {
    start: u64,
    /// The instructions that lead here, and run earlier in a pass.
    ways_in: Vec<u64>,
    /// Those that lead back here, at the end of a loop.
    ways_back: Vec<u64>,
}

struct Order {
    joins: BTreeSet<u64>,
    /// In reverse postorder: first those that the entry reaches, and then the rest.
    stretches: Vec<Stretch>,
    /// The instructions that lead to a join.
    exits: BTreeSet<u64>,
}

impl Order {
    fn of(code: &Code) -> Self {
        let joins = code.joins();
        let stretch_of = |at: u64| joins.range(..=at).next_back().copied().unwrap_or(code.start);
        let mut successors: FxHashMap<u64, Vec<u64>> = FxHashMap::default();
        let mut exits = BTreeSet::new();
        for &join in &joins {
            for &exit in code.predecessors(join) {
                successors.entry(stretch_of(exit)).or_default().push(join);
                exits.insert(exit);
            }
        }

        let mut stretches = Vec::new();
        let mut seen = BTreeSet::new();
        for root in [code.start].into_iter().chain(joins.iter().copied()) {
            let reached = reverse_postorder(root, &successors, &mut seen);
            let positions: FxHashMap<u64, usize> = reached.iter().copied().zip(0..).collect();
            for (position, &start) in reached.iter().enumerate() {
                let mut stretch = Stretch { start, ways_in: Vec::new(), ways_back: Vec::new() };
                for &exit in code.predecessors(start) {
                    match positions.get(&stretch_of(exit)) {
                        Some(&from) if from < position => stretch.ways_in.push(exit),
                        Some(_) => stretch.ways_back.push(exit),
                        // Code that nothing is seen to reach must not spoil what is known here.
                        None => {}
                    }
                }
                stretches.push(stretch);
            }
        }
        Self { joins, stretches, exits }
    }
}

/// Those that `root` reaches, and that were not seen before.
fn reverse_postorder(
    root: u64,
    successors: &FxHashMap<u64, Vec<u64>>,
    seen: &mut BTreeSet<u64>,
) -> Vec<u64> {
    let successors_of = |start: u64| successors.get(&start).map_or(&[][..], Vec::as_slice).iter();
    let mut finished = Vec::new();
    let mut path = Vec::new();
    if seen.insert(root) {
        path.push((root, successors_of(root)));
    }
    while let Some((start, untried)) = path.last_mut() {
        match untried.find(|next| seen.insert(**next)) {
            Some(&next) => path.push((next, successors_of(next))),
            None => {
                finished.push(*start);
                path.pop();
            }
        }
    }
    finished.reverse();
    finished
}

struct Pass<'a> {
    code: &'a Code,
    machine: &'a Machine,
    order: &'a Order,
    facts: Facts,
}

impl Pass<'_> {
    fn run_stretch(&mut self, stretch: &Stretch, changes: Option<&LoopChanges>) {
        let mut state = self.state_before(stretch);
        if !stretch.ways_back.is_empty() {
            changes.unwrap_or(&LoopChanges::default()).apply(
                self.machine,
                stretch.start,
                &mut state,
            );
        }
        for (&at, instruction) in self.code.instructions.range(stretch.start..) {
            if at != stretch.start && self.order.joins.contains(&at) {
                break;
            }
            if at == stretch.start || instruction.is_call() || instruction.is_jump() {
                self.facts.states.insert(at, Rc::new(state.clone()));
            }
            self.run(&mut state, instruction);
            if self.order.exits.contains(&at) {
                self.facts.leaving.insert(at, Rc::new(state.clone()));
            }
        }
    }

    fn state_before(&self, stretch: &Stretch) -> State {
        if stretch.start == self.code.start {
            return self.machine.entry();
        }
        let leaving = |exit: &u64| self.facts.leaving.get(exit).map(Rc::as_ref);
        let is_call = |exit: &&u64| self.code.instructions[exit].is_call();
        let sure = stretch.ways_in.iter().filter(|exit| !is_call(exit)).find_map(leaving);
        let incoming: Vec<&State> = (stretch.ways_in.iter())
            .filter(|exit| sure.is_none_or(|sure| self.may_lead_to(**exit, sure)))
            .filter_map(leaving)
            .collect();
        join(self.machine, stretch.start, &incoming)
    }

    /// False for a call that would arrive with another stack pointer: that one never returns.
    fn may_lead_to(&self, exit: u64, there: &State) -> bool {
        let register = self.machine.convention.stack_pointer;
        let has_same_stack =
            |after: &Rc<State>| after.registers[register] == there.registers[register];
        !self.code.instructions[&exit].is_call()
            || self.facts.leaving.get(&exit).is_some_and(has_same_stack)
    }

    /// Returns whether any loop changes more than this pass has assumed.
    fn learn_from_loops(&self, changes: &mut BTreeMap<u64, LoopChanges>) -> bool {
        let mut has_news = false;
        for stretch in &self.order.stretches {
            for &exit in &stretch.ways_back {
                let before = &self.facts.states[&stretch.start];
                if self.may_lead_to(exit, before) {
                    let known = changes.entry(stretch.start).or_default();
                    has_news |= known.learn(self.machine, before, &self.facts.leaving[&exit]);
                }
            }
        }
        has_news
    }

    fn run(&mut self, state: &mut State, instruction: &Instruction) {
        let at = instruction.address;
        for &step in &instruction.steps {
            self.note_operands(state, at, step);
            self.machine.step(state, at, step);
            if let Step::Load { to, .. } = step
                && let Some(loaded) = state.registers[to].term()
                && self.machine.load_of(loaded).is_some_and(|load| load.at == at)
            {
                self.facts.loads.push(loaded);
            }
        }

        if let Flow::Jump(sum) | Flow::Call(sum) = instruction.flow {
            state.vouch_for(sum);
            self.facts.targets.insert(at, self.machine.sum(state, at, sum));
        }
        if instruction.is_call() {
            self.machine.return_from_call(state, at);
        }
    }

    fn note_operands(&mut self, state: &State, at: u64, step: Step) {
        let (Step::Set(_, sum) | Step::Load { from: sum, .. } | Step::Store { to: sum, .. }) = step
        else {
            return;
        };
        let formed = self.machine.sum(state, at, sum);
        if formed.is_sum() {
            self.facts.sums.push(formed);
        }
        if let Step::Store { value: Some(value), .. } = step {
            // Of a pair of stores, the first is where a vptr would be.
            let content = self.machine.sum(state, at, value);
            self.facts.stores.entry(at).or_insert(Word { place: formed, content });
        }
    }
}
