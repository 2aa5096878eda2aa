//! Traps in classes, and changes between builds.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Limits, Schema, SourceLine};

/// `vtbl check` and `vtbl diff`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Findings {
    pub schema: Schema,
    pub findings: Vec<Finding>,
    /// How many classes were examined.
    pub classes: usize,
    /// What could not be checked, and why.
    pub unchecked: Vec<String>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub class: String,
    pub message: String,
    /// The function concerned.
    pub function: Option<String>,
    pub source: Option<SourceLine>,
    /// False for a change that old callers survive. Only those that are true set the exit status.
    pub breaks: bool,
}

impl Finding {
    pub fn new(code: Code, class: &str, message: String) -> Self {
        Self { code, class: class.into(), message, function: None, source: None, breaks: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// A polymorphic base has a public destructor that is not virtual.
    NonVirtualDestructor,
    /// A method hides a base's virtual function instead of overriding it.
    HiddenVirtual,
    /// No input defines a class's vtable.
    MissingKeyFunction,
    /// Copies of one typeinfo do not compare equal.
    DuplicateTypeinfo,
    /// Modules were built from different versions of a class.
    VtableMismatch,
    SlotMoved,
    SlotRemoved,
    /// A base with a vptr is at another offset, or is gone.
    BaseMoved,
    ClassRemoved,
    SlotAdded,
}
