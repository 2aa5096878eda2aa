//! The broken object that a bad pointer was read from.
//!
//! That it is broken now is not enough. It may have been freed after the read, with a pointer in it
//! that was bad all along.

use tracing::debug;

use super::blame::{Case, Suspect};
use super::lost_pointer::{free_block_with_link, is_garbage};
use super::provenance::{Link, Provenance, chains, provenance};
use super::running::is_special_running;
use crate::analysis::members::has_vptr;
use crate::analysis::source::declarations::{Pointee, pointees};
use crate::analysis::source::static_type::StaticType;
use crate::analysis::verdict::{Released, released_at};
use crate::cpu::Traced;
use crate::report::show::Verdict;

pub(super) struct Holder {
    pub object: Suspect,
    /// Where the pointer is in it.
    pub pointer_at: u64,
    /// The instruction that read it.
    pub read_by: Option<u64>,
    /// Such as `queue.head`.
    pub member: Option<String>,
}

/// The broken objects that are shown to have passed on a pointer that is `number`, the nearest first.
pub(super) fn broken_holders<'a>(
    case: &Case<'a>,
    pointer: &Traced<'a>,
    number: u64,
) -> Vec<Holder> {
    let chains = chains(pointer, number);
    let mut found = chains.iter().map(|chain| broken_along(case, chain));
    if let Some(holders) = found.find(|holders| !holders.is_empty()) {
        return holders;
    }

    let terms = pointer.terms(number).into_iter();
    let lost = terms.filter(|(term, number)| matches!(provenance(term, *number), Provenance::Lost));
    let by_value = lost.filter_map(|(_, number)| free_block_with_link(case, number));
    by_value
        .map(|(object, pointer_at)| Holder { object, pointer_at, read_by: None, member: None })
        .collect()
}

fn broken_along<'a>(case: &Case<'a>, chain: &[Link<'a>]) -> Vec<Holder> {
    let mut holders = Vec::new();
    let mut is_adjacent = true;
    for link in chain {
        let released = released_at(case.program, case.memory, link.address);
        let is_allocators_word = matches!(&released, Some(Released::ToAllocator(block))
            if block.has_link_at(link.address, case.program.space.arch().word));
        // Anything else in it is as the program left it, and may lead to any sound object.
        let holder = if is_allocators_word || (is_adjacent && was_read_when_broken(case, link)) {
            broken_at(case, link, released)
        } else {
            None
        };
        debug!(is_allocators_word, is_broken = holder.is_some(), "judged {:#x}", link.address);
        is_adjacent = holder.is_some();
        holders.extend(holder);
    }
    holders
}

/// Either nothing has run since the read, or the word is such garbage as no sound object holds.
fn was_read_when_broken(case: &Case, link: &Link) -> bool {
    is_garbage(case, link.content) || link.load.is_fresh()
}

fn broken_at<'a>(case: &Case<'a>, link: &Link<'a>, released: Option<Released>) -> Option<Holder> {
    if link.load.place.is_in_frame() {
        return None;
    }
    let declared = object_around(case, &link.load.place, link.address);
    let (object, member) = match (declared, released) {
        (Some((object, member)), Some(_)) if case.verdict(&object) == Verdict::Freed => {
            (object, member)
        }
        (_, Some(released)) => (untyped(link, &released), None),
        (Some((object, member)), None) if is_broken_in_place(case, &object) => (object, member),
        (_, None) => return None,
    };
    Some(Holder { object, pointer_at: link.address, read_by: Some(link.load.at), member })
}

/// The object in released storage that no declaration describes.
fn untyped(link: &Link, released: &Released) -> Suspect {
    let bases = link.load.place.terms(link.address).into_iter().map(|(_, number)| number);
    let base = bases.max().filter(|base| *base <= link.address).unwrap_or(link.address);
    let address = match released {
        Released::ToAllocator(block) => base.max(block.range.start),
        Released::WithFrame { .. } => base,
    };
    Suspect::plain(address)
}

/// While its constructor or destructor runs, an object's vptr is rightly not that of its class.
pub(super) fn is_broken_in_place(case: &Case, object: &Suspect) -> bool {
    if !object.needs_vptr {
        return case.verdict(object) == Verdict::Freed;
    }
    case.is_broken(object) && !is_special_running(case, object)
}

/// The object that declarations put around `address`, which `place` is, and the member there.
/// It is the outermost one with a vptr, or else the outermost of all.
pub(super) fn object_around(
    case: &Case,
    place: &Traced,
    address: u64,
) -> Option<(Suspect, Option<String>)> {
    let base = place.terms(address).into_iter().max_by_key(|(_, number)| *number);
    let (base, base_number) = base.unwrap_or((place.clone(), address));
    let distance = address.wrapping_sub(base_number) as i64;

    let places = pointees(case.program, &base).into_iter();
    let found =
        places.filter_map(|start| declared_around(case, &start.further(distance)?, address));
    // The nearest declaration is the first, and wins a tie.
    found.min_by_key(|(object, member)| (!object.needs_vptr, object.address, member.is_none()))
}

fn declared_around(
    case: &Case,
    place: &Pointee,
    address: u64,
) -> Option<(Suspect, Option<String>)> {
    let around = place.surroundings(case.program);
    let polymorphic = around.classes.iter().position(|(class, _)| has_vptr(case.program, class));
    let depth = polymorphic.unwrap_or(0);
    let (class, offset) = match (around.classes.get(depth), around.declared) {
        (Some((class, offset)), _) => (StaticType::defined(class.clone(), place), *offset),
        (None, Some((class, offset))) => {
            (StaticType::declared(place.debug_info.qualified_name(class), place), offset)
        }
        (None, None) => return None,
    };

    let needs_vptr = polymorphic.is_some()
        || class.is_declared_with_vtable(case.program, case.frames[0].inside());
    let address = case.program.space.arch().offset(address.wrapping_sub(offset), 0);
    let members = around.members.get(depth..).filter(|members| !members.is_empty());
    Some((
        Suspect { address, class: Some(class), needs_vptr, slot: None },
        members.map(|path| path.join(".")),
    ))
}
