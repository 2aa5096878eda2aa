//! Choosing, among the names of a slot's code, the one that belongs to this class and slot.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::callee::{Callee, Code};
use super::{AddressPoint, ClassLayout, Program};
use crate::abi::itanium::mangling::CallOffset;
use crate::cpu;
use crate::names::{MemberName, Special};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SlotKind {
    Function,
    Thunk,
    Pure,
    Deleted,
    Null,
    #[default]
    Unknown,
}

#[derive(Clone, Default)]
pub struct Slot {
    /// What the slot points at.
    pub address: u64,
    pub kind: SlotKind,
    pub symbol: Option<String>,
    /// What finally runs; or, in a pure or deleted slot, the method.
    pub function: Option<MemberName>,
    /// Where what finally runs is, past thunks and stubs.
    pub function_address: Option<u64>,
    /// The subobject whose class declares `function`.
    pub owner: Option<usize>,
    pub thunk: Option<Thunk>,
    /// Other symbols of the same code.
    pub other_names: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Thunk {
    pub this: CallOffset,
    /// The address and value of the vcall offset that it reads.
    pub vcall: Option<(u64, i64)>,
    pub result: Option<CallOffset>,
    /// Read from its instructions, for lack of a name.
    pub is_decoded: bool,
}

impl Thunk {
    fn new(program: &Program, layout: &ClassLayout, from: i64, this: CallOffset) -> Option<Self> {
        let vcall = match this.stored_at {
            Some(at) => Some(layout.stored(&program.space, from.checked_add(this.fixed)?, at)?),
            None => None,
        };
        Some(Self { this, vcall, result: None, is_decoded: false })
    }

    /// What is added to `this` in all.
    pub fn total(&self) -> i64 {
        self.this.fixed.wrapping_add(self.vcall.map_or(0, |(_, value)| value))
    }
}

/// A name that the hierarchy allows in a slot.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    callee: &'a Callee,
    owner: Option<usize>,
    thunk: Option<Thunk>,
}

impl Candidate<'_> {
    fn identity(&self) -> (String, Option<Special>) {
        (self.callee.name.signature(), self.callee.name.special)
    }
}

fn is_decided(candidates: &[Candidate]) -> bool {
    candidates
        .first()
        .is_some_and(|first| candidates.iter().all(|it| it.identity() == first.identity()))
}

/// Keeps those that pass, unless none does.
fn prefer<'a>(candidates: &mut Vec<Candidate<'a>>, passes: impl Fn(&Candidate<'a>) -> bool) {
    if candidates.iter().any(&passes) {
        candidates.retain(passes);
    }
}

impl Program {
    /// Reads a table whose slots hold these addresses.
    pub(super) fn slots(
        &self,
        layout: &ClassLayout,
        point: AddressPoint,
        addresses: &[u64],
    ) -> Vec<Slot> {
        let codes: Vec<Arc<Code>> =
            addresses.iter().map(|address| self.code_at(*address)).collect();
        let mut all: Vec<Vec<Candidate>> = codes
            .iter()
            .map(|code| {
                code.callees.iter().filter_map(|it| self.candidate(layout, point, it)).collect()
            })
            .collect();
        pair_destructors(&mut all);
        for (index, candidates) in all.iter_mut().enumerate() {
            if !candidates.is_empty() && !is_decided(candidates) {
                self.ask_files(layout, point, index, candidates);
            }
        }
        eliminate(&mut all);
        let slot = |(index, mut candidates): (usize, Vec<Candidate>)| {
            let (address, code) = (addresses[index], &codes[index]);
            let mut slot = match final_overrider(layout, &mut candidates) {
                Some(chosen) => Slot {
                    kind: if chosen.thunk.is_some() { SlotKind::Thunk } else { SlotKind::Function },
                    symbol: Some(chosen.callee.symbol.clone()),
                    function: Some(chosen.callee.name.clone()),
                    function_address: chosen.thunk.is_none().then_some(code.address),
                    owner: chosen.owner,
                    thunk: chosen.thunk,
                    ..Slot::default()
                },
                None => self.unnamed(layout, point, index, address, &candidates),
            };
            // A destructor's two variants are one function to a reader.
            let is_own = |symbol: &String| {
                let mut callees =
                    code.callees.iter().filter(|it| it.symbol == *symbol && it.thunk.is_none());
                slot.symbol.as_ref() == Some(symbol)
                    || callees
                        .any(|it| slot.thunk.is_none() && Some(&it.name) == slot.function.as_ref())
            };
            if !matches!(slot.kind, SlotKind::Pure | SlotKind::Deleted) {
                slot.other_names = code.symbols.iter().filter(|it| !is_own(it)).cloned().collect();
            }
            Slot { address, ..slot }
        };
        all.into_iter().enumerate().map(slot).collect()
    }

