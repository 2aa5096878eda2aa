//! Naming the slots of one table.
//!
//! This file goes by the symbols of each slot's code, and `declared` by debug info. `settle` takes a
//! second look at a slot that is to be shown, and may ask its `relatives`.

mod declared;
mod relatives;
mod settle;

use std::sync::Arc;

use tracing::debug;

use super::candidates::{
    Candidate, Candidates, Dropped, pair_destructors, rule_out_names_of_other_slots,
    separate_covariant_thunks, slots_with_one_name,
};
use super::code::{Code, code_at, is_deleted_handler, is_pure_handler};
use crate::abi::slot::Relatives;
use crate::abi::{AddressPoint, ClassLayout, Program, Slot, SlotKind};
use declared::declaration_of_slot;
pub(super) use declared::method_in_slot;

/// Reads a table whose slots hold these addresses.
pub(super) fn read_slots(
    program: &Program,
    layout: &ClassLayout,
    point: AddressPoint,
    addresses: &[u64],
) -> Vec<Slot> {
    let table = Table { program, layout, point };
    let slot_code: Vec<Arc<Code>> =
        addresses.iter().map(|&address| code_at(program, address)).collect();

    let relatives = Arc::new(Relatives::default());
    let mut slots = Vec::new();
    for (index, candidates) in table.narrow_down(&slot_code).into_iter().enumerate() {
        let address = addresses[index];
        let code = &slot_code[index];
        let mut slot = table.slot_from(index, address, code, candidates);

        let has_handler = matches!(slot.kind, SlotKind::Pure | SlotKind::Deleted);
        slot.is_open = slot.function.is_none()
            && (has_handler || !table.candidates(index, code).left.is_empty());
        slot.relatives = Some(relatives.clone());
        slots.push(Slot { address, other_names: other_names(&slot, code), ..slot });
    }
    slots
}

struct Table<'a> {
    program: &'a Program,
    layout: &'a ClassLayout,
    point: AddressPoint,
}

