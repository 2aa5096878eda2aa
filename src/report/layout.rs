//! An object, byte by byte.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Address, Limits, Schema};

/// `vtbl layout`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Layout {
    pub schema: Schema,
    #[serde(rename = "type")]
    pub class: String,
    /// Null if the name of a class was given.
    pub address: Option<Address>,
    pub size: Option<u64>,
    /// By offset.
    pub entries: Vec<Entry>,
    /// What the size is made of.
    pub totals: Totals,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Entry {
    pub offset: i64,
    /// In bytes. Null for a base, for part of a byte, and where it is not known.
    pub size: Option<u64>,
    /// Set for a bit-field, and for padding that is not whole bytes.
    pub bits: Option<Bits>,
    /// How many bases deep it lies.
    pub depth: usize,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Bits {
    /// Within the byte at `offset`, in the order in which the target fills it.
    pub first: u64,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    Base {
        class: String,
        found_by: Option<VbaseOffset>,
    },
    Vptr {
        value: Address,
    },
    Member {
        /// The class that declares it.
        class: String,
        name: Option<String>,
        #[serde(rename = "type")]
        type_name: String,
        has_vptr: bool,
    },
    Padding,
    /// Members and padding of a class that has no debug info.
    Unknown,
}

/// The entry through which the complete object finds a virtual base.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct VbaseOffset {
    /// Of the vptr in the object.
    pub vptr_offset: i64,
    /// From that vptr.
    pub at: i64,
    pub value: i64,
}

/// In bits, since bit-fields leave parts of bytes.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub vptr_bits: u64,
    pub member_bits: u64,
    pub padding_bits: u64,
    pub unknown_bits: u64,
}
