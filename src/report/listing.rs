//! Several objects, one to a line. In JSON each has a whole `Show` instead.

use super::show::Verdict;
use super::{Address, Limits};
pub use crate::runtime::wrapper::container::Damage;

/// The objects in a container, an array or a plain struct.
pub struct Listing {
    pub expression: String,
    pub static_type: String,
    /// Its number of elements, if it is a container that tells.
    pub length: Option<u64>,
    pub has_container: bool,
    pub rows: Vec<Row>,
    /// There may be more than these.
    pub is_cut: bool,
    pub gaps: Vec<Gap>,
    pub limits: Limits,
}

impl Listing {
    pub fn is_wrong(&self) -> bool {
        self.rows.iter().any(|row| !row.is_empty && row.verdict.is_wrong())
    }
}

pub struct Row {
    pub expression: String,
    pub address: Address,
    /// For a broken object, what a surviving vptr says.
    pub class: Option<String>,
    pub verdict: Verdict,
    /// It is a wrapper that holds no polymorphic object.
    pub is_empty: bool,
    /// Whether it was freed could not be checked.
    pub is_unchecked: bool,
}

/// A value that could not be looked into.
#[derive(Clone, Debug)]
pub struct Gap {
    pub expression: String,
    pub reason: Reason,
}

impl Gap {
    /// Whether it may hide objects.
    pub fn is_unreadable(&self) -> bool {
        !matches!(self.reason, Reason::PastTheEnd)
    }
}

#[derive(Clone, Debug)]
pub enum Reason {
    Damaged(Damage),
    UnknownLayout,
    /// A wrapper's flag or index has no meaning, or cannot be read.
    UnknownState,
    NotInMemory,
    PrinterFailed(String),
    /// An iterator that points at no element.
    PastTheEnd,
    TooDeep,
}

impl From<Damage> for Reason {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

/// How far a local's value can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Set,
    /// An inner variable has the same name.
    Shadowed,
    /// It is declared on the current line, or the function has only just been entered.
    PerhapsNotSet,
    NotReached,
    OptimizedOut,
}

pub struct Locals {
    pub variables: Vec<(State, Listing)>,
    pub limits: Limits,
}
