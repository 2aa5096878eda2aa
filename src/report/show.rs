//! What is at an address, and whether it is sound.

use schemars::JsonSchema;
use serde::Serialize;

use super::evidence::{Evidence, LikelyCause, PureCall};
use super::notes::Unchecked;
use super::object::Object;
use super::{Address, Limits, ModuleOffset, Schema, as_words};

/// `vtbl show`: one for each OBJECT, in order.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Show {
    pub schema: Schema,
    pub address: Address,
    pub verdict: Verdict,
    /// Null where no class can be established. For a broken object, what a surviving vptr says.
    pub object: Option<Object>,
    /// OBJECT as it was typed, unless it was an address.
    pub expression: Option<String>,
    /// The expression's type.
    pub static_type: Option<String>,
    /// The expression points at `address`; otherwise it is what lies there.
    pub is_pointer: bool,
    /// Why the verdict is not `valid`.
    pub explanation: Option<Explanation>,
    pub transition: Option<Transition>,
    /// Null where the address cannot be read.
    pub storage: Option<Storage>,
    /// The entries of a table that belongs to no known class.
    pub table: Vec<CodePointer>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The vptrs agree with each other, and nothing says that the storage is free.
    Valid,
    /// A constructor or destructor is running or has run.
    InTransition,
    /// Its lifetime is over, even if a vptr survives: the allocator or only weak_ptrs hold the
    /// storage, its frame or thread has ended, or its optional or variant has dropped it.
    Freed,
    /// A real object, but not of the expression's type, larger than its heap block, or with vptrs
    /// of unrelated classes.
    TypeMismatch,
    /// Inside an object, but not at a vptr.
    Interior,
    Null,
    Unmapped,
    /// The object or its vtable is in neither the dump nor the files at hand.
    NotDumped,
    ZeroedVptr,
    /// The vptr looks like a library's or another run's, and nothing is mapped there.
    DanglingVptr,
    /// The word points at code pointers that are no C++ vtable.
    ForeignTable,
    NotAVptr,
    /// It may be a sound object, but neither RTTI nor a symbol tells; or its class is past a limit;
    /// or its owner counts as empty while it may still be being built or destroyed.
    Unknown,
}

impl Verdict {
    /// Whether something was found amiss, which makes the exit status 1.
    pub fn is_wrong(self) -> bool {
        !matches!(self, Self::Valid | Self::Unknown)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Explanation {
    /// What is certain.
    #[serde(serialize_with = "as_words")]
    #[schemars(with = "String")]
    pub evidence: Evidence,
    #[schemars(with = "Option<String>")]
    pub likely_cause: Option<LikelyCause>,
    /// A `vtbl` command, without its source.
    #[schemars(with = "Option<String>")]
    pub next_command: Option<NextCommand>,
}

/// The command that would tell more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextCommand {
    Crash,
    Show(Address),
    Refs(Address),
    Layout(Address),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Transition {
    /// The class whose functions a virtual call now reaches.
    pub in_charge: Option<String>,
    /// The class of the complete object, where a vtable tells.
    pub complete: Option<String>,
    /// The calls that would be pure.
    #[schemars(with = "Vec<String>")]
    pub pure_calls: Vec<PureCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Storage {
    /// malloc has handed it out.
    Heap,
    /// malloc holds it.
    Free,
    Global,
    Stack,
    /// Whether it was freed was not checked.
    Unchecked {
        #[serde(serialize_with = "as_words")]
        #[schemars(with = "String")]
        reason: Unchecked,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct CodePointer {
    pub address: Address,
    /// Null unless exactly one function has this address.
    pub function: Option<String>,
    pub place: Option<ModuleOffset>,
}
