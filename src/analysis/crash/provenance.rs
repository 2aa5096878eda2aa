//! Following a bad pointer back through the memory that it came from.
//!
//! The code tells where a value may have been loaded. That is believed only if the word there
//! still holds the value.

use std::cell::Cell;

use tracing::debug;

use crate::cpu::{Loaded, Source, Traced};

/// How many loads back a pointer is followed.
const MAX_LINKS: usize = 6;
/// How many copies are looked at for one load.
const MAX_STEPS: usize = 256;

/// A word of memory that a pointer was read from.
#[derive(Clone)]
pub(super) struct Link<'a> {
    pub load: Loaded<'a>,
    pub address: u64,
    /// What the word holds.
    pub content: u64,
}

/// Where a value came from.
pub(super) enum Provenance<'a> {
    Memory(Link<'a>),
    /// The code has it as a constant, or as the address of one of its variables.
    Code,
    /// It was computed or returned, or what it was read from has changed.
    Lost,
}

/// Of a pointer that is `number`.
pub(super) fn provenance<'a>(pointer: &Traced<'a>, number: u64) -> Provenance<'a> {
    Search { steps_left: Cell::new(MAX_STEPS) }.of(pointer, number)
}

/// The word that a pointer was read from, then the word that the pointer to that one was read from,
/// and so on. There are two such chains for a sum, as of an object and a virtual base's offset.
pub(super) fn chains<'a>(pointer: &Traced<'a>, number: u64) -> Vec<Vec<Link<'a>>> {
    let chain_from = |(term, number): (Traced<'a>, u64)| {
        let links = std::iter::successors(link_of(&term, number), |link| {
            let mut terms = link.load.place.terms(link.address).into_iter();
            // Of an object and an offset, the object is the greater.
            let (base, number) = terms.by_ref().max_by_key(|(_, number)| *number)?;
            link_of(&base, number)
        });
        links.take(MAX_LINKS).collect()
    };
    pointer.terms(number).into_iter().map(chain_from).collect()
}

fn link_of<'a>(pointer: &Traced<'a>, number: u64) -> Option<Link<'a>> {
    let Provenance::Memory(link) = provenance(pointer, number) else { return None };
    debug!("{number:#x} was read from {:#x}, at {:#x}", link.address, link.load.at);
    Some(link)
}

struct Search {
    steps_left: Cell<usize>,
}

impl Search {
    fn of<'a>(&self, pointer: &Traced<'a>, number: u64) -> Provenance<'a> {
        let Some(steps_left) = self.steps_left.get().checked_sub(1) else {
            return Provenance::Lost;
        };
        self.steps_left.set(steps_left);

        if pointer.value.as_constant().is_some() || pointer.is_in_frame() {
            let is_this = pointer.number() == Ok(number);
            return if is_this { Provenance::Code } else { Provenance::Lost };
        }
        if pointer.value.is_sum() {
            let terms = pointer.terms(number);
            let base = terms.iter().max_by_key(|(_, number)| *number);
            return base.map_or(Provenance::Lost, |(base, number)| self.of(base, *number));
        }

        // A word of the frame is only a stop on the way, if the way to it is known.
        let mut own_load = Provenance::Lost;
        let mut earlier = Vec::new();
        for source in pointer.sources() {
            match source {
                Source::Copied(copy) => earlier.push(self.of(&copy, number)),
                Source::Perhaps(copy) if copy.number().is_ok_and(|other| other != number) => {}
                Source::Perhaps(copy) => earlier.push(self.of(&copy, number)),
                Source::Loaded(load) => own_load = verified(load, number),
                Source::Returned { .. } => {}
            }
        }
        earlier.retain(|found| !matches!(found, Provenance::Lost));
        match earlier.first().map(Provenance::address) {
            Some(first) if earlier.iter().all(|found| found.address() == first) => {
                earlier.swap_remove(0)
            }
            _ => own_load,
        }
    }
}

impl Provenance<'_> {
    fn address(&self) -> Option<u64> {
        match self {
            Self::Memory(link) => Some(link.address),
            Self::Code | Self::Lost => None,
        }
    }
}

fn verified(load: Loaded<'_>, number: u64) -> Provenance<'_> {
    let space = load.place.activation.space();
    let content = space.arch().offset(number, load.added.wrapping_neg());
    match load.place.number() {
        Ok(address) if load.size == space.arch().word && space.word(address) == Ok(content) => {
            Provenance::Memory(Link { load, address, content })
        }
        _ => Provenance::Lost,
    }
}
