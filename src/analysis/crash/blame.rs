//! What the search for the cause of a crash works with, and what it finds.

use tracing::debug;

use crate::abi::Program;
use crate::analysis::operand::{Operand, StaticClass};
use crate::analysis::show::show;
use crate::analysis::source::static_type::StaticType;
use crate::analysis::verdict::examine;
use crate::cpu::{Frame, Functions, Traced};
use crate::memory::Memory;
use crate::report::crash::{Cause, Stage, VptrUse};
use crate::report::show::{Show, Verdict};

/// One thread's failure.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub program: &'a Program,
    pub memory: &'a Memory<'a>,
    pub functions: &'a Functions<'a>,
    /// From the one that failed on.
    pub frames: &'a [Frame],
}

/// The use of an object that failed.
pub(super) struct Blame<'a> {
    pub cause: Cause,
    /// The instruction that made the call, or read the object.
    pub at: Option<u64>,
    pub object: Option<Suspect>,
    /// What the code took it for, where the object itself is lost.
    pub lost_class: Option<StaticType>,
    /// The code's pointer to the object, to be followed further back.
    pub pointer: Option<Traced<'a>>,
    /// The member of the object that a bad pointer was read from.
    pub member: Option<String>,
    pub slot: Option<u64>,
    pub stage: Option<Stage>,
    pub vptr_use: Option<VptrUse>,
    /// The objects that a search found, since no register had `this`.
    pub candidates: Vec<u64>,
}

impl<'a> Blame<'a> {
    /// One of which nothing more is known yet.
    pub fn new(cause: Cause, at: Option<u64>) -> Self {
        Self {
            cause,
            at,
            object: None,
            lost_class: None,
            pointer: None,
            member: None,
            slot: None,
            stage: None,
            vptr_use: None,
            candidates: Vec::new(),
        }
    }

    /// One for code that needs a vptr where `pointer` points, which is `this` unless that is lost.
    pub fn on(
        cause: Cause,
        at: u64,
        pointer: Traced<'a>,
        this: Option<u64>,
        class: Option<StaticType>,
    ) -> Self {
        let blame = Self { pointer: Some(pointer), ..Self::new(cause, Some(at)) };
        match this {
            Some(this) => Self { object: Some(Suspect::polymorphic(this, class)), ..blame },
            None => Self { lost_class: class, ..blame },
        }
    }

    /// The same, for a call of this slot of the object.
    pub fn calling(self, slot: Option<u64>) -> Self {
        Self { object: self.object.map(|object| Suspect { slot, ..object }), slot, ..self }
    }

    pub fn class(&self) -> Option<&StaticType> {
        self.object.as_ref().map_or(&self.lost_class, |object| &object.class).as_ref()
    }
}

/// An address, and what the code took to be there.
#[derive(Clone)]
pub(super) struct Suspect {
    pub address: u64,
    pub class: Option<StaticType>,
    /// The code needs a vptr there, whether or not its class is known.
    pub needs_vptr: bool,
    /// The slot that it calls.
    pub slot: Option<u64>,
}

impl Suspect {
    pub fn polymorphic(address: u64, class: Option<StaticType>) -> Self {
        Self { address, class, needs_vptr: true, slot: None }
    }

    /// Storage of which nothing is known but that code has read it.
    pub fn plain(address: u64) -> Self {
        Self { address, class: None, needs_vptr: false, slot: None }
    }

    pub fn operand(&self) -> Operand {
        let name = self.class.as_ref().map(|class| class.name.clone());
        let is_sure = self.class.as_ref().is_some_and(|class| class.is_sure);
        let class = StaticClass { name: name.clone().filter(|_| is_sure), has_vptr: Some(true) };
        Operand {
            class: self.needs_vptr.then_some(class),
            written_type: name.map(|name| name + "*"),
            called_slot: self.slot,
            ..Operand::at(self.address)
        }
    }
}

impl Case<'_> {
    pub fn verdict(&self, suspect: &Suspect) -> Verdict {
        examine(self.program, self.memory, &suspect.operand()).0.verdict()
    }

    pub fn show(&self, suspect: &Suspect) -> Show {
        show(self.program, self.memory, &suspect.operand())
    }

    /// Whether the object is seen to be broken. One that the dump lacks is not.
    pub fn is_broken(&self, suspect: &Suspect) -> bool {
        let verdict = self.verdict(suspect);
        verdict.is_wrong() && verdict != Verdict::NotDumped
    }
}

/// A pointer as the report has it, where one that is lost is null. The log gets the reason.
pub(super) fn recovered(pointer: &Traced) -> Option<u64> {
    match pointer.number() {
        Ok(number) => Some(number),
        Err(reason) => {
            debug!(?reason, "a pointer is lost at {:#x}", pointer.activation.at);
            None
        }
    }
}

/// The value, if there is one and all of them are the same.
pub(super) fn agreed<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
