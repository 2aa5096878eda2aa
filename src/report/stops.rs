//! Breakpoints and watchpoints on one object, and what a watchpoint has seen.

use schemars::JsonSchema;
use serde::Serialize;

use super::crash::Site;
use super::{Address, Limits, ModuleOffset, Schema, SourceLine};

/// `vtbl break`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Breakpoints {
    pub schema: Schema,
    /// The only object that they stop for. Null where they stop in every override.
    pub only_for: Option<Subject>,
    pub breakpoints: Vec<Breakpoint>,
    #[serde(flatten)]
    pub limits: Limits,
}

/// A complete object.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Subject {
    #[serde(rename = "type")]
    pub class: String,
    pub address: Address,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Breakpoint {
    /// The debugger's own.
    pub number: u64,
    #[serde(flatten)]
    pub code: Code,
    /// `this` may be either of the first two arguments, so the condition accepts both.
    pub tests_two_arguments: bool,
}

/// Code that a virtual call enters.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Code {
    pub function: Option<String>,
    pub place: Option<ModuleOffset>,
    pub source: Option<SourceLine>,
    /// It is a thunk that has its own copy of the function.
    pub is_thunk: bool,
    /// Other functions have the same code, and stop there too.
    pub is_folded: bool,
}

/// `vtbl watch`
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Watchpoints {
    pub schema: Schema,
    pub watched: Subject,
    pub watchpoints: Vec<Watchpoint>,
    /// The offsets of the vptrs for which no hardware watchpoint was left.
    pub unwatched: Vec<i64>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Watchpoint {
    /// The debugger's own.
    pub number: u64,
    /// Of the vptr in the complete object.
    pub offset: i64,
}

/// What `vtbl watch` prints each time that one of its watchpoints stops the program.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VptrWrite {
    pub schema: Schema,
    /// The object as it was when the watch began.
    pub watched: Subject,
    /// Of the vptr in that object.
    pub offset: i64,
    pub change: Change,
    /// What is there now.
    pub value: Address,
    /// The class whose vptr that is.
    pub new_type: Option<String>,
    /// The code that wrote it or, for the runtime's code, the program's call of that.
    pub writer: Site,
    /// The runtime's function that `writer` called.
    pub through: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A destructor has stored a vptr.
    Destroyed,
    /// A constructor has stored a vptr.
    Constructed,
    /// Code with no such name has stored the vptr of a base, as an inlined destructor does.
    BecameBase,
    /// Code with no such name has stored another vptr, as an inlined constructor or a copy does.
    Replaced,
    /// The write came from inside `free`.
    Freed,
    /// The storage had been given up before this write.
    Reused,
    Overwritten,
}

/// Why nothing was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopRefusal {
    NotLive,
    UnsupportedCpu,
    NoVirtualFunctions {
        class: String,
    },
    /// The slot is pure, deleted or null, or the function was only ever inlined.
    NoCode {
        method: String,
    },
    NoOverrides {
        class: String,
        method: String,
    },
    NoWatchpointLeft,
    ThreadGone,
    Unreadable,
}
