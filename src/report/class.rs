//! Classes, with no instance.

use schemars::JsonSchema;
use serde::Serialize;

use super::object::Object;
use super::{Address, Limits, Schema};

/// `vtbl class NAME`: one for each class of that name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Class")]
pub struct ClassReport {
    pub schema: Schema,
    /// As `show` would give it for an instance.
    pub object: Object,
    pub module: String,
    #[serde(rename = "abstract")]
    pub is_abstract: bool,
    /// The classes with a vtable that derive from it, directly or not.
    pub derived: Vec<String>,
    pub vtt: Vec<VttEntry>,
    pub construction_vtables: Vec<ConstructionVtable>,
    /// Set if `show` was given the value of one of its vptrs.
    pub asked_vptr: Option<AskedVptr>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct AskedVptr {
    pub value: Address,
    /// Where an object has that vptr.
    pub offset: i64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VttEntry {
    pub vptr: Address,
    /// The class that is in charge while an object holds this vptr.
    pub class: String,
    /// Of the vptr within that class.
    pub offset: i64,
    pub is_construction: bool,
}

/// The tables that a base uses while this class is built or destroyed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConstructionVtable {
    /// Of the base in the class.
    pub offset: Option<i64>,
    pub object: Object,
}

/// `vtbl class`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ClassList {
    pub schema: Schema,
    /// By name.
    pub classes: Vec<Listed>,
    /// The main file is stripped, so vtables that have no RTTI or are relative are not found.
    pub may_lack_classes: bool,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Listed {
    #[serde(rename = "type")]
    pub class: String,
    /// Direct ones, by RTTI.
    pub bases: Vec<String>,
    pub module: String,
    pub vptr: Address,
    /// The vtable may as well serve the class as a base while a derived class is built.
    pub may_be_base: bool,
}

/// Why a class that has a vtable is not shown.
#[derive(Debug, PartialEq, Eq)]
pub enum UnreadableClass {
    PastLimit { class: String, max_bases: usize, max_entries: u64 },
    NotDumped { class: String },
    Damaged { class: String },
}
