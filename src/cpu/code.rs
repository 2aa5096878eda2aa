//! A function's instructions, and the ways from one to another.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tracing::debug;

use super::GaveUp;
use super::instruction::{Flow, Instruction};
use super::unwind::function_range;
use crate::image::AddressSpace;

/// The largest functions of real programs have a few tens of thousands.
const MAX_INSTRUCTIONS: usize = 200_000;
/// A compiler splits off one cold piece. Conditional tail calls bring in a few more.
const MAX_PIECES: usize = 8;

/// By address.
type Instructions = BTreeMap<u64, Instruction>;

pub struct Code {
    pub start: u64,
    pub instructions: Instructions,
    /// The instructions that can run just before each one.
    predecessors: BTreeMap<u64, Vec<u64>>,
}

impl Code {
    /// The function in `range`, with the cold pieces that it branches to.
    pub fn decode(space: &AddressSpace, range: Range<u64>) -> Result<Self, GaveUp> {
        let start = range.start;
        let instructions = decode_pieces(space, range)?;
        let predecessors = find_predecessors(start, &instructions);
        Ok(Self { start, instructions, predecessors })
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

fn decode_pieces(space: &AddressSpace, first: Range<u64>) -> Result<Instructions, GaveUp> {
    let mut instructions = Instructions::new();
    let mut pieces = vec![first];
    let mut finished = 0;
    while let Some(piece) = pieces.get(finished).cloned() {
        let mut address = piece.start;
        while piece.contains(&address) {
            let instruction = match Instruction::at(space, address) {
                Ok(instruction) => instruction,
                // What came before it is still of use.
                Err(reason) => {
                    debug!(?reason, "the code from {address:#x} to {:#x} is left out", piece.end);
                    break;
                }
            };
            if let Flow::Branch(target) = instruction.flow
                && pieces.len() < MAX_PIECES
                && !pieces.iter().any(|piece| piece.contains(&target))
            {
                pieces.extend(function_range(space, target));
            }

            address = instruction.next;
            instructions.insert(instruction.address, instruction);
            if instructions.len() >= MAX_INSTRUCTIONS {
                return Err(GaveUp::TooLarge);
            }
        }
        finished += 1;
    }
    Ok(instructions)
}

fn find_predecessors(start: u64, instructions: &Instructions) -> BTreeMap<u64, Vec<u64>> {
    let destinations: BTreeSet<u64> =
        instructions.values().filter_map(Instruction::destination).collect();
    let mut predecessors: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    for (&address, instruction) in instructions {
        // Padding that nothing reaches must not pass for a way into what follows it.
        let is_reached = address == start
            || predecessors.contains_key(&address)
            || destinations.contains(&address);
        let is_padding = instruction.steps.is_empty() && instruction.flow == Flow::Next;
        if is_padding && !is_reached {
            continue;
        }
        for successor in successors(instruction).into_iter().flatten() {
            if instructions.contains_key(&successor) {
                predecessors.entry(successor).or_default().push(address);
            }
        }
    }
    predecessors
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