impl Table<'_> {
    /// The names that each slot may have, after all the rules that look beyond one slot.
    fn narrow_down<'c>(&self, slot_code: &'c [Arc<Code>]) -> Vec<Candidates<'c>> {
        let mut slots = Vec::new();
        for (index, code) in slot_code.iter().enumerate() {
            let mut candidates = self.candidates(index, code);
            if !candidates.is_unambiguous() {
                self.consult_relocation(index, &mut candidates);
            }
            slots.push(candidates);
        }

        pair_destructors(&mut slots);
        let twice_named = slots_with_one_name(&slots);
        for (index, candidates) in slots.iter_mut().enumerate() {
            let is_undecided = !candidates.left.is_empty() && !candidates.is_decided();
            if is_undecided || twice_named.contains(&index) {
                self.consult_debug_info(index, candidates);
            }
        }
        separate_covariant_thunks(&mut slots);
        rule_out_names_of_other_slots(&mut slots);
        separate_covariant_thunks(&mut slots);

        for index in slots_with_one_name(&slots) {
            let relocated = self.relocated_symbol(index);
            slots[index].require(Dropped::InTwoSlots, |candidate| {
                Some(candidate.callee.symbol.as_str()) == relocated
            });
        }
        slots
    }

    fn entry(&self, index: usize) -> u64 {
        self.layout.prefix.format.entry(&self.program.space, self.point.vptr, index as i64)
    }

    /// The names of a slot's code that the hierarchy allows there.
    fn candidates<'c>(&self, index: usize, code: &'c Code) -> Candidates<'c> {
        Candidates::new(
            &self.program.space,
            self.layout,
            self.point.offset,
            self.entry(index),
            code,
        )
    }

    /// The symbol that the compiler put in a slot, where the loader has to look that up.
    fn relocated_symbol(&self, index: usize) -> Option<&str> {
        let entry = self.entry(index);
        self.program.space.module_at(entry)?.import_at(entry)
    }

    /// Relocations take time to read, so they are kept for slots in doubt.
    fn consult_relocation(&self, index: usize, candidates: &mut Candidates) {
        let Some(relocated) = self.relocated_symbol(index) else { return };
        candidates.prefer(Dropped::RelocationNamesAnother, |candidate| {
            candidate.callee.symbol == relocated
        });
    }

    /// Debug info knows which method has which slot.
    fn consult_debug_info(&self, index: usize, candidates: &mut Candidates) {
        let declared = declaration_of_slot(self.program, self.layout, self.point.offset, index);
        let Some(method) = declared else { return };
        candidates.require(Dropped::DebugInfoNamesAnother, |candidate| {
            candidate.callee.name.has_signature_of(&method.name)
        });
    }

    /// The slot that these names leave, but for its address and its other names.
    fn slot_from(
        &self,
        index: usize,
        address: u64,
        code: &Code,
        mut candidates: Candidates,
    ) -> Slot {
        let chosen = candidates.final_overrider(self.layout);
        log_outcome(&candidates, chosen);
        match chosen {
            Some(chosen) if candidates.agree_on_thunk() => named_slot(chosen, code),
            // The function is known, but not what is adjusted on the way to it.
            Some(chosen) => Slot {
                function: Some(chosen.callee.name.clone()),
                owner: chosen.owner,
                ..Slot::default()
            },
            None => self.unnamed_slot(index, address, &candidates),
        }
    }

    /// A slot for which no one function was found.
    fn unnamed_slot(&self, index: usize, address: u64, candidates: &Candidates) -> Slot {
        if address == 0 {
            return Slot::null();
        }
        if is_pure_handler(self.program, address) {
            return self.handler_slot(index, SlotKind::Pure);
        }
        if is_deleted_handler(self.program, address) {
            return self.handler_slot(index, SlotKind::Deleted);
        }

        // Whichever of several functions is meant, it is no thunk.
        let left = &candidates.left;
        if !left.is_empty() && left.iter().all(|candidate| candidate.thunk.is_none()) {
            let function_address = Some(code_at(self.program, address).address);
            return Slot { kind: SlotKind::Function, function_address, ..Slot::default() };
        }
        Slot { kind: SlotKind::Unknown, ..Slot::default() }
    }

    /// The runtime's handler stands in for a method, which debug info can name.
    fn handler_slot(&self, index: usize, kind: SlotKind) -> Slot {
        let mut slot = Slot { kind, ..Slot::default() };
        if let Some(method) = method_in_slot(self.program, self.layout, self.point.offset, index) {
            slot.owner = Some(method.owner);
            slot.function = Some(method.name);
        }
        slot
    }
}

fn log_outcome(candidates: &Candidates, chosen: Option<Candidate>) {
    let entry = candidates.entry;
    match chosen {
        Some(chosen) => debug!(
            symbol = ?chosen.callee.symbol,
            "slot at {entry:#x}: name chosen, as the only function left"
        ),
        None => debug!(names_left = candidates.left.len(), "slot at {entry:#x}: no name chosen"),
    }
}

/// Where a thunk leads is found once all the tables have been read.
fn named_slot(chosen: Candidate, code: &Code) -> Slot {
    let named = Slot {
        symbol: Some(chosen.callee.symbol.clone()),
        function: Some(chosen.callee.name.clone()),
        owner: chosen.owner,
        ..Slot::default()
    };
    match chosen.thunk {
        Some(thunk) => Slot { kind: SlotKind::Thunk, thunk: Some(thunk), ..named },
        None => Slot { kind: SlotKind::Function, function_address: Some(code.address), ..named },
    }
}

/// The symbols of the slot's code that name something else than the slot's function.
fn other_names(slot: &Slot, code: &Code) -> Vec<String> {
    if matches!(slot.kind, SlotKind::Pure | SlotKind::Deleted) {
        return Vec::new();
    }

    // The complete and base object destructors are one function to a reader.
    let mut own_names: Vec<&String> = slot.symbol.iter().collect();
    if slot.thunk.is_none() {
        for callee in &code.callees {
            if callee.thunk.is_none() && Some(&callee.name) == slot.function.as_ref() {
                own_names.push(&callee.symbol);
            }
        }
    }
    code.symbols.iter().filter(|symbol| !own_names.contains(symbol)).cloned().collect()
}
