//! The addresses at which the calls through some slots can each be caught once.

use std::collections::{BTreeMap, BTreeSet};

use crate::abi::Program;
use crate::analysis::describe;
use crate::cpu::{self, Functions};
use crate::report::object::{Slot, SlotKind};
use crate::report::stops::Code;

/// The first instruction of a function or a thunk.
pub struct Entry {
    pub address: u64,
    /// That of the function itself, which has its arguments in the same places.
    pub function_address: u64,
    /// Each `this` with which the object arrives here. A repeated base has several.
    pub receivers: BTreeSet<u64>,
    pub code: Code,
}

/// Gathers entries, one for each address.
pub(super) struct Entries<'a> {
    program: &'a Program,
    functions: Functions<'a>,
    found: BTreeMap<u64, Entry>,
}

impl<'a> Entries<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, functions: Functions::new(&program.space), found: BTreeMap::new() }
    }

    /// `this` is what a call through the slot passes, if there is an object.
    pub fn add_slot(&mut self, slot: &Slot, this: Option<u64>) {
        if matches!(slot.kind, SlotKind::Pure | SlotKind::Deleted | SlotKind::Null) {
            return;
        }
        let space = &self.program.space;
        let own = self.past_stub(slot.address.0);
        let function = slot.function_address.map(|address| address.0);
        let code = |is_thunk| Code {
            function: slot.function.clone(),
            place: None,
            source: slot.source.clone(),
            is_thunk,
            is_folded: !slot.other_names.is_empty(),
        };
        let Some(thunk) = &slot.thunk else {
            let address = function.unwrap_or(own);
            return self.add(address, address, this, code(false));
        };

        if let Some(function) = function {
            let adjusted = this.map(|this| space.arch().offset(this, thunk.this_total));
            self.add(function, function, adjusted, code(false));
        }
        let decoded = cpu::decode_thunk(space, own).map(|thunk| self.past_stub(thunk.target));
        if function.is_none() || decoded != function {
            self.add(own, function.unwrap_or(own), this, code(true));
        }
    }

    pub fn add(&mut self, address: u64, function_address: u64, this: Option<u64>, code: Code) {
        let space = &self.program.space;
        if !space.is_code(address) {
            return;
        }
        let entry = self.found.entry(address).or_insert_with(|| Entry {
            address,
            function_address,
            receivers: BTreeSet::new(),
            code: Code { place: describe::place(space, address), ..code },
        });
        entry.receivers.extend(this);
    }

    /// Leaves out code that always goes on to another entry of its function, as most thunks and
    /// deleting destructors do. An optimised one may have its own copy of the function instead.
    pub fn finish(self) -> Vec<Entry> {
        let goes_on = |entry: &Entry| {
            let reached_from = |address| cpu::reached_first(&self.functions, address);
            let mut reached = reached_from(entry.address);
            // GCC adjusts `this` in one thunk, which goes on to another for a covariant result.
            if entry.code.is_thunk {
                reached.extend(reached.clone().into_iter().flat_map(reached_from));
            }
            let mut next = reached.iter().filter_map(|address| self.found.get(address));
            next.any(|next| next.address != entry.address && is_same_function(entry, next))
        };
        let passing: BTreeSet<_> =
            self.found.values().filter(|entry| goes_on(entry)).map(|entry| entry.address).collect();
        self.found.into_values().filter(|entry| !passing.contains(&entry.address)).collect()
    }

    /// A stub that is not bound yet leads into the loader, and so is kept.
    fn past_stub(&self, address: u64) -> u64 {
        let behind = self.functions.behind_stub(address);
        let module = self.program.space.module_at(behind);
        if module.is_some_and(|module| module.is_in_plt(behind) != Some(true)) {
            behind
        } else {
            address
        }
    }
}

fn is_same_function(one: &Entry, other: &Entry) -> bool {
    one.function_address == other.function_address
        || (one.code.function.is_some() && one.code.function == other.code.function)
}