    /// A function's class must be the subobject at which `this` arrives.
    fn candidate<'a>(
        &self,
        layout: &ClassLayout,
        point: AddressPoint,
        callee: &'a Callee,
    ) -> Option<Candidate<'a>> {
        let thunk = match &callee.thunk {
            Some(name) => Some(Thunk {
                result: name.result,
                ..Thunk::new(self, layout, point.offset, name.this)?
            }),
            None => None,
        };
        let arrives = point.offset.wrapping_add(thunk.map_or(0, |thunk| thunk.total()));
        let has_name = |index: &usize| {
            layout.subobjects[*index].class.name.as_deref() == Some(callee.name.scope())
        };
        let owner = layout.at(arrives).find(has_name);
        let is_known =
            layout.is_whole && layout.subobjects.iter().all(|it| it.class.name.is_some());
        let may_be_hidden = !is_known && layout.vptr_at(arrives).is_some() && !has_name(&0);
        (owner.is_some() || may_be_hidden).then_some(Candidate { callee, owner, thunk })
    }

    /// A relocation names the very function, and debug info knows which method has which slot.
    fn ask_files(
        &self,
        layout: &ClassLayout,
        point: AddressPoint,
        index: usize,
        candidates: &mut Vec<Candidate>,
    ) {
        let entry = layout.prefix.format.entry(&self.space, point.vptr, index as i64);
        let relocated = self.space.module_at(entry).and_then(|module| module.import_at(entry));
        prefer(candidates, |it| Some(it.callee.symbol.as_str()) == relocated);
        if let Some((_, method)) = self.method_in_slot(layout, point.offset, index) {
            candidates.retain(|it| it.callee.name.has_signature_of(&method));
        }
    }

    /// The final overrider of the method that debug info puts in a slot, and its subobject.
    pub(super) fn method_in_slot(
        &self,
        layout: &ClassLayout,
        offset: i64,
        index: usize,
    ) -> Option<(usize, MemberName)> {
        let (declarer, name) = layout.at(offset).find_map(|subobject| {
            let definition = self.definition(layout, subobject)?;
            let method =
                definition.class.methods.iter().find(|it| it.slot == Some(index as u64))?;
            Some((subobject, definition.name_of(method)?))
        })?;
        let derived = (0..layout.subobjects.len()).filter(|it| layout.contains(*it, declarer));
        let overriders = derived.filter_map(|subobject| {
            let definition = self.definition(layout, subobject)?;
            Some((subobject, definition.name_of(definition.virtual_like(&name)?)?))
        });
        overriders.max_by_key(|(subobject, _)| layout.subobjects[*subobject].parts.len())
    }

    fn unnamed(
        &self,
        layout: &ClassLayout,
        point: AddressPoint,
        index: usize,
        address: u64,
        left: &[Candidate],
    ) -> Slot {
        let kind = match address {
            0 => return Slot { kind: SlotKind::Null, ..Slot::default() },
            _ if self.is_pure_handler(address) => SlotKind::Pure,
            _ if self.is_deleted_handler(address) => SlotKind::Deleted,
            _ => {
                let is_plain = !left.is_empty() && left.iter().all(|it| it.thunk.is_none());
                let kind = if is_plain { SlotKind::Function } else { SlotKind::Unknown };
                let function_address = is_plain.then(|| self.code_at(address).address);
                return Slot { kind, function_address, ..Slot::default() };
            }
        };
        let (owner, function) = self.method_in_slot(layout, point.offset, index).unzip();
        Slot { kind, function, owner, ..Slot::default() }
    }

    /// Reads nameless code as a thunk, if it adjusts `this` to a derived subobject and jumps to
    /// one of that subobject's slots. `slots_at` gives the slots of the table at an offset.
    pub(super) fn decoded<'a>(
        &self,
        layout: &ClassLayout,
        from: i64,
        address: u64,
        slots_at: impl Fn(i64) -> &'a [Slot],
    ) -> Option<Slot> {
        let space = &self.space;
        let code = cpu::decode_thunk(space, space.arch().code_address(address))?;
        let this = CallOffset { fixed: code.fixed, stored_at: code.vcall_at };
        let thunk = Thunk { is_decoded: true, ..Thunk::new(self, layout, from, this)? };
        let arrives = from.wrapping_add(thunk.total());
        let is_derived =
            layout.at(arrives).any(|outer| layout.at(from).any(|it| layout.contains(outer, it)));
        let destination = self.code_at(code.target).address;
        let is_it = |slot: &&Slot| {
            slot.thunk.is_none() && self.code_at(slot.address).address == destination
        };
        let target = slots_at(arrives).iter().find(is_it)?;
        ((is_derived || !layout.is_whole) && cpu::cannot_adjust_result(space, destination)).then(
            || Slot {
                address,
                kind: SlotKind::Thunk,
                function: target.function.clone(),
                function_address: Some(destination),
                owner: target.owner,
                thunk: Some(thunk),
                ..Slot::default()
            },
        )
    }
}

