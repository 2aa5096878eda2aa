//! Short pieces of code that stand between a slot and its function: thunks and PLT stubs.

use super::instruction::{Flow, Instruction, Step};
use super::symbolic::{Machine, Origin, State, Value};
use crate::debuggee::Cpu;
use crate::image::AddressSpace;

/// An unoptimised thunk copies each argument twice; this leaves room for dozens.
const MAX_INSTRUCTIONS: usize = 160;
const MAX_PLT_INSTRUCTIONS: usize = 8;

/// What a plain thunk does to `this` before it jumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodedThunk {
    /// Added first.
    pub fixed: i64,
    /// Then the word this far from the adjusted object's vptr is added.
    pub vcall_at: Option<i64>,
    pub target: u64,
}

/// Follows one path through code.
#[derive(Clone)]
struct Path {
    state: State,
    next: u64,
    /// It stored outside its frame.
    has_effects: bool,
    /// It did more than move and add.
    computes: bool,
    /// Every value that it put in a register or in memory.
    formed: Vec<Value>,
}

impl Path {
    fn start(space: &AddressSpace, address: u64) -> Option<(Machine, Self)> {
        let mut machine = Machine::new(space.arch())?;
        let state = machine.entry();
        let path =
            Self { state, next: address, has_effects: false, computes: false, formed: Vec::new() };
        Some((machine, path))
    }

    /// Runs to the next instruction that transfers control, and returns it with its target.
    fn run(
        &mut self,
        space: &AddressSpace,
        machine: &mut Machine,
        limit: usize,
    ) -> Option<(Instruction, Option<Value>)> {
        for _ in 0..limit {
            let mut instruction = Instruction::at(space, self.next)?;
            let at = std::mem::replace(&mut self.next, instruction.next);
            if let Some(step) = own_address_call(space, &instruction) {
                (instruction.steps, instruction.flow) = (vec![step], Flow::Next);
            }
            for step in std::mem::take(&mut instruction.steps) {
                machine.step(&mut self.state, at, step);
                match step {
                    Step::Store { to, value, .. } => {
                        let to = machine.sum(&self.state, at, to);
                        self.has_effects |= to.past(machine.frame).is_none();
                        self.formed.extend(value.map(|value| machine.sum(&self.state, at, value)));
                    }
                    Step::Set(to, _) | Step::Insert { to, .. } => {
                        self.formed.push(self.state.registers[to]);
                    }
                    Step::Other => self.computes = true,
                    Step::Load { .. } | Step::Forget(_) => {}
                }
            }
            if instruction.flow != Flow::Next {
                let target = machine.begin(&mut self.state, &instruction);
                return Some((instruction, target));
            }
        }
        None
    }
}

/// The effect of a call to i386's `__x86.get_pc_thunk`, which loads its return address.
fn own_address_call(space: &AddressSpace, call: &Instruction) -> Option<Step> {
    if space.arch().cpu != Cpu::X86 || !matches!(call.flow, Flow::Call(_)) {
        return None;
    }
    let first = Instruction::at(space, call.destination()?)?;
    let [Step::Load { from, .. }, Step::Set(to, mut sum)] = first.steps[..] else { return None };
    (sum.base, sum.offset) = (None, (call.next as i32).into());
    let reads_top = from.base == Some(4) && from.offset == 0;
    (reads_top && Instruction::at(space, first.next)?.flow == Flow::Return)
        .then_some(Step::Set(to, sum))
}

/// Decodes code that does nothing but adjust `this` and jump. An ordinary function can have the
/// same shape, so the caller must check the result against the class hierarchy.
pub fn decode_thunk(space: &AddressSpace, address: u64) -> Option<DecodedThunk> {
    let (mut machine, mut path) = Path::start(space, address)?;
    let convention = machine.convention;
    let count = convention.arguments.len().max(convention.this_positions);
    let arguments = |machine: &mut Machine, state: &mut State, flow| -> Vec<_> {
        (0..count).map(|position| machine.argument(state, flow, position)).collect()
    };
    let received = arguments(&mut machine, &mut path.state, Flow::Next);
    let (exit, target) = path.run(space, &mut machine, MAX_INSTRUCTIONS)?;
    let target = match machine.loaded(target?) {
        Some((got_word, _)) => space.pointer(constant(space, got_word)?).ok()?,
        None => constant(space, target?)?,
    };
    let passed = arguments(&mut machine, &mut path.state, exit.flow);
    let position = (0..convention.this_positions).find(|at| passed[*at] != received[*at])?;
    let (fixed, vcall_at) = adjustment(&machine, received[position], passed[position])?;

    // Unoptimised code takes its arguments through the stack, narrowing and widening them.
    let spills = path.state.memory.iter().any(|(place, content)| {
        *content == received[position] && place.past(machine.frame).is_some_and(|at| at < 0)
    });
    // A thunk may use an argument register that its function does not, for the adjustment.
    let is_part_of_adjustment = |value: Value| match vcall_at {
        Some(_) => value.as_constant().is_none(),
        None => value.as_constant().is_some_and(|by| by.unsigned_abs() == fixed.unsigned_abs()),
    };
    let keeps_arguments = (position + 1..convention.arguments.len())
        .all(|at| passed[at] == received[at] || is_part_of_adjustment(passed[at]));
    let is_call = matches!(exit.flow, Flow::Call(_));
    if !(spills || keeps_arguments && (is_call || !path.computes)) {
        return None;
    }
    if is_call {
        machine.finish(&mut path.state, &exit);
        let result = path.state.registers[convention.results[0]];
        path.computes = false;
        let (end, _) = path.run(space, &mut machine, MAX_INSTRUCTIONS)?;
        let returned = path.state.registers[convention.results[0]];
        let is_unchanged = returned == result || (position == 1 && returned == received[0]);
        if end.flow != Flow::Return || !is_unchanged || (path.computes && !spills) {
            return None;
        }
    }
    (!path.has_effects && space.is_code(target)).then_some(DecodedThunk { fixed, vcall_at, target })
}

