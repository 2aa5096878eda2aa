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

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::GaveUp;
use super::convention::Convention;
use super::instruction::{Flow, Index, Instruction, Step, Sum};
use super::registers::{REGISTER_COUNT, Register, SCRATCH};
use super::value::{Cell, Load, Origin, Unknown, Value};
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

    /// What is remembered of the word at a place.
    pub fn word_at(&self, place: Value) -> Option<Value> {
        self.memory.iter().find(|word| word.place == place).map(|word| word.content)
    }

    /// Code reads a register only if it knows that no callee has changed it.
    pub fn vouch_for(&mut self, sum: Sum) {
        for register in sum.registers() {
            self.stale &= !(1 << register);
        }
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
    names: RefCell<Names>,
    /// The stack pointer on entry.
    pub frame: Value,
}

/// An origin has one unknown, so a second run over the same code gives the same values.
struct Names {
    /// Indexed by [`Unknown`].
    origins: Vec<Origin>,
    unknowns: FxHashMap<Origin, Unknown>,
}

impl Machine {
    pub fn new(arch: Arch) -> Result<Self, GaveUp> {
        let convention = Convention::of(arch.cpu).ok_or(GaveUp::UnsupportedCpu)?;
        // Room for the registers on entry, and for what a thunk adds to them.
        let unknowns = FxHashMap::with_capacity_and_hasher(2 * REGISTER_COUNT, Default::default());
        let names = RefCell::new(Names { origins: Vec::new(), unknowns });
        let mut machine = Self { arch, convention, names, frame: Value::ZERO };
        machine.frame = machine.unknown(Origin::Entry(convention.stack_pointer));
        Ok(machine)
    }

    /// The value with this origin, which is made if it is new.
    pub fn unknown(&self, origin: Origin) -> Value {
        let Names { origins, unknowns } = &mut *self.names.borrow_mut();
        let unknown = unknowns.entry(origin).or_insert_with(|| {
            origins.push(origin);
            Unknown(origins.len() as u32 - 1)
        });
        Value::from(*unknown)
    }

    pub fn origin(&self, unknown: Unknown) -> Origin {
        self.names.borrow().origins[unknown.0 as usize]
    }

    /// What a register or a word of the frame holds. `None` for a word that is not remembered.
    pub fn content(&self, state: &State, cell: Cell) -> Option<Value> {
        match cell {
            Cell::Register(register) => Some(state.registers[register]),
            Cell::Frame(offset) => state.word_at(self.frame.plus(offset)),
        }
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
        self.convention.pushed_by_call(self.arch) as i64
    }

    /// The state at a function's first instruction.
    pub fn entry(&self) -> State {
        State {
            registers: std::array::from_fn(|register| self.unknown(Origin::Entry(register))),
            stale: 0,
            memory: Vec::new(),
            exposed_from: State::NOTHING_EXPOSED,
        }
    }

    /// An argument of the function that `flow` is about to enter.
    pub fn argument(&self, state: &State, flow: Flow, position: usize) -> Value {
        if let Some(register) = self.convention.arguments.get(position) {
            return state.registers[*register];
        }
        // Until a call has run, its return address is not on top of the arguments.
        let return_address = if matches!(flow, Flow::Call(_)) { 0 } else { self.pushed_by_call() };
        let first = state.registers[self.convention.stack_pointer].plus(return_address);
        self.peek(state, first.plus(position as i64 * self.arch.word as i64))
    }

    /// Like [`Self::argument`], and the code's own loads of it will give the same value.
    pub fn load_argument(&self, state: &mut State, flow: Flow, position: usize) -> Value {
        let argument = self.argument(state, flow, position);
        match self.loaded(argument) {
            Some(load) if load.at == NO_INSTRUCTION => self.load(state, load),
            _ => argument,
        }
    }