/// A complete destructor is always followed by the deleting one, and by nothing else.
fn pair_destructors(all: &mut [Vec<Candidate>]) {
    let is = |special| move |it: &Candidate| it.callee.name.special == Some(special);
    let (complete, deleting) = (is(Special::CompleteDestructor), is(Special::DeletingDestructor));
    for index in 0..all.len() {
        let next = all.get(index + 1).cloned();
        match next.as_deref() {
            Some([]) => {}
            Some(next) if next.iter().all(deleting) => all[index].retain(complete),
            Some(next) if next.iter().any(deleting) => {}
            _ => prefer(&mut all[index], |it| !complete(it)),
        }
    }
}

/// A function has one slot in a table, so a name that is certain in one is ruled out in others.
fn eliminate(all: &mut [Vec<Candidate>]) {
    let is_plain = |it: &Candidate| it.thunk.is_none_or(|thunk| thunk.result.is_none());
    loop {
        let decided = all.iter().filter(|it| is_decided(it) && it.iter().all(is_plain));
        let taken: BTreeSet<_> = decided.map(|it| it[0].callee.name.signature()).collect();
        let before: usize = all.iter().map(Vec::len).sum();
        for candidates in all.iter_mut().filter(|it| !is_decided(it)) {
            let is_free = |it: &Candidate| !taken.contains(&it.callee.name.signature());
            prefer(candidates, |it| is_free(it) || !is_plain(it) || it.callee.name.is_destructor());
        }
        if all.iter().map(Vec::len).sum::<usize>() == before {
            return;
        }
    }
}

/// Of functions with one signature, the one in the most derived class.
fn final_overrider<'a>(
    layout: &ClassLayout,
    candidates: &mut Vec<Candidate<'a>>,
) -> Option<Candidate<'a>> {
    if !is_decided(candidates) {
        return None;
    }
    let depth = |it: &Candidate| it.owner.map_or(0, |owner| layout.subobjects[owner].parts.len());
    let deepest = candidates.iter().map(depth).max()?;
    candidates.retain(|it| depth(it) == deepest);
    prefer(candidates, |it| it.thunk.is_none());
    prefer(candidates, |it| it.thunk.is_some_and(|thunk| thunk.vcall.is_some()));
    let first = *candidates.first()?;
    candidates.iter().all(|it| it.callee.name == first.callee.name).then_some(first)
}
