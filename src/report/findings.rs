//! Traps in classes, and changes between builds.

use schemars::JsonSchema;
use serde::Serialize;

use super::defect::{Defect, NotChecked};
use super::{Limits, Schema, SourceLine, as_words};

/// `vtbl check` and `vtbl diff`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Findings {
    pub schema: Schema,
    pub findings: Vec<Finding>,
    /// How many classes were examined.
    pub classes: usize,
    /// What could not be checked, and why.
    #[schemars(with = "Vec<String>")]
    pub unchecked: Vec<NotChecked>,
    #[serde(flatten)]
    pub limits: Limits,
}

impl Findings {
    /// Whether any of them sets the exit status.
    pub fn has_breaking(&self) -> bool {
        self.findings.iter().any(|finding| finding.breaks)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub class: String,
    #[serde(rename = "message", serialize_with = "as_words")]
    #[schemars(with = "String")]
    pub defect: Defect,
    /// The function concerned.
    pub function: Option<String>,
    pub source: Option<SourceLine>,
    /// False for a change that old callers survive. Only those that are true set the exit status.
    pub breaks: bool,
}

impl Finding {
    pub fn new(class: &str, defect: Defect) -> Self {
        Self {
            code: defect.code(),
            class: class.into(),
            defect,
            function: None,
            source: None,
            breaks: true,
        }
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
