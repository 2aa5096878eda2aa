//! One function pointer of a virtual table.

mod cousins;
mod inherited;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::memo::Memo;
use crate::names::MemberName;
pub(super) use cousins::fill_same_slot;
pub(super) use inherited::{has_slot, own_group};

/// What related classes tell of one table. Each part is sought on first use.
#[derive(Default)]
pub(super) struct Relatives {
    /// What they have in the slots that are [`Slot::is_open`], by index.
    pub functions: OnceLock<BTreeMap<usize, MemberName>>,
    /// How many slots a sharer's class can have at most, by subobject.
    most_slots: Memo<usize, Option<usize>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SlotKind {
    Function,
    Thunk,
    Pure,
    Deleted,
    Null,
    /// Code that may be a function or a thunk.
    #[default]
    Unknown,
}

#[derive(Clone, Default)]
pub struct Slot {
    /// What the slot points at.
    pub address: u64,
    pub kind: SlotKind,
    /// Mangled.
    pub symbol: Option<String>,
    /// What finally runs; or, in a pure or deleted slot, the method.
    pub function: Option<MemberName>,
    /// Such as `write(int) const`, where the method is known but not the class that declares it.
    pub signature: Option<String>,
    /// Where what finally runs is, past thunks and stubs.
    pub function_address: Option<u64>,
    /// The subobject whose class declares `function`.
    pub owner: Option<usize>,
    pub thunk: Option<Thunk>,
    /// Other symbols of the same code.
    pub other_names: Vec<String>,
    /// It has no function, but related classes may tell what it is for.
    pub(super) is_open: bool,
    /// The slots of a table share this.
    pub(super) relatives: Option<Arc<Relatives>>,
}

impl Slot {
    pub(super) fn null() -> Self {
        Self { kind: SlotKind::Null, ..Self::default() }
    }

    /// Its `owner`, if that shows the class to have virtual functions. A destructor does not:
    /// clang can put a plain base's destructor in a derived class's slot.
    pub(super) fn declaring_subobject(&self) -> Option<usize> {
        if self.function.as_ref()?.is_destructor() { None } else { self.owner }
    }
}

/// Code that adjusts `this`, and perhaps the result, around a call of an overrider.
#[derive(Clone, Copy, Debug)]
pub struct Thunk {
    pub this: CallOffset,
    /// The address and value of the vcall offset that it reads.
    pub vcall: Option<(u64, i64)>,
    /// Set where the overrider has a covariant return type.
    pub result: Option<CallOffset>,
    /// Read from its instructions, for lack of a name.
    pub is_decoded: bool,
}

impl Thunk {
    /// What is added to `this` in all.
    pub fn total(&self) -> i64 {
        let stored = self.vcall.map_or(0, |(_, value)| value);
        self.this.fixed.wrapping_add(stored)
    }
}

/// What a thunk adds to a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallOffset {
    pub fixed: i64,
    /// Where, from the object's vptr, a second amount is stored.
    pub stored_at: Option<i64>,
}
