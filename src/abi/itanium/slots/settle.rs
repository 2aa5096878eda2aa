//! A second look at a slot that is to be shown, with evidence that is too slow for every table.
//!
//! mold's folding and LLVM's merging of functions keep only one name for the code that they share.
//! So even a slot whose code has a single name that fits may be for another function.

use tracing::debug;

use super::declared::{
    DeclaredMethod, declaration_of_slot, is_described_by_one_module, is_left_to_destructor,
    method_in_slot,
};
use super::relatives::{declarer_of_pure_slot, functions_of_relatives};
use super::{Table, other_names};
use crate::abi::itanium::candidates::{Candidate, Dropped};
use crate::abi::itanium::code::{Code, code_at};
use crate::abi::itanium::entries::module_of_table;
use crate::abi::itanium::thunks::resolved_slot;
use crate::abi::slot::{fill_same_slot, own_group};
use crate::abi::{Program, Slot, SlotKind, TableEnd, VirtualTable, VtableGroup};
use crate::image::{Module, SymbolKind};
use crate::names::{MemberName, stem};

impl Program {
    /// A slot of a table, checked against debug info and completed from related classes.
    pub fn settled_slot(&self, group: &VtableGroup, table: &VirtualTable, index: usize) -> Slot {
        let slot = &table.slots[index];
        let code = code_at(self, slot.address);
        let reader = Table { program: self, layout: &group.layout, point: table.point };
        let review = Review { program: self, group, table, reader, index, slot, code: &code };

        let revised = match slot.kind {
            SlotKind::Null => None,
            SlotKind::Pure | SlotKind::Deleted => review.of_handler(),
            SlotKind::Function | SlotKind::Thunk | SlotKind::Unknown => review.of_code(),
        };
        let Some(revised) = revised else { return slot.clone() };

        let function = revised.function.as_ref().map(|function| &function.full);
        debug!(?function, signature = ?revised.signature, "slot {index} is revised");
        let other_names = other_names(&revised, &code);
        let revised = Slot { address: slot.address, other_names, ..revised };
        if revised.thunk.is_some() {
            return resolved_slot(self, group, table.point.offset, &revised);
        }
        revised
    }

    /// Whether a slot shows that functions were folded and lost their names: its code has just one
    /// name, and that is of a method which does not belong there. The other slots' names may then
    /// be those of other functions too, unless debug info has checked them.
    pub fn has_lost_names(&self, group: &VtableGroup) -> bool {
        let is_misnamed = |table: &VirtualTable, index: usize| {
            let code = code_at(self, table.slots[index].address);
            matches!(&code.callees[..], [only] if only.thunk.is_none())
                && code.symbols.len() == 1
                && self.settled_slot(group, table, index).function.is_none()
        };
        // What lies past a table's true end is no evidence.
        let mut bounded = group.tables.iter().filter(|table| table.end != TableEnd::Unknown);
        bounded.any(|table| {
            !is_described_by_one_module(self, &group.layout, table.point.offset)
                && (0..table.slots.len()).any(|index| is_misnamed(table, index))
        })
    }
}

/// Its methods give `None` where the slot stays as it is.
struct Review<'a> {
    program: &'a Program,
    group: &'a VtableGroup,
    table: &'a VirtualTable,
    reader: Table<'a>,
    index: usize,
    slot: &'a Slot,
    code: &'a Code,
}

