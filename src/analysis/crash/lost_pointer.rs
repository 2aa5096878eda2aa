//! Finding where a bad pointer came from by its value, when the code no longer tells.

use std::iter::successors;
use std::rc::Rc;

use tracing::debug;

use super::blame::{Case, Suspect};
use super::holder::{is_broken_in_place, object_around};
use crate::analysis::source::site::is_in_runtime;
use crate::analysis::verdict::{Released, released_at};
use crate::debuggee::Fault;
use crate::report::show::Verdict;

/// How many of the innermost functions are asked for their object.
const MAX_DEPTH: usize = 12;
/// How far past a pointer an access through it may lie, or a little before it.
const REACH: u64 = 4096;
/// How much of an object is searched.
const MAX_OBJECT_SIZE: u64 = 64 << 10;

/// Whether a word is such garbage as no sound object holds.
pub(super) fn is_garbage(case: &Case, word: u64) -> bool {
    word >= REACH && case.program.space.word(word) == Err(Fault::Unmapped)
}

/// The free block whose link is `value`, and where that link is, if there is only one. An allocator
/// hides its links, so nothing but a read of that word gives such a number.
pub(super) fn free_block_with_link(case: &Case, value: u64) -> Option<(Suspect, u64)> {
    if !is_garbage(case, value) {
        return None;
    }
    let space = &case.program.space;
    let word = space.arch().word;
    let blocks = case.memory.heap.free_blocks();
    let starts = blocks.ranges().iter().map(|block| block.start);
    let places = starts.flat_map(|start| [(start, start), (start, start + word)]);
    let mut holding = places.filter(|(_, place)| space.word(*place) == Ok(value));

    let (Some((start, place)), None) = (holding.next(), holding.next()) else { return None };
    let Released::ToAllocator(block) = released_at(case.program, case.memory, place)? else {
        return None;
    };
    debug!("{value:#x} is the link at {place:#x}, and in no other free block");
    (!blocks.is_partial && block.has_link_at(place, word)).then(|| (Suspect::plain(start), place))
}

/// The broken object that a running function was given first, if it holds what faulted. That is
/// what is left to go by when the pointer has passed through iterators, or has been rounded.
pub(super) fn running_object_holding(case: &Case, fault: u64) -> Option<Suspect> {
    let first =
        case.frames.iter().position(|frame| !is_in_runtime(&case.program.space, frame.inside()))?;
    let innermost = case.functions.activation(&case.frames[first..]).ok();
    let functions = successors(innermost, |callee| Some(Rc::clone(callee.caller()?.0)));
    functions.take(MAX_DEPTH).find_map(|function| {
        let this = function.received(0);
        let (object, _) = object_around(case, &this, this.number().ok()?)?;
        (holds_pointer_to(case, &object, fault) && is_broken_in_place(case, &object))
            .then_some(object)
    })
}

fn holds_pointer_to(case: &Case, object: &Suspect, fault: u64) -> bool {
    let space = &case.program.space;
    let Some(class) = object.class.as_ref().and_then(|class| class.definition.as_ref()) else {
        return false;
    };
    let end = object.address.saturating_add(class.class.size.min(MAX_OBJECT_SIZE));
    let bytes = space.bytes(object.address..end);
    let mut near = space.arch().words(&bytes).filter(|word| word.abs_diff(fault) < REACH);
    // Sound objects hold null too, and so do freed ones. It tells only if the vptr is wiped as well.
    near.any(|word| {
        is_garbage(case, word) || (word == 0 && case.verdict(object) == Verdict::ZeroedVptr)
    })
}
