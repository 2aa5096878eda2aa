//! The evidence behind a finding of `check` or `diff`. `render` has the words.

use serde::{Serialize, Serializer};

use super::findings::Code;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Defect {
    NonVirtualDestructor {
        class: String,
        /// The classes whose destructors a `delete` would skip.
        derived: Vec<String>,
        leaked: Vec<OwningMember>,
    },
    HiddenVirtual {
        method: String,
        hidden: String,
        difference: SignatureDifference,
    },
    MissingKeyFunction {
        class: String,
        /// The functions that may be the key one, likeliest first.
        candidates: Vec<String>,
    },
    DuplicateTypeinfo {
        class: String,
        modules: Vec<String>,
    },
    VtableMismatch {
        class: String,
        disagreement: Disagreement,
    },
    ClassRemoved {
        class: String,
    },
    /// The table at `offset` is gone. `base` is its class, where that is known.
    BaseLostVptr {
        class: String,
        base: Option<String>,
        offset: i64,
    },
    BaseMoved {
        class: String,
        base: Option<String>,
        from: i64,
        to: i64,
    },
    /// In this and the next two, `table` names the base of a secondary table.
    SlotMoved {
        function: String,
        from: usize,
        to: usize,
        table: Option<String>,
        reached: Reached,
    },
    SlotRemoved {
        function: String,
        slot: usize,
        table: Option<String>,
        reached: Reached,
    },
    SlotAdded {
        function: String,
        slot: usize,
        table: Option<String>,
    },
    /// The new slots have no names, so they could be anywhere.
    TableGrew {
        from: usize,
        to: usize,
    },
    /// No named function is gone, yet there are fewer slots. `reached` is for the last old one.
    TableShrank {
        from: usize,
        to: usize,
        reached: Reached,
    },
}

impl Defect {
    pub fn code(&self) -> Code {
        match self {
            Self::NonVirtualDestructor { .. } => Code::NonVirtualDestructor,
            Self::HiddenVirtual { .. } => Code::HiddenVirtual,
            Self::MissingKeyFunction { .. } => Code::MissingKeyFunction,
            Self::DuplicateTypeinfo { .. } => Code::DuplicateTypeinfo,
            Self::VtableMismatch { .. } => Code::VtableMismatch,
            Self::ClassRemoved { .. } => Code::ClassRemoved,
            Self::BaseLostVptr { .. } | Self::BaseMoved { .. } => Code::BaseMoved,
            Self::SlotMoved { .. } => Code::SlotMoved,
            Self::SlotRemoved { .. } | Self::TableShrank { .. } => Code::SlotRemoved,
            Self::SlotAdded { .. } | Self::TableGrew { .. } => Code::SlotAdded,
        }
    }
}

/// A data member whose destructor has work to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OwningMember {
    pub class: String,
    pub name: String,
    pub type_name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SignatureDifference {
    Parameters,
    Qualifiers,
}

/// How two modules see one class differently.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Disagreement {
    /// Each has another function, given by its signature, in one slot.
    Slot {
        slot: usize,
        signatures: [InModule<String>; 2],
    },
    SlotCount([InModule<usize>; 2]),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InModule<T> {
    pub module: String,
    pub value: T,
}

/// What an old caller of some slot reaches in the new build.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reached {
    Function(String),
    Nameless,
    NamelessPure,
    PastTheEnd,
}

/// A check that could not run, and on what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotChecked {
    /// The classes of these files, which have no debug info.
    FilesWithoutDebugInfo(Vec<String>),
    /// The classes that derive from these, which debug info only declares.
    DeclaredBases(Vec<String>),
    /// The key functions of these classes, which may belong to another library.
    ClassesOfOthers(Vec<String>),
    /// Any key function, since the symbols of this file cannot be read.
    DamagedSymbols(String),
    /// Moves among nameless slots, in so many of all the classes that were compared.
    NamelessSlots { affected: usize, compared: usize },
    /// The old build has no class to compare.
    NoOldVtables,
}

impl Serialize for NotChecked {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        super::as_words(self, serializer)
    }
}
