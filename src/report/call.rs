//! One call, step by step.

use schemars::JsonSchema;
use serde::Serialize;

use super::object::Slot;
use super::{Address, Limits, Schema, SourceLine};

/// `vtbl call`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Call {
    pub schema: Schema,
    /// The pointer that the call is made through.
    pub address: Address,
    /// The class that it points at.
    #[serde(serialize_with = "super::as_words")]
    #[schemars(with = "String")]
    pub through: Through,
    /// The dynamic type.
    #[serde(rename = "type")]
    pub class: String,
    pub dispatch: Dispatch,
    /// Each change of the pointer before the call.
    pub conversions: Vec<Conversion>,
    /// Null for a static call.
    pub lookup: Option<Lookup>,
    /// What finally runs.
    pub function: Option<String>,
    pub function_address: Option<Address>,
    pub source: Option<SourceLine>,
    /// What the function receives. Null where nameless code may be a thunk.
    pub this: Option<Address>,
    /// The base's virtual function that a static call's method hides.
    pub hides: Option<String>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dispatch {
    Virtual,
    Static,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Conversion {
    pub to: String,
    pub added: i64,
    /// Where, from the vptr, that amount was read.
    pub vbase_at: Option<i64>,
    pub result: Address,
    /// The method is not in the pointer's class, so C++ would need a cast.
    pub is_downcast: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Lookup {
    pub vptr_address: Address,
    pub vptr: Address,
    pub slot_address: Address,
    pub slot: Slot,
}

/// What a call is made through.
#[derive(Clone, Debug)]
pub enum Through {
    Class(String),
    /// No known base starts at this offset of the object.
    UnknownBase {
        offset: i64,
    },
}
