//! Stack frames, together with what is known of their functions' code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::abi::Program;
use crate::abi::symbol::readable;
use crate::analysis::describe;
use crate::cpu::{self, Activation, Frame, Function};
use crate::debuginfo;
use crate::report::Address;
use crate::report::crash::Site;

/// How many callers are asked for a value that a frame has lost.
const MAX_CALLERS: usize = 4;

/// By start, and by the instruction at which the function was interrupted.
type Functions = HashMap<(u64, Option<u64>), Option<Rc<Function>>>;

pub struct Stacks<'a> {
    program: &'a Program,
    functions: RefCell<Functions>,
}

impl<'a> Stacks<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, functions: RefCell::default() }
    }

    pub fn function(&self, inside: u64, stop: Option<u64>) -> Option<Rc<Function>> {
        let space = &self.program.space;
        let key = (cpu::function_range(space, inside)?.start, stop);
        self.functions
            .borrow_mut()
            .entry(key)
            .or_insert_with(|| Function::around(space, inside, stop).map(Rc::new))
            .clone()
    }

    /// The first of these frames, with the others as its callers.
    pub fn activation(&self, frames: &[Frame]) -> Option<Activation> {
        let (frame, callers) = frames[..frames.len().min(1 + MAX_CALLERS)].split_first()?;
        let function =
            self.function(frame.inside(), frame.is_interrupted.then_some(frame.registers.pc))?;
        let at = function.instruction_around(frame.inside())?.address;
        // A tail call in between would have passed other arguments than the caller did.
        let calls_it = |caller: &Activation| {
            let space = &self.program.space;
            let target =
                caller.function.targets.get(&caller.at).and_then(|it| caller.evaluate(space, *it));
            let through_stub =
                |target| cpu::plt_slot(space, target).and_then(|word| space.pointer(word).ok());
            // A virtual destructor's slot is gone once it has reset the vptr.
            caller.function.virtual_call_at(caller.at).is_some()
                || target.is_some_and(|target| {
                    target == function.start || through_stub(target) == Some(function.start)
                })
        };
        let caller = self.activation(callers).filter(calls_it).map(Rc::new);
        Some(Activation { function, at, registers: frame.registers.clone(), caller })
    }

    /// The functions at an address, innermost first, by debug info.
    pub fn inlined(&self, address: u64) -> Vec<debuginfo::SourceFrame> {
        let module = self.program.space.module_at(address);
        module
            .and_then(|it| Some(self.program.debug_info_of(it)?.frames(it.to_file(address))))
            .unwrap_or_default()
    }

    pub fn site(&self, address: u64) -> Site {
        self.site_within(address, &self.inlined(address))
    }

    /// `frames` start at the function to name.
    pub fn site_within(&self, address: u64, frames: &[debuginfo::SourceFrame]) -> Site {
        let space = &self.program.space;
        let name = |frame: &debuginfo::SourceFrame| frame.function.as_deref().map(readable);
        let outer =
            describe::sole_name(space, address).map(|it| it.0).or_else(|| name(frames.last()?));
        let inner = frames.first().filter(|_| frames.len() > 1).and_then(name);
        Site {
            address: Address(address),
            source: frames.first().and_then(|it| it.location.clone()).map(describe::source_line),
            inlined_in: outer.clone().filter(|_| inner.is_some()),
            function: inner.or(outer),
            place: describe::place(space, address),
        }
    }
}
