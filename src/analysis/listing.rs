//! Several objects, one to a line.

use super::limits::limits;
use super::operand::Operand;
use super::verdict::examine;
use crate::abi::Program;
use crate::memory::Memory;
use crate::memory::instance::{Instance, instance_at};
use crate::report::Address;
use crate::report::listing::{Gap, Listing, Locals, Reason, Row, State};
use crate::report::show::Storage;

/// What an expression means.
pub enum Subject {
    One(Operand),
    Several(Collection),
}

impl From<Operand> for Subject {
    fn from(operand: Operand) -> Self {
        Self::One(operand)
    }
}

/// The places where a value's type says that objects are.
#[derive(Default)]
pub struct Collection {
    pub expression: String,
    pub written_type: String,
    /// Its number of elements, if it is a container that tells.
    pub length: Option<u64>,
    /// It is a container or an array, or holds one.
    pub has_container: bool,
    pub entries: Vec<Entry>,
    /// There may be more than these.
    pub is_cut: bool,
    pub gaps: Vec<Gap>,
}

pub struct Entry {
    pub operand: Operand,
    /// False if its class may have no vptr, so that the lack of one means nothing.
    pub is_certain: bool,
}

pub struct Local {
    pub state: State,
    pub contents: Collection,
}

/// Those that should be polymorphic objects, or that turn out to be.
pub fn objects<'a>(
    program: &'a Program,
    collection: &'a Collection,
) -> impl Iterator<Item = &'a Operand> {
    let has_vptr = |entry: &Entry| {
        instance_at(program, program.space.arch().untagged(entry.operand.address)).is_ok()
    };
    let entries = collection.entries.iter();
    entries.filter(move |entry| entry.is_certain || has_vptr(entry)).map(|entry| &entry.operand)
}

pub fn list(program: &Program, memory: &Memory, collection: &Collection) -> Listing {
    Listing {
        expression: collection.expression.clone(),
        static_type: collection.written_type.clone(),
        length: collection.length,
        has_container: collection.has_container,
        rows: objects(program, collection).map(|operand| row(program, memory, operand)).collect(),
        is_cut: collection.is_cut,
        gaps: collection.gaps.clone(),
        limits: limits(program),
    }
}

pub fn list_locals(program: &Program, memory: &Memory, locals: &[Local]) -> Locals {
    let listed = |local: &Local| {
        let listing = list(program, memory, &local.contents);
        // What is not set yet is not broken.
        let is_garbage = listing.is_wrong() || !listing.gaps.is_empty() || listing.rows.is_empty();
        let is_lost = |gap: &Gap| matches!(gap.reason, Reason::NotInMemory);
        match local.state {
            _ if listing.rows.is_empty() && listing.gaps.iter().any(is_lost) => {
                (State::OptimizedOut, listing)
            }
            State::PerhapsNotSet if is_garbage => (State::NotReached, listing),
            state => (state, listing),
        }
    };
    Locals { variables: locals.iter().map(listed).collect(), limits: limits(program) }
}

fn row(program: &Program, memory: &Memory, operand: &Operand) -> Row {
    let (finding, storage) = examine(program, memory, operand);
    let verdict = finding.verdict();
    Row {
        expression: operand.text.clone().unwrap_or_default(),
        address: Address(operand.address),
        class: finding.instance.as_ref().map(Instance::label),
        verdict,
        is_empty: operand.empty_wrapper.is_some() && verdict.is_wrong(),
        is_unchecked: matches!(storage, Some(Storage::Unchecked { .. })),
    }
}
