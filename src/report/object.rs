//! An object or a class, with its tables.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Address, ModuleOffset, SourceLine};

/// A complete object. In a report on a class, the addresses that only an instance has are null.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Object {
    /// The dynamic type. Null where its name is in a missing file, or folded with others.
    #[serde(rename = "type")]
    pub class: Option<String>,
    pub address: Option<Address>,
    pub size: Option<u64>,
    pub typeinfo: Option<Address>,
    /// The symbol of the vtable group.
    pub symbol: Option<String>,
    /// The object itself and every known base, a virtual base once.
    pub subobjects: Vec<Subobject>,
    /// False where neither RTTI nor debug info tells all the bases.
    pub bases_known: bool,
    /// Set where the tables may as well be those of a base while a derived class is built or
    /// destroyed.
    pub may_be_base: Option<MayBeBase>,
    /// Set where `type` is null because the compiler may have merged the vtables of other classes
    /// into the one of this class.
    pub vtable_of: Option<String>,
    /// True where a slot shows that folded functions have kept only one of their names. Any slot may
    /// then have the name of another function with the same code, and an override seem inherited.
    pub has_lost_names: bool,
    /// One for each vptr, by offset.
    pub vtables: Vec<Vtable>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MayBeBase {
    /// The derived class. Null where several fit.
    pub of: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Subobject {
    pub class: Option<String>,
    pub offset: i64,
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    /// Null where nothing tells, as for what may be an empty base that lies at a vptr.
    pub has_vptr: Option<bool>,
    /// Its direct bases, as positions in `subobjects`.
    pub bases: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Vtable {
    /// Of the vptr in the complete object.
    pub offset: i64,
    pub offset_to_top: i64,
    /// The classes that share the vptr, most derived first.
    pub classes: Vec<String>,
    /// Bases at this offset that either share the vptr or are empty.
    pub possible_classes: Vec<String>,
    pub vptr: Address,
    /// What the object holds instead of `vptr`, if that is something else.
    pub found: Option<Address>,
    /// The entries before the offset to top, nearest first.
    pub offsets: Vec<Offset>,
    pub slots: Vec<Slot>,
    pub end: TableEnd,
}

/// How well the number of a table's slots is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TableEnd {
    Exact,
    /// Zeros follow the last slot, and they may be null slots.
    NullsMayFollow,
    /// The last slots may belong to something else.
    Unknown,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Offset {
    pub kind: OffsetKind,
    /// From the vptr.
    pub at: i64,
    pub value: i64,
    /// The virtual base that a vbase offset leads to.
    pub class: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OffsetKind {
    Vbase,
    Vcall,
    /// Either of those; or, if it is 0 and outermost, a null slot of the table before.
    Unknown,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Slot {
    pub index: usize,
    /// What the slot points at. For a file on its own, 0 where another file defines that.
    pub address: Address,
    pub kind: SlotKind,
    /// What finally runs, as c++filt spells it. For a pure or deleted slot, the method; only its
    /// signature where its class is not known.
    pub function: Option<String>,
    pub destructor: Option<Destructor>,
    pub thunk: Option<Thunk>,
    /// The mangled name of the code at `address`.
    pub symbol: Option<String>,
    /// Where `address` is in its file.
    pub place: Option<ModuleOffset>,
    /// Where `function` is, past any thunk or PLT stub.
    pub function_address: Option<Address>,
    pub function_place: Option<ModuleOffset>,
    pub source: Option<SourceLine>,
    pub origin: Option<Origin>,
    /// The base's function that `function` overrides. Null also where that base is not known.
    pub overrides: Option<String>,
    /// Other names of the same code. If `function` is null, nothing chooses among them.
    pub other_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SlotKind {
    Function,
    Thunk,
    Pure,
    Deleted,
    Null,
    /// Code that could not be told from a thunk, for lack of a name of its own.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Destructor {
    Complete,
    Deleting,
}

/// How the function relates to the dynamic type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    New,
    Inherited,
    Override,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Thunk {
    /// `this_fixed` plus the vcall offset, for this object.
    pub this_total: i64,
    pub this_fixed: i64,
    /// Set for a virtual thunk.
    pub vcall: Option<Vcall>,
    pub this_in: Option<Address>,
    pub this_out: Option<Address>,
    /// The class whose code expects `this_out`.
    pub arrives_in: Option<String>,
    /// Set for a covariant thunk.
    #[serde(rename = "return")]
    pub result: Option<ReturnAdjustment>,
    /// It was read from instructions, for lack of a name.
    pub decoded: bool,
}

/// The vcall offset that a thunk reads after adding `this_fixed`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Vcall {
    /// From the vptr.
    pub at: i64,
    pub address: Address,
    pub value: i64,
}

/// What is added to a returned pointer that is not null.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ReturnAdjustment {
    /// Where, from the returned object's vptr, a vbase offset is read and added first.
    pub vbase_at: Option<i64>,
    pub fixed: i64,
}
