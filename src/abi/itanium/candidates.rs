//! Choosing, among the names of a slot's code, the one that belongs to this class and slot.
//!
//! Compilers and linkers fold identical functions, so `return 0;` can have a thousand names. Each
//! rule here drops the names that cannot be meant. A slot is named only if one function is left.

use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use super::code::{Callee, Code};
use super::thunks::thunk_from;
use crate::abi::{CallOffset, Class, ClassLayout, Thunk};
use crate::image::AddressSpace;
use crate::names::spelling::canonical;
use crate::names::{Special, stem};

/// Why a name is dropped. `VTBL_LOG=debug` shows it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Dropped {
    /// It is a thunk that reads a vcall offset which this class does not have.
    NoSuchVcallOffset,
    /// Its class is not where `this` arrives.
    ClassNotAtThis,
    DeletingDestructorFollows,
    NoDeletingDestructorFollows,
    RelocationNamesAnother,
    DebugInfoNamesAnother,
    RelativesNameAnother,
    InAnotherSlot,
    /// Two slots have this name alone, so the name of one of their functions was dropped.
    InTwoSlots,
    /// A covariant thunk is followed by a slot for its function.
    NoSlotOfItsFunction,
    Overridden,
    /// The function itself is at this address, so the thunk adjusts nothing.
    FunctionItselfFits,
    /// An overrider of a virtual base's function is reached by way of a vcall offset.
    VirtualThunkFits,
}

/// A name that the hierarchy allows in a slot.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub callee: &'a Callee,
    /// The subobject of the function's class. `None` if that may be among unknown bases.
    pub owner: Option<usize>,
    pub thunk: Option<Thunk>,
}

impl<'a> Candidate<'a> {
    /// A function's class must be the subobject at which `this` arrives from the vptr at `offset`.
    fn place(
        space: &AddressSpace,
        layout: &ClassLayout,
        offset: i64,
        callee: &'a Callee,
    ) -> Result<Self, Dropped> {
        let mut thunk = None;
        if let Some(name) = &callee.thunk {
            let adjusting =
                thunk_from(space, layout, offset, name.this).ok_or(Dropped::NoSuchVcallOffset)?;
            thunk = Some(Thunk { result: name.result, ..adjusting });
        }
        let arrives_at = offset.wrapping_add(thunk.map_or(0, |thunk| thunk.total()));

        let is_its_class =
            |index: usize| is_named(&layout.subobjects[index].class, callee.name.scope());
        let owner = layout.at(arrives_at).find(|&index| is_its_class(index));
        let may_be_unknown_base = || {
            !knows_every_class(layout) && layout.vptr_at(arrives_at).is_some() && !is_its_class(0)
        };
        if owner.is_none() && !may_be_unknown_base() {
            return Err(Dropped::ClassNotAtThis);
        }
        Ok(Self { callee, owner, thunk })
    }

    fn signature(&self) -> String {
        self.callee.name.signature()
    }

    fn is_complete_destructor(&self) -> bool {
        self.callee.name.special == Some(Special::CompleteDestructor)
    }

    fn is_deleting_destructor(&self) -> bool {
        self.callee.name.special == Some(Special::DeletingDestructor)
    }

    /// Whether it is what the function's own slot holds.
    fn is_plain(&self, function: &Candidate) -> bool {
        self.thunk.is_none() && self.callee.name == function.callee.name
    }

    pub fn adjusts_result(&self) -> bool {
        self.result().is_some()
    }

    fn result(&self) -> Option<CallOffset> {
        self.thunk?.result
    }
}

/// A class with no mangled name has its name from debug info, which may spell arguments otherwise.
fn is_named(class: &Class, scope: &str) -> bool {
    let Some(name) = &class.name else { return false };
    let may_be_respelt = class.mangled.is_none() && name.ends_with('>') && scope.ends_with('>');
    name == scope
        || (may_be_respelt && stem(name) == stem(scope) && canonical(name) == canonical(scope))
}

