//! One call, step by step.

use schemars::JsonSchema;
use serde::Serialize;

use super::object::Slot;
use super::show::Show;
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

/// `vtbl call`, with no arguments.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LineCalls {
    pub schema: Schema,
    /// Null without debug info. Only the call that the code is about to make is listed then.
    pub source: Option<SourceLine>,
    /// In the order of their code.
    pub calls: Vec<CallOnLine>,
    #[serde(flatten)]
    pub limits: Limits,
}

/// With neither `call` nor `report`, its object is not known.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CallOnLine {
    /// Of the instruction.
    pub address: Address,
    pub timing: Timing,
    pub slot: Option<u64>,
    /// As the source names it.
    pub method: Option<String>,
    /// What it reaches on a sound object.
    pub call: Option<Call>,
    /// What is wrong with any other.
    pub report: Option<Show>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Nothing that runs before it can change its object.
    Next,
    /// Other code runs first, and may.
    AfterOtherCode,
    /// The frame has gone past it.
    Past,
}

/// Why the calls on a line are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineRefusal {
    UnsupportedCpu,
    FrameNotFound,
    CodeNotRead,
}

/// `vtbl show` of a pointer to a member function.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MemberPointer {
    pub schema: Schema,
    /// The class that it is a member of.
    #[serde(rename = "type")]
    pub class: String,
    pub is_null: bool,
    /// Null unless the function is virtual.
    pub slot: Option<u64>,
    /// What a call first adds to `this`. The slot is one of the table there.
    pub adjustment: i64,
    /// For a virtual one, what the class itself has in the slot.
    pub function: Option<String>,
    #[serde(flatten)]
    pub limits: Limits,
}