    /// The word at a place, which the code itself need not load.
    pub fn peek(&self, state: &State, from: Value) -> Value {
        let load = Load { at: NO_INSTRUCTION, from, size: self.arch.word };
        state.word_at(from).unwrap_or_else(|| self.unknown(Origin::Loaded(load)))
    }

    /// The value of a sum in the instruction `at`.
    pub fn sum(&self, state: &State, at: u64, sum: Sum) -> Value {
        let base = sum.base.map_or(Value::ZERO, |register| state.registers[register]);
        let index = match sum.index {
            None => Value::ZERO,
            Some(Index::Extended) => self.unknown(Origin::Summed { at }),
            Some(Index::Scaled { register, scale }) => {
                self.scaled(state.registers[register], scale)
            }
        };
        match base.checked_add(index) {
            Some(total) => total.plus(sum.offset),
            None => self.unknown(Origin::Summed { at }),
        }
    }

    fn scaled(&self, value: Value, scale: i64) -> Value {
        match value.as_constant() {
            Some(constant) => Value::constant(constant.wrapping_mul(scale)),
            None if scale == 1 => value,
            None => self.unknown(Origin::Scaled { value, scale }),
        }
    }

    /// Where a jump or call goes, once its steps have run.
    pub fn target(&self, state: &State, instruction: &Instruction) -> Option<Value> {
        match instruction.flow {
            Flow::Jump(sum) | Flow::Call(sum) => Some(self.sum(state, instruction.address, sum)),
            _ => None,
        }
    }

    /// Does what any function may do between the call `at` and its return.
    pub fn return_from_call(&self, state: &mut State, at: u64) {
        self.forget_shared(state);

        state.stale = u64::MAX;
        for register in self.convention.preserved {
            state.stale &= !(1 << register);
        }
        for register in self.convention.written_by_call() {
            self.step(state, at, Step::Forget(register));
        }
    }

    /// Runs a whole instruction, and for a call what its callee may do.
    pub fn run(&self, state: &mut State, instruction: &Instruction) {
        for &step in &instruction.steps {
            self.step(state, instruction.address, step);
        }
        if instruction.is_call() {
            self.return_from_call(state, instruction.address);
        }
    }

    /// Runs one step of the instruction `at`.
    pub fn step(&self, state: &mut State, at: u64, step: Step) {
        match step {
            Step::Set(to, sum) => {
                state.vouch_for(sum);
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
                state.vouch_for(from);
                let from = self.sum(state, at, from);
                let value = self.load(state, Load { at, from, size });
                self.set(state, to, value);
            }
            Step::Store { to, value, size } => {
                state.vouch_for(to);
                let place = self.sum(state, at, to);
                // Compilers push any spare register to align the stack.
                let value =
                    value.filter(|value| !value.registers().any(|used| state.is_stale(used)));
                let content = value.map(|value| self.sum(state, at, value));
                self.store(state, place, content, size);
            }
            Step::Choose { to, options } => {
                let options = options.map(|option| self.sum(state, at, option));
                self.set(state, to, self.unknown(Origin::Chosen { at, options }));
            }
            Step::Forget(register) => {
                let value = self.unknown(Origin::Computed { at, register });
                self.set(state, register, value);
            }
            Step::Compare(_) | Step::Other => {}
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

    fn load(&self, state: &mut State, load: Load) -> Value {
        if load.size != self.arch.word {
            return self.unknown(Origin::Loaded(load));
        }
        if let Some(content) = state.word_at(load.from) {
            return content;
        }
        let content = self.unknown(Origin::Loaded(load));
        state.remember(Word { place: load.from, content });
        content
    }

    fn store(&self, state: &mut State, place: Value, content: Option<Value>, size: u64) {
        if let Some(content) = content {
            self.expose(state, content);
        }
        // After `alloca`, the stack pointer is no known distance from the frame.
        let is_pushed = place.past(state.registers[self.convention.stack_pointer]).is_some();
        if self.frame_offset(place).is_none() && !is_pushed {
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
