//! Running lowered instructions on symbols, to learn where each value came from.
//!
//! The machine starts with an unknown in each register. Moves and additions carry unknowns along,
//! and anything else makes a new one that remembers its [`Origin`]:
//!
//! ```text
//!                         rdi = a         a: what rdi held on entry
//! add  rdi, 8             rdi = a + 8
//! mov  rax, [rdi]         rax = b         b: loaded from a + 8
//! call [rax + 16]         calls c         c: loaded from b + 16
//! ```
//!
//! Read backwards, the origins say that the call goes through the third word of a table that its
//! first argument points to. So it is a virtual call of slot 2 on `a + 8`, whichever registers the
//! compiler chose and whatever it scheduled in between.

use rustc_hash::FxHashMap;

use super::GaveUp;
use super::convention::Convention;
use super::instruction::{Flow, Index, Instruction, Step, Sum};
use super::registers::{REGISTER_COUNT, Register, SCRATCH};
use super::value::{Load, Origin, Unknown, Value};
use crate::debuggee::Arch;

/// Remembered words. Past this many the oldest is dropped, and reads as an unknown again.
const MAX_REMEMBERED: usize = 128;

/// Stands for the instruction in a load that the machine makes itself, to look at an argument.
const NO_INSTRUCTION: u64 = 0;

/// A word of memory whose content is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub place: Value,
    pub content: Value,
}

/// What the registers and memory hold at one point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub registers: [Value; REGISTER_COUNT],
    /// A bit for each register that a call may have overwritten. Its value is kept, since code
    /// that reads it afterwards knows that the callee left it alone.
    pub stale: u64,
    /// The oldest first.
    pub memory: Vec<Word>,
    /// The lowest place in the frame whose address was taken. Callees may write from there up.
    pub exposed_from: i64,
}

impl State {
    /// The value of `exposed_from` while no address in the frame has been taken.
    pub const NOTHING_EXPOSED: i64 = i64::MAX;

    pub fn is_stale(&self, register: Register) -> bool {
        self.stale & (1 << register) != 0
    }

    fn remember(&mut self, word: Word) {
        if self.memory.len() == MAX_REMEMBERED {
            self.memory.remove(0);
        }
        self.memory.push(word);
    }
}

/// Steps a [`State`] through the instructions of one function, and names the unknowns in it.
pub struct Machine {
    pub arch: Arch,
    pub convention: &'static Convention,
    /// Indexed by [`Unknown`].
    origins: Vec<Origin>,
    /// An origin has one unknown, so a second pass over a loop gives the same values as the first.
    unknowns: FxHashMap<Origin, Unknown>,
    /// The stack pointer on entry.
    frame: Value,
}

impl Machine {
    pub fn new(arch: Arch) -> Result<Self, GaveUp> {
        let convention = Convention::of(arch.cpu).ok_or(GaveUp::UnsupportedCpu)?;
        let mut machine = Self {
            arch,
            convention,
            origins: Vec::new(),
            // Room for the registers on entry, and for what a thunk adds to them.
            unknowns: FxHashMap::with_capacity_and_hasher(2 * REGISTER_COUNT, Default::default()),
            frame: Value::ZERO,
        };
        machine.frame = machine.unknown(Origin::Entry(convention.stack_pointer));
        Ok(machine)
    }

    /// The value with this origin, which is made if it is new.
    pub fn unknown(&mut self, origin: Origin) -> Value {
        let unknown = self.unknowns.entry(origin).or_insert_with(|| {
            let unknown = Unknown(self.origins.len() as u32);
            self.origins.push(origin);
            unknown
        });
        Value::from(*unknown)
    }

    /// The value with this origin, if the code has one.
    pub fn known(&self, origin: Origin) -> Option<Value> {
        self.unknowns.get(&origin).copied().map(Value::from)
    }

    pub fn origin(&self, unknown: Unknown) -> Origin {
        self.origins[unknown.0 as usize]
    }

    /// The load that gave this unknown.
    pub fn load_of(&self, unknown: Unknown) -> Option<Load> {
        match self.origin(unknown) {
            Origin::Loaded(load) => Some(load),
            _ => None,
        }
    }

    /// The load that gave exactly this value, with nothing added to it.
    pub fn loaded(&self, value: Value) -> Option<Load> {
        if value.offset != 0 {
            return None;
        }
        self.load_of(value.term()?)
    }

    /// How far an address is past the stack pointer on entry, if it is on the stack.
    pub fn frame_offset(&self, address: Value) -> Option<i64> {
        address.past(self.frame)
    }

    /// The bytes that a call pushes.
    pub fn pushed_by_call(&self) -> i64 {
        if self.convention.link.is_some() { 0 } else { self.arch.word as i64 }
    }

    /// The state at a function's first instruction.
    pub fn entry(&mut self) -> State {
        State {
            registers: std::array::from_fn(|register| self.unknown(Origin::Entry(register))),
            stale: 0,
            memory: Vec::new(),
            exposed_from: State::NOTHING_EXPOSED,
        }
    }

