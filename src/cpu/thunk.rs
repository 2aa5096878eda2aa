//! Recognising thunks by their code, where no symbol names them.
//!
//! A thunk stands in a slot for an overrider that needs another `this`. It adds a fixed offset, and
//! a virtual thunk then adds a vcall offset from the vtable. A covariant thunk also adjusts the
//! pointer that comes back (Itanium ABI 5.1.4).

use tracing::debug;

use super::GaveUp;
use super::instruction::{Flow, Instruction};
use super::path::{Exit, Path, Walker};
use super::plt::plt_slot;
use super::registers::Register;
use super::symbolic::Machine;
use super::value::Value;
use crate::debuggee::Fault;
use crate::image::AddressSpace;

/// An unoptimised thunk copies each argument twice; this leaves room for dozens.
const MAX_INSTRUCTIONS: usize = 160;
/// A covariant thunk makes one call and tests one pointer, so it has few straight runs.
const MAX_COVARIANT_RUNS: usize = 16;

/// What a thunk does to `this` before it jumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodedThunk {
    /// Added first.
    pub fixed: i64,
    /// Then the word this far from the adjusted object's vptr is added.
    pub vcall_at: Option<i64>,
    pub target: u64,
}

/// Why code is not taken for a thunk.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum NotAThunk {
    GaveUp(GaveUp),
    /// It does not go straight to one fixed function.
    NoFixedTarget,
    /// It goes through a word of the GOT that cannot be read.
    UnreadableTarget(Fault),
    TargetIsNotCode,
    KeepsThis,
    /// What it passes is not `this` plus the offsets that a thunk adds.
    ReplacesThis,
    ChangesArguments,
    /// It does more than move and add.
    Computes,
    /// It stores outside its frame.
    HasEffects,
    /// After its call, it does not just return what it got.
    ChangesResult,
}

/// Decodes code that does nothing but adjust `this` and jump. An ordinary function can have the
/// same shape, so the caller must check the result against the class hierarchy.
pub fn decode_thunk(space: &AddressSpace, address: u64) -> Option<DecodedThunk> {
    match read_thunk(space, address) {
        Ok(thunk) => {
            let DecodedThunk { fixed, vcall_at, target } = thunk;
            debug!(fixed, vcall_at, "{address:#x} has the code of a thunk to {target:#x}");
            Some(thunk)
        }
        Err(reason) => {
            debug!(?reason, "{address:#x} is not taken for a thunk");
            None
        }
    }
}

pub(super) fn read_thunk(space: &AddressSpace, address: u64) -> Result<DecodedThunk, NotAThunk> {
    let walker = Walker::new(space).map_err(NotAThunk::GaveUp)?;
    let mut path = walker.enter(address);
    let received = arguments(&walker.machine, &mut path, Flow::Next);
    let exit = walker.run(&mut path, MAX_INSTRUCTIONS).map_err(NotAThunk::GaveUp)?;
    let target = fixed_target(&walker, &exit)?;
    let passed = arguments(&walker.machine, &mut path, exit.flow);

    let handover = Handover::new(&walker.machine, &path, received, passed)?;
    let Adjustment { fixed, vcall_at } = handover.adjustment;
    let is_call = matches!(exit.flow, Flow::Call(_));
    if !handover.is_unoptimised {
        if !handover.keeps_other_arguments(&walker.machine) {
            return Err(NotAThunk::ChangesArguments);
        }
        // One that calls may have to copy arguments on the stack first.
        if path.computes && !is_call {
            return Err(NotAThunk::Computes);
        }
    }
    if is_call {
        follow_to_return(&walker, &mut path, &exit, &handover)?;
    }

    if path.has_effects {
        return Err(NotAThunk::HasEffects);
    }
    if !space.is_code(target) {
        return Err(NotAThunk::TargetIsNotCode);
    }
    Ok(DecodedThunk { fixed, vcall_at, target })
}

