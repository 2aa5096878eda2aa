//! Decoding a whole function. Compilers move its rarely run code to a cold piece elsewhere, which
//! unwind tables describe as if it were another function.

use std::collections::BTreeMap;
use std::ops::Range;

use tracing::debug;

use super::GaveUp;
use super::convention::Convention;
use super::instruction::Instruction;
use super::unwind::function_range;
use crate::debuggee::Registers;
use crate::image::{AddressSpace, SymbolKind};

/// The largest functions of real programs have a few tens of thousands.
pub const MAX_INSTRUCTIONS: usize = 200_000;
/// A compiler splits off one cold piece, and a binary optimiser perhaps a few.
const MAX_PIECES: usize = 8;
/// What g++ and clang add to a function's symbol to name its cold piece.
const COLD_SUFFIX: &str = ".cold";

/// By address.
pub type Instructions = BTreeMap<u64, Instruction>;

pub struct Pieces {
    /// The one with the entry point comes first.
    pub ranges: Vec<Range<u64>>,
    pub instructions: Instructions,
    /// This is only a cold piece, whose function was not found.
    pub lacks_entry: bool,
}

impl Pieces {
    /// The whole function of which `range` is a piece.
    pub fn around(space: &AddressSpace, range: Range<u64>) -> Result<Self, GaveUp> {
        let start = range.start;
        if !has_frame_at(space, start) {
            return Self::from_entry(space, range);
        }

        // A cold piece mostly jumps back, which brings its function in as another piece.
        let alone = Self::from_entry(space, range)?;
        let entries = alone.ranges[1..].iter().cloned().chain(ranges_by_name(space, start));
        for entry in entries.filter(|entry| !has_frame_at(space, entry.start)) {
            let whole = Self::from_entry(space, entry)?;
            if whole.instructions.contains_key(&start) {
                return Ok(whole);
            }
        }
        debug!("the code at {start:#x} starts with a frame, but its function is not found");
        Ok(Self { lacks_entry: true, ..alone })
    }

    fn from_entry(space: &AddressSpace, first: Range<u64>) -> Result<Self, GaveUp> {
        let mut pieces =
            Self { ranges: vec![first], instructions: Instructions::new(), lacks_entry: false };
        let mut finished = 0;
        while let Some(range) = pieces.ranges.get(finished).cloned() {
            pieces.decode(space, range)?;
            finished += 1;
        }
        Ok(pieces)
    }

    fn decode(&mut self, space: &AddressSpace, range: Range<u64>) -> Result<(), GaveUp> {
        let mut address = range.start;
        while range.contains(&address) {
            let instruction = match Instruction::at(space, address) {
                Ok(instruction) => instruction,
                Err(reason) if self.instructions.is_empty() => return Err(reason),
                // What came before it is still of use.
                Err(reason) => {
                    debug!(?reason, "the code from {address:#x} to {:#x} is left out", range.end);
                    break;
                }
            };
            if let Some(target) = instruction.destination()
                && !instruction.is_call()
                && self.ranges.len() < MAX_PIECES
                && !self.ranges.iter().any(|piece| piece.contains(&target))
            {
                self.ranges.extend(piece_at(space, target));
            }

            address = instruction.next;
            self.instructions.insert(instruction.address, instruction);
            if self.instructions.len() >= MAX_INSTRUCTIONS {
                return Err(GaveUp::TooLarge);
            }
        }
        Ok(())
    }
}

/// The piece that a jump to `target` goes on in. `None` if the jump is a tail call.
fn piece_at(space: &AddressSpace, target: u64) -> Option<Range<u64>> {
    if space.module_at(target)?.is_in_plt(target) == Some(true) {
        return None;
    }
    let range = function_range(space, target)?;
    (target != range.start || has_frame_at(space, target)).then_some(range)
}

/// Whether the unwind tables show more on the stack here than a call leaves there.
fn has_frame_at(space: &AddressSpace, address: u64) -> bool {
    /// Any two numbers that no rule would turn into each other.
    const STACK_POINTER: u64 = 0x1000_0000;
    const OTHER_REGISTER: u64 = 0x2000_0000;

    let arch = space.arch();
    let (Some(convention), Some(module)) = (Convention::of(arch.cpu), space.module_at(address))
    else {
        return false;
    };
    let mut registers =
        Registers { pc: address, general: [Some(OTHER_REGISTER); _], thread_pointer: None };
    registers.general[convention.stack_pointer] = Some(STACK_POINTER);
    let step = module.unwind_step(address, &registers, &|_| None);
    step.is_some_and(|step| step.stack_pointer != STACK_POINTER + convention.pushed_by_call(arch))
}

/// The functions that a cold piece is named after. Static ones may share a name.
fn ranges_by_name(space: &AddressSpace, piece: u64) -> Vec<Range<u64>> {
    let Some(module) = space.module_at(piece) else { return Vec::new() };
    let own_symbols = module.symbols_at(piece);
    let names = own_symbols.iter().filter_map(|symbol| symbol.name.split_once(COLD_SUFFIX));
    names
        .flat_map(|(name, _)| module.symbols_named(name, SymbolKind::Function))
        .filter_map(|symbol| function_range(space, symbol.address))
        .collect()
}
