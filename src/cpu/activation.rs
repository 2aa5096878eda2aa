//! One run of a function, at one of its instructions, and the runs that led to it.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use tracing::debug;

use super::GaveUp;
use super::function::Function;
use super::functions::Functions;
use super::instruction::{Flow, Instruction};
use super::route::{Route, route_to};
use super::symbolic::State;
use super::traced::Traced;
use super::unwind::Frame;
use super::value::{Origin, Value};
use crate::debuggee::Registers;
use crate::image::AddressSpace;

/// How many callers are asked for a value. Unoptimised, a `std::function` takes a dozen.
const MAX_CALLERS: usize = 24;

#[derive(Clone)]
pub struct Activation<'a> {
    pub(super) functions: &'a Functions<'a>,
    pub function: Rc<Function>,
    /// The start of one of the function's instructions.
    pub at: u64,
    /// Before that instruction.
    pub(super) state: Rc<State>,
    /// Those that are still as they were before that instruction.
    pub(super) registers: Registers,
    pub(super) standing: Standing<'a>,
    /// Set for a run that is only imagined, and so has no caller to ask.
    pub(super) first_argument: Option<u64>,
    /// The instructions that are yet to run before the one whose values are wanted.
    pub(super) ahead: Rc<BTreeSet<u64>>,
}