/// The arguments in registers, or else those on the stack that may be `this`.
fn arguments(machine: &Machine, path: &mut Path, flow: Flow) -> Vec<Value> {
    let count = machine.convention.arguments.len().max(machine.convention.this_positions);
    (0..count).map(|position| machine.load_argument(&mut path.state, flow, position)).collect()
}

/// The function that a jump or call goes to, directly or through the GOT.
fn fixed_target(walker: &Walker, exit: &Exit) -> Result<u64, NotAThunk> {
    let target = exit.target.ok_or(NotAThunk::NoFixedTarget)?;
    let Some(load) = walker.machine.loaded(target) else {
        return walker.address(target).ok_or(NotAThunk::NoFixedTarget);
    };
    let got_word = walker.address(load.from).ok_or(NotAThunk::NoFixedTarget)?;
    walker.space.pointer(got_word).map_err(NotAThunk::UnreadableTarget)
}

/// How the arguments that code passes on compare with those that it received.
struct Handover {
    received: Vec<Value>,
    passed: Vec<Value>,
    /// Which argument is `this`.
    this_position: usize,
    adjustment: Adjustment,
    /// It spills `this` to its frame. Such code takes every argument through the stack, narrowing
    /// and widening it, so the others cannot be followed.
    is_unoptimised: bool,
}

impl Handover {
    fn new(
        machine: &Machine,
        path: &Path,
        received: Vec<Value>,
        passed: Vec<Value>,
    ) -> Result<Self, NotAThunk> {
        let this_position = (0..machine.convention.this_positions)
            .find(|&position| passed[position] != received[position])
            .ok_or(NotAThunk::KeepsThis)?;
        let this = received[this_position];
        let adjustment = Adjustment::between(machine, this, passed[this_position])
            .ok_or(NotAThunk::ReplacesThis)?;

        let is_local = |place| machine.frame_offset(place).is_some_and(|offset| offset < 0);
        let is_unoptimised =
            path.state.memory.iter().any(|word| word.content == this && is_local(word.place));
        Ok(Self { received, passed, this_position, adjustment, is_unoptimised })
    }

    /// A thunk may use an argument register that its function does not, for the adjustment.
    fn keeps_other_arguments(&self, machine: &Machine) -> bool {
        (self.this_position + 1..machine.convention.arguments.len()).all(|position| {
            let passed = self.passed[position];
            passed == self.received[position] || self.adjustment.may_leave_behind(passed)
        })
    }

    /// A class that is returned in memory has its address passed before `this`, and returned.
    fn address_for_result(&self) -> Option<Value> {
        (self.this_position > 0).then(|| self.received[0])
    }
}

#[derive(Clone, Copy)]
struct Adjustment {
    fixed: i64,
    vcall_at: Option<i64>,
}

impl Adjustment {
    /// Reads `passed` as `this + fixed`, perhaps plus an offset from that object's vtable.
    fn between(machine: &Machine, this: Value, passed: Value) -> Option<Self> {
        if let Some(fixed) = passed.past(this) {
            return Some(Self { fixed, vcall_at: None });
        }
        passed.terms().find_map(|vcall_offset| {
            let adjusted = passed.without(vcall_offset);
            let entry = machine.load_of(vcall_offset)?.from;
            let object = machine.load_of(entry.term()?)?.from;
            // Vcall offsets lie before the address point (Itanium ABI 2.5.2).
            if object != adjusted || entry.offset >= 0 {
                return None;
            }
            Some(Self { fixed: adjusted.past(this)?, vcall_at: Some(entry.offset) })
        })
    }

    /// Whether making this adjustment could have put a value in a spare register.
    fn may_leave_behind(self, value: Value) -> bool {
        match value.as_constant() {
            Some(constant) => {
                self.vcall_at.is_none() && constant.unsigned_abs() == self.fixed.unsigned_abs()
            }
            None => self.vcall_at.is_some(),
        }
    }
}