impl Review<'_> {
    /// A pure or deleted slot.
    fn of_handler(&self) -> Option<Slot> {
        if self.slot.function.is_some() {
            return None;
        }
        let layout = &self.group.layout;
        let declared =
            declaration_of_slot(self.program, layout, self.table.point.offset, self.index);
        let like = declared.map(|method| method.name).or_else(|| self.function_of_relatives())?;

        let owner = if like.is_destructor() {
            // Every class has a destructor of its own.
            Some(0)
        } else if self.slot.kind == SlotKind::Pure {
            declarer_of_pure_slot(self.program, self.group, self.table, self.index)
        } else {
            None
        };

        let mut slot = Slot { kind: self.slot.kind, ..Slot::default() };
        match owner.and_then(|owner| layout.subobjects[owner].class.name.as_deref()) {
            Some(class) => {
                slot.owner = owner;
                slot.function = Some(in_class(class, &like)?);
            }
            None => slot.signature = Some(format!("{}{}", like.name(), like.parameters())),
        }
        Some(slot)
    }

    fn of_code(&self) -> Option<Slot> {
        if self.code.symbols.is_empty() {
            return None;
        }
        let layout = &self.group.layout;
        let offset = self.table.point.offset;

        if is_described_by_one_module(self.program, layout, offset) {
            if let Some(method) = method_in_slot(self.program, layout, offset, self.index) {
                return self.by_debug_info(method);
            }
            if self.slot.function.as_ref().is_some_and(|function| !function.is_destructor())
                && is_left_to_destructor(self.program, layout, offset, self.index)
            {
                return self.unless_relocated(Slot::default());
            }
        }

        match &self.slot.function {
            Some(function) if self.is_denied_by_base(function) => {
                self.unless_relocated(Slot::default())
            }
            Some(_) => None,
            None => self.by_relatives(),
        }
    }

    /// `method` is the slot's final overrider.
    fn by_debug_info(&self, method: DeclaredMethod) -> Option<Slot> {
        // In any slot but its own, `this` or the result has to be adjusted.
        let owner_offset = self.group.layout.subobjects[method.owner].offset;
        let is_own_slot =
            owner_offset == self.table.point.offset && method.slot == Some(self.index as u64);

        let mut candidates = self.reader.candidates(self.index, self.code);
        candidates.require(Dropped::DebugInfoNamesAnother, |candidate| {
            is_method(candidate, &method) && candidate.thunk.is_none() == is_own_slot
        });
        let is_chosen =
            |candidate: &Candidate| Some(&candidate.callee.symbol) == self.slot.symbol.as_ref();
        if candidates.left.iter().any(is_chosen) {
            return None;
        }
        if !candidates.left.is_empty() {
            let chosen =
                self.reader.slot_from(self.index, self.slot.address, self.code, candidates);
            return self.unless_relocated(chosen);
        }

        let is_named_here = self.code.callees.iter().any(|callee| callee.name == method.name);
        let is_folded_away = self.lacks_symbol(&method);
        if is_named_here || is_folded_away {
            return self.unless_relocated(self.slot_of(method, is_own_slot));
        }
        // The method has code of its own, so a plain function here was put in its place.
        if method.symbol.is_some() && self.slot.thunk.is_none() {
            return None;
        }
        self.slot.symbol.as_ref()?;
        self.unless_relocated(Slot::default())
    }

    /// Whether the method's name is missing from a module that should have it.
    fn lacks_symbol(&self, method: &DeclaredMethod) -> bool {
        let space = &self.program.space;
        let Some(symbol) = &method.symbol else { return false };
        let has_all_symbols = |module: &Module| {
            module.range().contains(&self.code.address)
                && module.image().is_some_and(|image| image.has_all_symbols())
                && module.symbols_named(symbol, SymbolKind::Function).is_empty()
        };
        module_of_table(space, self.table.point.vptr).is_some_and(has_all_symbols)
            && space.find_symbol(symbol, SymbolKind::Function).is_none()
    }

    /// Without its name, nothing tells what a thunk adjusts.
    fn slot_of(&self, method: DeclaredMethod, is_own_slot: bool) -> Slot {
        let mut slot =
            Slot { function: Some(method.name), owner: Some(method.owner), ..Slot::default() };
        if is_own_slot {
            slot.kind = SlotKind::Function;
            slot.function_address = Some(self.code.address);
        }
        slot
    }

    /// A relocation that names the slot's symbol outweighs all else.
    fn unless_relocated(&self, revised: Slot) -> Option<Slot> {
        let relocated = self.reader.relocated_symbol(self.index);
        if relocated.is_some() && relocated == self.slot.symbol.as_deref() {
            return None;
        }
        Some(revised)
    }

    /// Whether a base has a function of another signature in this slot of its own table. A base in
    /// another module does not count, since that may be of another version.
    fn is_denied_by_base(&self, function: &MemberName) -> bool {
        let space = &self.program.space;
        let home = |vptr| module_of_table(space, vptr).map(Module::base);
        let bases = self.table.sharers.iter().filter(|&&sharer| sharer != 0);
        for own in bases.filter_map(|&base| own_group(self.program, self.group, base)) {
            if home(own.layout.prefix.vptr) == home(self.table.point.vptr)
                && let Some(slot) = own.tables.first().and_then(|table| table.slots.get(self.index))
                && slot.symbol.is_some()
                && let Some(inherited) = &slot.function
            {
                return !inherited.has_signature_of(function);
            }
        }
        false
    }

    /// Chooses among the names of folded code.
    fn by_relatives(&self) -> Option<Slot> {
        let like = self.function_of_relatives()?;
        let mut candidates = self.reader.candidates(self.index, self.code);
        candidates.require(Dropped::RelativesNameAnother, |candidate| {
            fill_same_slot(&candidate.callee.name, &like)
        });

        // Of the slots of one function, only the last can hold it with no covariant thunk.
        let mut later = self.index + 1..self.table.slots.len();
        let has_later_slot = later.any(|index| self.may_be_for(index, &like));
        if has_later_slot {
            candidates.require(Dropped::InAnotherSlot, |candidate| candidate.adjusts_result());
        }
        if candidates.left.is_empty() {
            return None;
        }
        Some(self.reader.slot_from(self.index, self.slot.address, self.code, candidates))
    }

    /// Whether another slot has the same code, and is not known to be for another function.
    fn may_be_for(&self, index: usize, like: &MemberName) -> bool {
        let slot = &self.table.slots[index];
        if slot.address != self.slot.address {
            return false;
        }
        match slot.function.clone().or_else(|| self.function_of_relatives_in(index)) {
            Some(function) => fill_same_slot(&function, like),
            // It is for another function if the code has the name of one in the same class.
            None => self.code.callees.iter().all(|callee| callee.name.has_signature_of(like)),
        }
    }

    fn function_of_relatives(&self) -> Option<MemberName> {
        self.function_of_relatives_in(self.index)
    }

    fn function_of_relatives_in(&self, index: usize) -> Option<MemberName> {
        let slot = &self.table.slots[index];
        if !slot.is_open {
            return None;
        }
        let relatives = slot.relatives.as_ref()?;
        let search = || functions_of_relatives(self.program, self.group, self.table);
        relatives.functions.get_or_init(search).get(&index).cloned()
    }
}

/// Without a symbol, a method's parameters may be spelt in another way than a candidate's.
fn is_method(candidate: &Candidate, method: &DeclaredMethod) -> bool {
    let name = &candidate.callee.name;
    if method.symbol.is_some() {
        return *name == method.name;
    }
    let are_operators = [name, &method.name].iter().all(|name| name.name().starts_with("operator"));
    candidate.owner.is_none_or(|owner| owner == method.owner)
        && (are_operators || stem(name.name()) == stem(method.name.name()))
}

/// The function of a class that has the signature of another class's.
fn in_class(class: &str, like: &MemberName) -> Option<MemberName> {
    let name = if like.is_destructor() { &format!("~{}", stem(class)) } else { like.name() };
    let mut function = MemberName::parse(format!("{class}::{name}{}", like.parameters()))?;
    function.special = like.special;
    Some(function)
}
