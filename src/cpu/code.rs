//! A function's instructions, and the ways from one to another.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::GaveUp;
use super::instruction::{Flow, Index, Instruction, Step, Sum};
use super::pieces::{Instructions, MAX_INSTRUCTIONS, Pieces};
use super::registers::Register;
use super::unwind::function_range;
use crate::image::AddressSpace;

/// How many instructions before its jump a `switch` indexes its table, at most.
const SWITCH_LENGTH: usize = 8;
/// Each `switch` is taken to reach each case of the function, unless that makes more ways than this.
const MAX_SWITCH_EDGES: usize = 1 << 14;

pub struct Code {
    pub start: u64,
    pub instructions: Instructions,
    /// `start` is no entry point, but that of a cold piece.
    pub lacks_entry: bool,
    /// The jumps through the table of a `switch`.
    switches: BTreeSet<u64>,
    /// The instructions that can run just before each one.
    predecessors: BTreeMap<u64, Vec<u64>>,
}

impl Code {
    /// The function of which `range` is a piece.
    pub fn decode(space: &AddressSpace, range: Range<u64>) -> Result<Self, GaveUp> {
        let Pieces { ranges, instructions, lacks_entry } = Pieces::around(space, range)?;
        let mut code = Self {
            start: ranges[0].start,
            switches: find_switches(&instructions),
            instructions,
            lacks_entry,
            predecessors: BTreeMap::new(),
        };
        for piece in &ranges {
            code.add_ways_to_landing_pads(space, piece.start);
        }
        code.add_plain_ways();
        code.add_ways_to_cases();
        Ok(code)
    }

    pub fn predecessors(&self, address: u64) -> &[u64] {
        self.predecessors.get(&address).map_or(&[], Vec::as_slice)
    }

    /// The instructions that are entered in any way but from the one before them alone.
    pub fn joins(&self) -> BTreeSet<u64> {
        let is_join = |address: &u64| match self.predecessors(*address) {
            [only] => *address == self.start || self.instructions[only].next != *address,
            _ => true,
        };
        self.instructions.keys().copied().filter(is_join).collect()
    }

    /// Whether an instruction may jump to another function.
    pub fn may_leave_by(&self, instruction: &Instruction) -> bool {
        let is_jump = matches!(instruction.flow, Flow::Jump(_) | Flow::Branch(_));
        let stays = match instruction.destination() {
            Some(target) => self.instructions.contains_key(&target),
            None => self.switches.contains(&instruction.address),
        };
        is_jump && !stays
    }

    /// A call that throws goes on at its landing pad, with the registers that it preserves.
    fn add_ways_to_landing_pads(&mut self, space: &AddressSpace, piece: u64) {
        let Some(module) = space.module_at(piece) else { return };
        for landing in module.landing_pads(piece) {
            if landing.calls.is_empty() || !self.instructions.contains_key(&landing.pad) {
                continue;
            }
            let covered = self.instructions.range(landing.calls).map(|(_, covered)| covered);
            let calls = covered.filter(|covered| covered.is_call()).map(|call| call.address);
            self.predecessors.entry(landing.pad).or_default().extend(calls);
        }
    }

    fn add_plain_ways(&mut self) {
        let landing_pads: BTreeSet<u64> = self.predecessors.keys().copied().collect();
        let destinations: BTreeSet<u64> =
            self.instructions.values().filter_map(Instruction::destination).collect();
        for (&address, instruction) in &self.instructions {
            // Padding that nothing reaches must not pass for a way into what follows it.
            let is_reached = address == self.start
                || self.predecessors.contains_key(&address)
                || destinations.contains(&address);
            // What lies just before a landing pad is a call that does not return.
            let never_returns = instruction.is_call() && landing_pads.contains(&instruction.next);
            if never_returns || (is_padding(instruction) && !is_reached) {
                continue;
            }
            for successor in successors(instruction).into_iter().flatten() {
                if self.instructions.contains_key(&successor) {
                    self.predecessors.entry(successor).or_default().push(address);
                }
            }
        }
    }

    /// The tables are not read: code that nothing else reaches is taken for their cases.
    fn add_ways_to_cases(&mut self) {
        let is_case = |instruction: &&Instruction| {
            instruction.address != self.start
                && !is_padding(instruction)
                && self.predecessors(instruction.address).is_empty()
        };
        let cases: Vec<u64> =
            self.instructions.values().filter(is_case).map(|case| case.address).collect();
        if cases.is_empty() {
            // They are tail calls through tables of functions.
            self.switches.clear();
        }
        if self.switches.is_empty() || cases.len() * self.switches.len() > MAX_SWITCH_EDGES {
            return;
        }
        for case in cases {
            self.predecessors.insert(case, self.switches.iter().copied().collect());
        }
    }
}

/// Whether the function around an address is seen to make a call, and so is no leaf.
pub fn is_known_to_call(space: &AddressSpace, address: u64) -> bool {
    let Some(range) = function_range(space, address) else { return false };
    let mut next = range.start;
    for _ in 0..MAX_INSTRUCTIONS {
        match Instruction::at(space, next) {
            Ok(instruction) if matches!(instruction.flow, Flow::Call(_)) => return true,
            Ok(instruction) if instruction.next < range.end => next = instruction.next,
            _ => break,
        }
    }
    false
}

fn is_padding(instruction: &Instruction) -> bool {
    instruction.steps.is_empty() && instruction.flow == Flow::Next
}

fn find_switches(instructions: &Instructions) -> BTreeSet<u64> {
    let is_switch = |jump: &&Instruction| {
        let Flow::Jump(Sum { base: Some(target), .. }) = jump.flow else { return false };
        let earlier = instructions.range(..jump.address).rev().map(|(_, earlier)| earlier);
        let run = earlier.take(SWITCH_LENGTH).take_while(|earlier| earlier.flow == Flow::Next);
        let backwards = [*jump].into_iter().chain(run);
        is_switch_target(backwards.flat_map(|instruction| instruction.steps.iter().rev()), target)
    };
    instructions.values().filter(is_switch).map(|jump| jump.address).collect()
}

/// Whether a register is an entry of an indexed table, or one plus an address. The target of a
/// virtual call is neither, even if its object comes from an array.
fn is_switch_target<'a>(
    mut backwards: impl Iterator<Item = &'a Step>,
    mut target: Register,
) -> bool {
    let is_indexed = |sum: &Sum| match sum.index {
        Some(Index::Scaled { scale, .. }) => scale > 1,
        Some(Index::Extended) => true,
        None => false,
    };
    while let Some(step) = backwards.next() {
        match step {
            Step::Load { to, from, .. } if *to == target => return is_indexed(from),
            Step::Set(to, Sum { base: Some(base), index: None, .. }) if *to == target => {
                target = *base
            }
            Step::Set(to, sum) if *to == target => {
                let indexes = |step: &Step| matches!(step, Step::Load { from: sum, .. } | Step::Set(_, sum) if is_indexed(sum));
                return is_indexed(sum) || backwards.any(indexes);
            }
            _ => {}
        }
    }
    false
}

/// Where the function may go on after an instruction.
fn successors(instruction: &Instruction) -> [Option<u64>; 2] {
    match instruction.flow {
        Flow::Next | Flow::Call(_) => [Some(instruction.next), None],
        Flow::Branch(target) => [Some(instruction.next), Some(target)],
        Flow::Jump(_) => [instruction.destination(), None],
        Flow::Return | Flow::Trap => [None, None],
    }
}