#[derive(Clone)]
pub(super) enum Standing<'a> {
    /// Its frame is on the stack. Its caller's code is read when it is first needed.
    Running { callers: &'a [Frame], arrival: OnceCell<Option<Route<'a>>> },
    /// It has left by the tail call that it is at.
    Departed { caller: Rc<Activation<'a>> },
    /// It has returned from the call at `call_at`, and its caller has gone on since.
    Returned { caller: Rc<Activation<'a>>, call_at: u64 },
}

impl<'a> Functions<'a> {
    /// The first of these frames, with the others as its callers.
    pub fn activation(&'a self, frames: &'a [Frame]) -> Result<Rc<Activation<'a>>, GaveUp> {
        let (frame, callers) = frames.split_first().ok_or(GaveUp::NoFrame)?;
        let callers = &callers[..callers.len().min(MAX_CALLERS)];
        let function = self.around(frame.inside())?;
        let at = function.instruction_around(frame.inside()).ok_or(GaveUp::Undecodable)?;

        let mut registers = frame.registers.clone();
        if !frame.is_interrupted {
            let preserved = function.convention().preserved;
            for (register, number) in registers.general.iter_mut().enumerate() {
                if !preserved.contains(&register) {
                    *number = None;
                }
            }
        }
        let standing = Standing::Running { callers, arrival: OnceCell::new() };
        Ok(Rc::new(Activation { registers, ..Activation::new(self, function, at, standing) }))
    }

    /// What a method returns for an object, if it only reads that or forms a constant.
    pub fn result_of(&'a self, start: u64, this: u64) -> Option<u64> {
        let accessor = self.accessor_at(start)?;
        let mut ends = accessor.instructions().filter(|end| end.flow == Flow::Return);
        let (Some(end), None) = (ends.next(), ends.next()) else { return None };

        let mut run = self.at_rest(&accessor, end.address);
        Rc::make_mut(&mut run).first_argument = Some(this);
        run.evaluate(run.state.registers[accessor.convention().result]).ok()
    }

    /// A function at one of its instructions, in no run in particular: only what its code says, and
    /// memory at fixed addresses, has a number.
    pub fn at_rest(&'a self, function: &Rc<Function>, at: u64) -> Rc<Activation<'a>> {
        let standing = Standing::Running { callers: &[], arrival: OnceCell::new() };
        Rc::new(Activation::new(self, Rc::clone(function), at, standing))
    }
}

impl<'a> Activation<'a> {
    /// One of which no register is known.
    pub(super) fn new(
        functions: &'a Functions<'a>,
        function: Rc<Function>,
        at: u64,
        standing: Standing<'a>,
    ) -> Self {
        let mut state = function.state_at(at);
        // A register that this instruction reads holds what the code thinks that it does.
        for sum in function.code.instructions[&at].places() {
            Rc::make_mut(&mut state).vouch_for(sum);
        }
        Self {
            functions,
            function,
            at,
            state,
            registers: Registers::default(),
            standing,
            first_argument: None,
            ahead: Rc::default(),
        }
    }

    pub fn space(&self) -> &'a AddressSpace {
        self.functions.space
    }

    pub fn instruction(&self) -> &Instruction {
        &self.function.code.instructions[&self.at]
    }

    /// Its function at another instruction, in no run in particular.
    pub fn at_rest(&self, at: u64) -> Rc<Self> {
        self.functions.at_rest(&self.function, at)
    }

    /// The same run at an earlier branch, since which no register has changed.
    pub fn at_branch(&self, branch: u64) -> Rc<Self> {
        Rc::new(Self { at: branch, state: self.function.state_at(branch), ..self.clone() })
    }

    /// One of the function's values, in this run.
    pub fn trace(self: &Rc<Self>, value: Value) -> Traced<'a> {
        Traced::new(Rc::clone(self), value)
    }

    /// Where the call or jump that it is making goes.
    pub fn target(self: &Rc<Self>) -> Option<Traced<'a>> {
        let target = match self.instruction().flow {
            Flow::Branch(destination) => Value::constant(destination as i64),
            _ => *self.function.facts.targets.get(&self.at)?,
        };
        Some(self.trace(target))
    }

    /// An argument that the function was entered with.
    pub fn received(self: &Rc<Self>, position: usize) -> Traced<'a> {
        let machine = &self.function.machine;
        let argument = machine.argument(&machine.entry(), Flow::Next, position);
        // An argument on the stack has another name for each instruction that loads it.
        let mut loaded = self.function.facts.loads.iter().map(|loaded| Value::from(*loaded));
        let as_loaded = loaded.find(|loaded| self.function.is_alike(*loaded, argument));
        self.trace(as_loaded.unwrap_or(argument))
    }

    /// An argument of the call or jump that it is making.
    pub fn passed(self: &Rc<Self>, position: usize) -> Traced<'a> {
        self.trace(self.function.machine.argument(&self.state, self.instruction().flow, position))
    }

    /// The registers with which the function was entered, where it still has a copy of them.
    pub fn registers_on_entry(&self) -> Registers {
        let mut registers = Registers::default();
        for (register, number) in registers.general.iter_mut().enumerate() {
            *number = self.own_copy(self.function.machine.unknown(Origin::Entry(register)));
        }
        registers
    }

    /// The run that called this one or jumped to it, and the instruction with which it did.
    pub fn caller(&self) -> Option<(&Rc<Self>, u64)> {
        let caller = match &self.standing {
            Standing::Returned { caller, call_at } => return Some((caller, *call_at)),
            Standing::Departed { caller } => caller,
            Standing::Running { .. } => &self.arrival()?.last().activation,
        };
        Some((caller, caller.at))
    }

    /// The call in the next frame, and the tail calls between that and this function. Those may
    /// have passed other arguments than the call did.
    pub fn arrival(&self) -> Option<&Route<'a>> {
        let Standing::Running { callers, arrival } = &self.standing else { return None };
        let find = || {
            if self.function.code.lacks_entry || callers.first()?.is_interrupted {
                return None;
            }
            let caller = self.functions.activation(callers).inspect_err(|reason| {
                debug!(?reason, "the caller of {:#x} is not read", self.function.start());
            });
            route_to(self, &caller.ok()?)
        };
        arrival.get_or_init(find).as_ref()
    }

    /// The runs of the accessor that the instruction `call_at` called, one for each way to return.
    pub(super) fn returns_from(self: &Rc<Self>, call_at: u64) -> Vec<Rc<Self>> {
        let call = self.function.code.instructions.get(&call_at).filter(|call| call.is_call());
        let Some(accessor) = call.and_then(|call| self.functions.accessor_called_by(call)) else {
            return Vec::new();
        };
        let instructions = accessor.code.instructions.values();
        let returns = instructions.filter(|instruction| instruction.flow == Flow::Return);
        let returned = |end: &Instruction| {
            let standing = Standing::Returned { caller: Rc::clone(self), call_at };
            Rc::new(Self::new(self.functions, Rc::clone(&accessor), end.address, standing))
        };
        returns.map(returned).collect()
    }

    /// Whether it may have run other code since an instruction, or else since it was entered.
    pub(super) fn may_have_called_since(&self, since: Option<u64>) -> bool {
        if let Standing::Returned { caller, call_at } = &self.standing {
            return caller.may_have_called_since(Some(*call_at));
        }
        if since == Some(self.at) {
            return false;
        }
        let between = self.function.between(since, self.at).instructions;
        let mut calls = between.into_iter().filter(|instruction| instruction.is_call());
        calls.any(|call| self.functions.accessor_called_by(call).is_none())
    }
}