/// Reads `passed` as `this + fixed`, perhaps plus an offset from that object's vtable.
fn adjustment(machine: &Machine, this: Value, passed: Value) -> Option<(i64, Option<i64>)> {
    if let Some(fixed) = passed.past(this) {
        return Some((fixed, None));
    }
    passed.terms().find_map(|vcall| {
        let adjusted = passed.without(vcall);
        let (entry, _) = machine.loaded(vcall.into())?;
        let (object, _) = machine.loaded(entry.term()?.into())?;
        (object == adjusted && entry.offset < 0)
            .then_some((adjusted.past(this)?, Some(entry.offset)))
    })
}

/// Whether the code certainly hands back its callee's result unchanged, so that it is no covariant
/// thunk: false for "call, perhaps test for null, add to the result, return", true otherwise.
pub fn cannot_adjust_result(space: &AddressSpace, address: u64) -> bool {
    let Some((mut machine, path)) = Path::start(space, address) else { return false };
    let result = machine.convention.results[0];
    let mut pending = vec![(path, None)];
    // A covariant thunk makes one call and tests one pointer, so it has few straight runs.
    for _ in 0..16 {
        let Some((mut path, mut called)) = pending.pop() else { break };
        let Some((exit, _)) = path.run(space, &mut machine, MAX_INSTRUCTIONS) else {
            if Instruction::at(space, path.next).is_none() {
                return false;
            }
            continue;
        };
        match (exit.flow, called) {
            (Flow::Call(_), None) => {
                machine.finish(&mut path.state, &exit);
                called = Some(path.state.registers[result]);
                path.formed.clear();
            }
            (Flow::Branch(target), Some(_)) => {
                pending.push((Path { next: target, ..path.clone() }, called));
            }
            (Flow::Jump(_), Some(_)) => path.next = exit.destination().unwrap_or(0),
            // A conditional move may choose the sum, so it is enough that one was formed.
            (Flow::Return, Some(called)) if path.state.registers[result] != called => {
                let derives = |value: &Value| {
                    *value != called && value.terms().any(|term| Some(term) == called.term())
                };
                if path.formed.iter().any(derives) {
                    return false;
                }
                continue;
            }
            _ => continue,
        }
        pending.push((path, called));
    }
    true
}

/// The GOT word through which a PLT stub jumps.
pub fn plt_slot(space: &AddressSpace, address: u64) -> Option<u64> {
    let module = space.module_at(address)?;

    // A function that only calls through a pointer has the same shape.
    if module.is_in_plt(address) == Some(false) {
        return None;
    }
    let (mut machine, mut path) = Path::start(space, address)?;
    let entry = path.state.clone();
    let (exit, target) = path.run(space, &mut machine, MAX_PLT_INSTRUCTIONS)?;
    let (word, _) = machine.loaded(target?)?;
    let convention = machine.convention;
    let mut kept = convention.arguments.iter().chain(convention.preserved);
    let only_jumps = matches!(exit.flow, Flow::Jump(_))
        && !path.has_effects
        && !path.computes
        && kept.all(|register| path.state.registers[*register] == entry.registers[*register]);
    only_jumps.then_some(())?;
    if word.term().is_none() {
        return constant(space, word);
    }
    // Position-independent i386 stubs count from the GOT in ebx.
    if space.arch().cpu != Cpu::X86 || machine.origin(word.term()?) != Origin::Entry(3) {
        return None;
    }
    Some(space.arch().offset(module.stub_table_base()?, word.offset))
}

/// The constant addresses that the first instructions of a function form, such as its strings.
pub fn constants_used(space: &AddressSpace, address: u64) -> Vec<u64> {
    let Some((mut machine, mut path)) = Path::start(space, address) else { return Vec::new() };
    // Past the first call, which may not return, could lie another function.
    path.run(space, &mut machine, 32);
    let mut constants: Vec<_> =
        path.formed.iter().filter_map(|value| constant(space, *value)).collect();
    constants.retain(|constant| space.module_at(*constant).is_some());
    constants.dedup();
    constants
}

fn constant(space: &AddressSpace, value: Value) -> Option<u64> {
    Some(space.arch().offset(0, value.as_constant()?))
}