/// Checks that a thunk that calls its function, instead of jumping to it, then only returns.
fn follow_to_return(
    walker: &Walker,
    path: &mut Path,
    call: &Exit,
    handover: &Handover,
) -> Result<(), NotAThunk> {
    let register = walker.machine.convention.result;
    walker.machine.return_from_call(&mut path.state, call.address);
    let result = path.state.registers[register];

    path.computes = false;
    let end = walker.run(path, MAX_INSTRUCTIONS).map_err(NotAThunk::GaveUp)?;
    let returned = path.state.registers[register];
    let is_unchanged = returned == result || Some(returned) == handover.address_for_result();
    if end.flow != Flow::Return || !is_unchanged {
        return Err(NotAThunk::ChangesResult);
    }
    if path.computes && !handover.is_unoptimised {
        return Err(NotAThunk::Computes);
    }
    Ok(())
}

/// Whether the code is certainly no covariant thunk. False for "call, perhaps test for null, add
/// to the result, return", and for code that cannot be read.
pub fn cannot_adjust_result(space: &AddressSpace, address: u64) -> bool {
    match adjusts_result(space, address) {
        Ok(adjusts) => {
            debug!(adjusts, "checked whether {address:#x} adjusts a result, as a covariant thunk");
            !adjusts
        }
        Err(reason) => {
            debug!(?reason, "cannot tell whether {address:#x} is a covariant thunk");
            false
        }
    }
}

/// One way through what may be a covariant thunk.
#[derive(Clone)]
struct Fork {
    path: Path,
    /// What its call returned, once it has made one.
    result: Option<Value>,
}

/// Whether some path makes one call and returns a pointer that it derived from the result.
pub(super) fn adjusts_result(space: &AddressSpace, address: u64) -> Result<bool, GaveUp> {
    let walker = Walker::new(space)?;
    let register = walker.machine.convention.result;
    let mut pending = vec![Fork { path: walker.enter(address), result: None }];
    for _ in 0..MAX_COVARIANT_RUNS {
        let Some(Fork { mut path, result }) = pending.pop() else { break };
        let Ok(exit) = walker.run(&mut path, MAX_INSTRUCTIONS) else {
            // A run that is only too long is no thunk's. One that cannot be read might be.
            Instruction::at(space, path.next)?;
            continue;
        };
        match (exit.flow, result) {
            (Flow::Call(_), None) => {
                walker.machine.return_from_call(&mut path.state, exit.address);
                path.formed.clear();
                pending.push(Fork { result: Some(path.state.registers[register]), path });
            }
            (Flow::Branch(target), Some(_)) => {
                pending.push(Fork { path: Path { next: target, ..path.clone() }, result });
                pending.push(Fork { path, result });
            }
            // A thunk has only to return once it has made its call.
            (Flow::Jump(_), Some(_)) if is_tail_call_through_got(&walker, &exit) => {}
            (Flow::Jump(_), Some(_)) => {
                path.next = exit.destination.ok_or(GaveUp::IndirectJump)?;
                pending.push(Fork { path, result });
            }
            (Flow::Return, Some(result)) if returns_adjusted(&path, register, result) => {
                return Ok(true);
            }
            _ => {}
        }
    }
    Ok(false)
}

/// Whether a jump leaves for another module, by way of a PLT stub or without one.
fn is_tail_call_through_got(walker: &Walker, jump: &Exit) -> bool {
    if let Some(destination) = jump.destination {
        return plt_slot(walker.space, destination).is_some();
    }
    let load = jump.target.and_then(|target| walker.machine.loaded(target));
    load.is_some_and(|load| walker.address(load.from).is_some())
}

/// Whether a path that returns `register` may have made it from `result`. A conditional move may
/// choose the sum, so it is enough that one was formed.
fn returns_adjusted(path: &Path, register: Register, result: Value) -> bool {
    let is_adjusted = |value: &Value| *value != result && value.derives_from(result);
    path.state.registers[register] != result && path.formed.iter().any(is_adjusted)
}