    /// An argument of the function that `flow` is about to enter.
    pub fn argument(&mut self, state: &mut State, flow: Flow, position: usize) -> Value {
        if let Some(register) = self.convention.arguments.get(position) {
            return state.registers[*register];
        }
        // Until a call has run, its return address is not on top of the arguments.
        let return_address = if matches!(flow, Flow::Call(_)) { 0 } else { self.pushed_by_call() };
        let first = state.registers[self.convention.stack_pointer].plus(return_address);
        let from = first.plus(position as i64 * self.arch.word as i64);
        self.load(state, Load { at: NO_INSTRUCTION, from, size: self.arch.word })
    }

    /// The value of a sum in the instruction `at`.
    pub fn sum(&mut self, state: &State, at: u64, sum: Sum) -> Value {
        exact_sum(state, sum).unwrap_or_else(|| self.unknown(Origin::Summed { at }))
    }

    /// Where a jump or call goes, once its steps have run.
    pub fn target(&mut self, state: &State, instruction: &Instruction) -> Option<Value> {
        match instruction.flow {
            Flow::Jump(sum) | Flow::Call(sum) => Some(self.sum(state, instruction.address, sum)),
            _ => None,
        }
    }

    /// Does what any function may do between the call `at` and its return.
    pub fn return_from_call(&mut self, state: &mut State, at: u64) {
        self.forget_shared(state);

        state.stale = u64::MAX;
        for register in self.convention.preserved {
            state.stale &= !(1 << register);
        }
        for register in self.convention.written_by_call() {
            self.step(state, at, Step::Forget(register));
        }
    }

    /// Runs one step of the instruction `at`.
    pub fn step(&mut self, state: &mut State, at: u64, step: Step) {
        match step {
            Step::Set(to, sum) => {
                let value = self.sum(state, at, sum);
                self.set(state, to, value);
            }
            Step::Insert { to, bits, shift } => {
                let Some(old) = state.registers[to].as_constant() else {
                    return self.step(state, at, Step::Forget(to));
                };
                let kept = old & !(i64::from(u16::MAX) << shift);
                self.set(state, to, Value::constant(kept | (i64::from(bits) << shift)));
            }
            Step::Load { to, from, size } => {
                let from = self.sum(state, at, from);
                let value = self.load(state, Load { at, from, size });
                self.set(state, to, value);
            }
            Step::Store { to, value, size } => {
                let place = self.sum(state, at, to);
                let content = value.map(|value| self.sum(state, at, value));
                self.store(state, place, content, size);
            }
            Step::Forget(register) => {
                let value = self.unknown(Origin::Computed { at, register });
                self.set(state, register, value);
            }
            Step::Other => {}
        }
    }

    fn set(&self, state: &mut State, register: Register, value: Value) {
        // These point into the frame as a matter of course. Any other may be handed to a callee.
        let private = [self.convention.stack_pointer, self.convention.frame_pointer, SCRATCH];
        if !private.contains(&register) {
            self.expose(state, value);
        }
        state.registers[register] = value;
        state.stale &= !(1 << register);
    }

    /// Notes that other code may get hold of this value, in case it points into the frame.
    fn expose(&self, state: &mut State, value: Value) {
        if value.derives_from(self.frame) {
            state.exposed_from = state.exposed_from.min(value.offset);
        }
    }

    /// Forgets every word that other code, or a store through a pointer, could have written.
    fn forget_shared(&self, state: &mut State) {
        let exposed_from = state.exposed_from;
        state.memory.retain(|word| {
            self.frame_offset(word.place).is_some_and(|offset| offset < exposed_from)
        });
    }

    fn load(&mut self, state: &mut State, load: Load) -> Value {
        if load.size != self.arch.word {
            return self.unknown(Origin::Loaded(load));
        }
        if let Some(word) = state.memory.iter().find(|word| word.place == load.from) {
            return word.content;
        }
        let content = self.unknown(Origin::Loaded(load));
        state.remember(Word { place: load.from, content });
        content
    }

    fn store(&self, state: &mut State, place: Value, content: Option<Value>, size: u64) {
        if let Some(content) = content {
            self.expose(state, content);
        }
        if self.frame_offset(place).is_none() {
            // Nothing is remembered of it, so that a later load of a vptr is still seen as one.
            return self.forget_shared(state);
        }

        let overlapping = (1 - self.arch.word as i64)..size as i64;
        let is_overwritten =
            |word: &Word| word.place.past(place).is_some_and(|gap| overlapping.contains(&gap));
        state.memory.retain(|word| !is_overwritten(word));
        if let Some(content) = content {
            state.remember(Word { place, content });
        }
    }
}

/// The value of a sum, unless it scales an unknown or has too many of them.
fn exact_sum(state: &State, sum: Sum) -> Option<Value> {
    let base = sum.base.map_or(Value::ZERO, |register| state.registers[register]);
    let index = match sum.index {
        None => Value::ZERO,
        Some(Index::Extended) => return None,
        Some(Index::Scaled { register, scale: 1 }) => state.registers[register],
        Some(Index::Scaled { register, scale }) => {
            Value::constant(state.registers[register].as_constant()?.wrapping_mul(scale))
        }
    };
    Some(base.checked_add(index)?.plus(sum.offset))
}
