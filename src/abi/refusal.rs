//! Why a word is not taken for a vptr.

use crate::debuggee::Fault;

/// A [`Refusal`], as far as upper layers tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoVtable {
    /// What it points at is no virtual table.
    NotOne,
    /// It points into a module, at bytes that are not at hand.
    NotDumped,
    /// It has the shape of a vtable without RTTI, and no symbol tells.
    Nameless,
    /// The class is past [`super::MAX_SUBOBJECTS`] or [`super::MAX_ENTRIES`].
    TooLarge,
}

/// The check that a candidate vptr failed. `VTBL_LOG=debug` shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    // Where it points.
    NotInModule,
    /// It points at mapped memory, and the dump does not tell which of that is modules.
    ModulesUnknown,
    Misaligned,
    /// The symbol around it is no vtable.
    InsideOtherSymbol,
    /// It has no symbol, and is in code or among the variables.
    NotConstantData,

    // The two entries before it.
    /// It is too near the start of its symbol for those to fit.
    NoRoomForPrefix,
    PrefixUnreadable(Fault),
    OffsetToTopTooLarge,
    Typeinfo(NoClass),
    /// With neither RTTI nor a symbol, it looks like a table, and the module is stripped.
    Nameless,
    /// With neither RTTI nor a symbol, nothing speaks for a table.
    NoTypeinfoOrSymbol,
    /// No code follows, nor does the class have the virtual bases that would explain that.
    NoSlots,
    /// It is inside a vtable without RTTI, but not where a table's slots begin.
    NotAddressPoint,

    // The rest of its group.
    NoPrimaryTable,
    /// The base at this offset has virtual bases, but no table that leads to them.
    NoTableAt(i64),
    VbaseOffsetUnreadable,
    BaseOffsetTooLarge,
    VirtualBaseInTwoPlaces,
    OwnBase,
    TooManyEntries,
    TooManyTables,
    TooManySubobjects,
}

/// Why an address does not lead to a class by way of RTTI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NoClass {
    /// It is in a module, but its bytes are not at hand and no symbol names it.
    Absent,
    /// It is something else than the typeinfo of a class.
    NotTypeinfo,
    /// It starts as the typeinfo of a class, but no compiler would write the rest.
    Damaged(Damage),
    /// As far as the limit it is sound, and it was not read to its end.
    PastLimit(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Damage {
    CutShort(Fault),
    BaseIsNoClass,
    OwnBase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Limit {
    DirectBases,
    Depth,
}

impl From<Refusal> for NoVtable {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::ModulesUnknown
            | Refusal::PrefixUnreadable(Fault::NotDumped)
            | Refusal::Typeinfo(
                NoClass::Absent | NoClass::Damaged(Damage::CutShort(Fault::NotDumped)),
            ) => Self::NotDumped,

            Refusal::Nameless => Self::Nameless,

            Refusal::TooManyEntries
            | Refusal::TooManyTables
            | Refusal::TooManySubobjects
            | Refusal::Typeinfo(NoClass::PastLimit(_)) => Self::TooLarge,

            Refusal::NotInModule
            | Refusal::Misaligned
            | Refusal::InsideOtherSymbol
            | Refusal::NotConstantData
            | Refusal::NoRoomForPrefix
            | Refusal::PrefixUnreadable(Fault::Unmapped)
            | Refusal::OffsetToTopTooLarge
            | Refusal::Typeinfo(NoClass::NotTypeinfo | NoClass::Damaged(_))
            | Refusal::NoTypeinfoOrSymbol
            | Refusal::NoSlots
            | Refusal::NotAddressPoint
            | Refusal::NoPrimaryTable
            | Refusal::NoTableAt(_)
            | Refusal::VbaseOffsetUnreadable
            | Refusal::BaseOffsetTooLarge
            | Refusal::VirtualBaseInTwoPlaces
            | Refusal::OwnBase => Self::NotOne,
        }
    }
}
