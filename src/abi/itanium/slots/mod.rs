//! Naming the slots of one table.

use std::sync::Arc;

use tracing::debug;

use super::candidates::{
    Candidate, Candidates, Dropped, pair_destructors, rule_out_names_of_other_slots,
};
use super::code::{Code, code_at, is_deleted_handler, is_pure_handler};
use crate::abi::{AddressPoint, ClassLayout, Program, Slot, SlotKind};
use crate::names::MemberName;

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

    let mut slots = Vec::new();
    for (index, mut candidates) in table.narrow_down(&slot_code).into_iter().enumerate() {
        let address = addresses[index];
        let code = &slot_code[index];
        let chosen = candidates.final_overrider(layout);
        log_outcome(&candidates, chosen);

        let slot = match chosen {
            Some(chosen) => named_slot(chosen, code),
            None => table.unnamed_slot(index, address, &candidates),
        };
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
        let space = &self.program.space;
        let mut slots = Vec::new();
        for (index, code) in slot_code.iter().enumerate() {
            let entry = self.layout.prefix.format.entry(space, self.point.vptr, index as i64);
            slots.push(Candidates::new(space, self.layout, self.point.offset, entry, code));
        }

        pair_destructors(&mut slots);
        for (index, candidates) in slots.iter_mut().enumerate() {
            if !candidates.left.is_empty() && !candidates.is_decided() {
                self.consult_files(index, candidates);
            }
        }
        rule_out_names_of_other_slots(&mut slots);
        slots
    }

    /// A relocation names the very function, and debug info knows which method has which slot.
    /// Both take time to read, so they are kept for slots in doubt.
    fn consult_files(&self, index: usize, candidates: &mut Candidates) {
        if let Some(module) = self.program.space.module_at(candidates.entry)
            && let Some(relocated) = module.import_at(candidates.entry)
        {
            candidates.prefer(Dropped::RelocationNamesAnother, |candidate| {
                candidate.callee.symbol == relocated
            });
        }
        if let Some(method) = self.method(index) {
            candidates.require(Dropped::DebugInfoNamesAnother, |candidate| {
                candidate.callee.name.has_signature_of(&method.name)
            });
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

    /// The runtime's handler stands in for a method that only debug info can name.
    fn handler_slot(&self, index: usize, kind: SlotKind) -> Slot {
        let mut slot = Slot { kind, ..Slot::default() };
        if let Some(method) = self.method(index) {
            slot.owner = Some(method.owner);
            slot.function = Some(method.name);
        }
        slot
    }

    fn method(&self, index: usize) -> Option<DeclaredMethod> {
        method_in_slot(self.program, self.layout, self.point.offset, index)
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

/// A virtual function, as debug info declares it.
pub(super) struct DeclaredMethod {
    /// The subobject of its class.
    pub owner: usize,
    pub name: MemberName,
}

/// The final overrider of the method that debug info puts in a slot of the vptr at `offset`.
pub(super) fn method_in_slot(
    program: &Program,
    layout: &ClassLayout,
    offset: i64,
    index: usize,
) -> Option<DeclaredMethod> {
    let declared = layout.at(offset).find_map(|owner| {
        let definition = program.definition(layout, owner)?;
        let mut methods = definition.class.methods.iter();
        let method = methods.find(|method| method.slot == Some(index as u64))?;
        Some(DeclaredMethod { owner, name: definition.name_of(method)? })
    })?;

    let overrider_in = |owner: usize| {
        let definition = program.definition(layout, owner)?;
        let method = definition.virtual_like(&declared.name)?;
        Some(DeclaredMethod { owner, name: definition.name_of(method)? })
    };
    layout
        .indices()
        .filter(|&derived| layout.contains(derived, declared.owner))
        .filter_map(overrider_in)
        .max_by_key(|overrider| layout.derivedness(overrider.owner))
}
