//! Following one path through code, from a function's entry. It needs no symbol and no unwind
//! information, and reads no more than it runs.

use tracing::debug;

use super::GaveUp;
use super::instruction::{Flow, Instruction, Step};
use super::symbolic::{Machine, State};
use super::value::Value;
use crate::image::AddressSpace;

/// How far [`constants_used`] looks: past a prologue, to the arguments of the first call.
const MAX_OPENING_INSTRUCTIONS: usize = 32;

/// How far one path has got, and what it has done on the way.
#[derive(Clone)]
pub struct Path {
    pub state: State,
    /// The instruction that runs next.
    pub next: u64,
    /// It stored outside its frame.
    pub has_effects: bool,
    /// It did more than move and add.
    pub computes: bool,
    /// Every value that it put in a register or in memory, other than by a load.
    pub formed: Vec<Value>,
}

/// The instruction that ends a straight run of code. Its steps have run.
pub struct Exit {
    pub address: u64,
    pub flow: Flow,
    /// Where a jump or call goes.
    pub target: Option<Value>,
    /// Where it goes, if the instruction itself says so.
    pub destination: Option<u64>,
}

/// Moves paths forward. Those that fork from one another share it, and so their unknowns.
pub struct Walker<'a> {
    pub space: &'a AddressSpace,
    pub machine: Machine,
}

impl<'a> Walker<'a> {
    pub fn new(space: &'a AddressSpace) -> Result<Self, GaveUp> {
        Ok(Self { space, machine: Machine::new(space.arch())? })
    }

    /// A path that is about to enter the function at `address`.
    pub fn enter(&self, address: u64) -> Path {
        Path {
            state: self.machine.entry(),
            next: address,
            has_effects: false,
            computes: false,
            formed: Vec::new(),
        }
    }

    /// Runs to the next instruction that transfers control, if one comes within `limit`.
    pub fn run(&self, path: &mut Path, limit: usize) -> Result<Exit, GaveUp> {
        for _ in 0..limit {
            let instruction = Instruction::at(self.space, path.next)?;
            let address = instruction.address;
            path.next = instruction.next;

            for step in &instruction.steps {
                self.step(path, address, *step);
            }
            if instruction.flow != Flow::Next {
                return Ok(Exit {
                    address,
                    flow: instruction.flow,
                    target: self.machine.target(&path.state, &instruction),
                    destination: instruction.destination(),
                });
            }
        }
        Err(GaveUp::TooLarge)
    }

    /// A constant as an address in the debuggee.
    pub fn address(&self, value: Value) -> Option<u64> {
        Some(self.space.arch().offset(0, value.as_constant()?))
    }

    fn step(&self, path: &mut Path, at: u64, step: Step) {
        self.machine.step(&mut path.state, at, step);
        match step {
            Step::Store { to, value, .. } => {
                let place = self.machine.sum(&path.state, at, to);
                path.has_effects |= self.machine.frame_offset(place).is_none();
                if let Some(value) = value {
                    path.formed.push(self.machine.sum(&path.state, at, value));
                }
            }
            Step::Set(to, _) | Step::Insert { to, .. } => {
                path.formed.push(path.state.registers[to]);
            }
            Step::Choose { .. } | Step::Compare(_) | Step::Other => path.computes = true,
            Step::Load { .. } | Step::Forget(_) => {}
        }
    }
}

/// The constant addresses that the first instructions of a function form, such as its strings.
pub fn constants_used(space: &AddressSpace, address: u64) -> Vec<u64> {
    let Ok(walker) = Walker::new(space) else {
        return Vec::new();
    };
    let mut path = walker.enter(address);
    // One run only: past the first call, which may not return, could lie another function.
    if let Err(reason) = walker.run(&mut path, MAX_OPENING_INSTRUCTIONS) {
        debug!(?reason, "looked for the constants of {address:#x} only up to {:#x}", path.next);
    }

    let mut constants: Vec<u64> =
        path.formed.iter().filter_map(|value| walker.address(*value)).collect();
    constants.retain(|constant| space.module_at(*constant).is_some());
    constants.dedup();
    constants
}
