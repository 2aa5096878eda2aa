//! The functions that have been read, so that each is read once however many frames are in it.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tracing::debug;

use super::GaveUp;
use super::function::Function;
use super::instruction::{Flow, Instruction};
use super::plt::plt_slot;
use super::unwind::function_range;
use crate::image::AddressSpace;

/// An unoptimised accessor has a few dozen bytes of code.
const MAX_ACCESSOR_SIZE: u64 = 160;
/// These end the program, so they change nothing for the caller of an accessor that has returned.
/// They are parts of names, as the C and the C++ library each have an assertion of their own.
const FAILED_CHECKS: [&str; 3] = ["__assert_fail", "cxx_assert_fail", "__stack_chk_fail"];
/// Unoptimised, libstdc++'s `unique_ptr::operator->` is seven calls deep.
const MAX_ACCESSOR_DEPTH: usize = 10;

pub struct Functions<'a> {
    pub space: &'a AddressSpace,
    /// By the start of the piece that was asked about.
    read: RefCell<FxHashMap<u64, Result<Rc<Function>, GaveUp>>>,
    /// By the address that is called.
    accessors: RefCell<FxHashMap<u64, Option<Rc<Function>>>>,
}

impl<'a> Functions<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        Self { space, read: RefCell::default(), accessors: RefCell::default() }
    }

    pub fn around(&self, address: u64) -> Result<Rc<Function>, GaveUp> {
        let range = function_range(self.space, address).ok_or(GaveUp::UnknownBounds)?;
        let mut read = self.read.borrow_mut();
        let function = read.entry(range.start);
        function.or_insert_with(|| Function::read(self.space, range).map(Rc::new)).clone()
    }

    /// Where a call of an address really goes: past it, if it is a PLT stub.
    pub fn behind_stub(&self, address: u64) -> u64 {
        let Some(got_word) = plt_slot(self.space, address) else { return address };
        self.space.pointer(got_word).unwrap_or_else(|fault| {
            debug!(?fault, "cannot read where the PLT stub at {address:#x} leads");
            address
        })
    }

    /// The function that an instruction calls, if that only works out a value: it changes nothing
    /// outside its frame. Unoptimised code reaches most pointers through such functions.
    pub(super) fn accessor_called_by(&self, call: &Instruction) -> Option<Rc<Function>> {
        self.accessor_at(call.destination()?)
    }

    /// The function that starts at an address, if it only works out a value.
    pub(super) fn accessor_at(&self, address: u64) -> Option<Rc<Function>> {
        self.accessor(address, MAX_ACCESSOR_DEPTH)
    }

    fn accessor(&self, address: u64, depth: usize) -> Option<Rc<Function>> {
        if let Some(known) = self.accessors.borrow().get(&address) {
            return known.clone();
        }
        // One that calls itself meets this, and so is none.
        self.accessors.borrow_mut().insert(address, None);
        let accessor = self.read_accessor(self.behind_stub(address), depth.checked_sub(1)?);
        self.accessors.borrow_mut().insert(address, accessor.clone());
        accessor
    }

    fn is_failed_check(&self, callee: u64) -> bool {
        let Some(module) = self.space.module_at(callee) else { return false };
        let import = plt_slot(self.space, callee).and_then(|word| module.import_at(word));
        let own_names = self.space.symbols_containing(callee);
        let mut names = import.into_iter().chain(own_names.iter().map(|symbol| symbol.name));
        names.any(|name| FAILED_CHECKS.iter().any(|check| name.contains(check)))
    }

    fn read_accessor(&self, start: u64, depth: usize) -> Option<Rc<Function>> {
        let range = function_range(self.space, start)?;
        if range.start != start || range.end.saturating_sub(start) > MAX_ACCESSOR_SIZE {
            return None;
        }
        // Code that cannot be read may do anything.
        let function = self.around(start).ok()?;
        let is_harmless = |instruction: &Instruction| match instruction.flow {
            Flow::Call(_) => instruction.destination().is_some_and(|callee| {
                self.is_failed_check(callee) || self.accessor(callee, depth).is_some()
            }),
            _ => {
                !function.code.may_leave_by(instruction)
                    && !function.stores_outside_frame(instruction)
            }
        };
        function.code.instructions.values().all(is_harmless).then_some(function)
    }
}