fn knows_every_class(layout: &ClassLayout) -> bool {
    layout.is_whole && layout.subobjects.iter().all(|subobject| subobject.class.name.is_some())
}

/// The names that are still possible in one slot.
pub(super) struct Candidates<'a> {
    /// The address of the slot itself.
    pub entry: u64,
    pub left: Vec<Candidate<'a>>,
}

impl<'a> Candidates<'a> {
    /// For the slot at `entry`, in the table of the vptr at `offset`.
    pub fn new(
        space: &AddressSpace,
        layout: &ClassLayout,
        offset: i64,
        entry: u64,
        code: &'a Code,
    ) -> Self {
        let mut left = Vec::new();
        for callee in &code.callees {
            match Candidate::place(space, layout, offset, callee) {
                Ok(candidate) => left.push(candidate),
                Err(reason) => log_dropped(entry, callee, reason),
            }
        }
        Self { entry, left }
    }

    /// Whether it is known which virtual function the slot is for, if not yet whose overrider.
    pub fn is_decided(&self) -> bool {
        let Some((first, others)) = self.left.split_first() else { return false };
        others.iter().all(|other| {
            other.callee.name.special == first.callee.name.special
                && other.signature() == first.signature()
        })
    }

    /// Drops those that fail, even if that is all of them.
    pub fn require(&mut self, reason: Dropped, passes: impl Fn(&Candidate<'a>) -> bool) {
        self.left.retain(|candidate| {
            let is_kept = passes(candidate);
            if !is_kept {
                log_dropped(self.entry, candidate.callee, reason);
            }
            is_kept
        });
    }

    /// Drops those that fail, unless that is all of them.
    pub fn prefer(&mut self, reason: Dropped, passes: impl Fn(&Candidate<'a>) -> bool) {
        if self.left.iter().any(&passes) {
            self.require(reason, passes);
        }
    }

    /// Of functions with one signature, the one in the most derived class.
    pub fn final_overrider(&mut self, layout: &ClassLayout) -> Option<Candidate<'a>> {
        if !self.is_decided() {
            return None;
        }
        let derivedness =
            |candidate: &Candidate| candidate.owner.map_or(0, |owner| layout.derivedness(owner));
        let most_derived = self.left.iter().map(derivedness).max()?;
        self.require(Dropped::Overridden, |candidate| derivedness(candidate) == most_derived);

        // Whether the result is adjusted does not follow from where `this` arrives.
        if self.agree_on(|candidate| candidate.result()) {
            self.prefer(Dropped::FunctionItselfFits, |candidate| candidate.thunk.is_none());
            self.prefer(Dropped::VirtualThunkFits, |candidate| {
                candidate.thunk.is_some_and(|thunk| thunk.vcall.is_some())
            });
        }

        let first = *self.left.first()?;
        let is_one_function = self.left.iter().all(|other| other.callee.name == first.callee.name);
        is_one_function.then_some(first)
    }

    /// Whether all are the function itself, or all are thunks that do the same.
    pub fn agree_on_thunk(&self) -> bool {
        self.agree_on(|candidate| candidate.thunk.map(|thunk| (thunk.this, thunk.result)))
    }

    fn agree_on<T: PartialEq>(&self, property: impl Fn(&Candidate) -> T) -> bool {
        self.left.windows(2).all(|pair| property(&pair[0]) == property(&pair[1]))
    }

    /// Whether one function is left, and one way to reach it.
    pub fn is_unambiguous(&self) -> bool {
        self.agree_on_thunk() && self.agree_on(|candidate| candidate.callee.name.clone())
    }
}

fn log_dropped(entry: u64, callee: &Callee, reason: Dropped) {
    debug!(symbol = ?callee.symbol, ?reason, "slot at {entry:#x}: name dropped");
}

/// A virtual destructor has two slots: the complete object destructor, and right after it the
/// deleting one (Itanium ABI 2.5.2).
pub(super) fn pair_destructors(table: &mut [Candidates]) {
    for index in 0..table.len() {
        let (slot, later) = table[index..].split_at_mut(1);
        let slot = &mut slot[0];
        let next = later.first().map(|next| &next.left[..]);
        match next {
            // The next slot has no name, and so may be anything.
            Some([]) => {}
            Some(next) if next.iter().all(Candidate::is_deleting_destructor) => {
                slot.require(Dropped::DeletingDestructorFollows, Candidate::is_complete_destructor);
            }
            Some(next) if next.iter().any(Candidate::is_deleting_destructor) => {}
            Some(_) | None => slot.prefer(Dropped::NoDeletingDestructorFollows, |candidate| {
                !candidate.is_complete_destructor()
            }),
        }
    }
}

/// A function has one slot in a table, so a name that is certain in one is ruled out in the others.
/// Only a destructor, and an overrider whose result needs adjusting, have more (Itanium ABI 2.5.2).
pub(super) fn rule_out_names_of_other_slots(table: &mut [Candidates]) {
    let count_left = |table: &[Candidates]| table.iter().map(|slot| slot.left.len()).sum::<usize>();
    loop {
        let taken: BTreeSet<String> = table
            .iter()
            .filter(|slot| slot.is_decided() && !slot.left.iter().any(Candidate::adjusts_result))
            .map(|slot| slot.left[0].signature())
            .collect();

        let count_before = count_left(table);
        for slot in table.iter_mut().filter(|slot| !slot.is_decided()) {
            slot.prefer(Dropped::InAnotherSlot, |candidate| {
                !taken.contains(&candidate.signature())
                    || candidate.adjusts_result()
                    || candidate.callee.name.is_destructor()
            });
        }
        if count_left(table) == count_before {
            return;
        }
    }
}

/// A function that returns a constant can be folded with its own covariant thunk. Such thunks fill
/// the slots that it inherits, and its own slot comes after them (Itanium ABI 2.5.2).
pub(super) fn separate_covariant_thunks(table: &mut [Candidates]) {
    for index in (0..table.len()).rev() {
        let (slot, later) = table[index..].split_at_mut(1);
        let slot = &mut slot[0];
        let covariant: Vec<Candidate> =
            slot.left.iter().copied().filter(Candidate::adjusts_result).collect();

        for thunk in covariant {
            let has_function =
                |slot: &Candidates| slot.left.iter().any(|other| other.is_plain(&thunk));
            if !has_function(slot) {
                continue;
            }
            if !later.iter().any(has_function) {
                slot.require(Dropped::NoSlotOfItsFunction, |other| {
                    other.callee.symbol != thunk.callee.symbol
                });
            } else if later.iter().any(|other| other.is_decided() && has_function(other)) {
                slot.require(Dropped::InAnotherSlot, |other| !other.is_plain(&thunk));
            }
        }
    }
}

/// What no two slots of a table have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    signature: String,
    is_deleting_destructor: bool,
    result: Option<CallOffset>,
}

impl Claim {
    fn of(candidate: &Candidate) -> Self {
        Self {
            signature: candidate.signature(),
            is_deleting_destructor: candidate.is_deleting_destructor(),
            result: candidate.result(),
        }
    }
}

/// The slots that claim the same function as another. That is what is left where a linker folds
/// two methods and keeps the name of only one.
pub(super) fn slots_with_one_name(table: &[Candidates]) -> Vec<usize> {
    let mut claimants = BTreeMap::<Claim, Vec<usize>>::new();
    for (index, slot) in table.iter().enumerate() {
        if slot.is_decided() && slot.agree_on(|candidate| candidate.result()) {
            claimants.entry(Claim::of(&slot.left[0])).or_default().push(index);
        }
    }
    claimants.into_values().filter(|slots| slots.len() > 1).flatten().collect()
}
