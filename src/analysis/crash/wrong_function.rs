//! A virtual call that reached a function which it was never meant to, and that failed further on.

use std::rc::Rc;

use tracing::debug;

use super::blame::{Blame, Case, Suspect};
use super::failed_call;
use crate::analysis::source::site::is_in_runtime;
use crate::analysis::verdict::{has_wrong_class, released_at};
use crate::cpu::{Activation, Certainty, Dispatch, Frame, Hop};
use crate::memory::instance::instance_at;
use crate::report::crash::Stage;

/// How many of the innermost calls are checked. A wrong function does not get far.
const MAX_DEPTH: usize = 8;

/// The outermost such call, since whatever it led to is no more than its effect.
pub(super) fn blame<'a>(case: &Case<'a>) -> Option<Blame<'a>> {
    // The runtime's own calls are sound, and its code is not read for them.
    let is_own = |frame: &Frame| !is_in_runtime(&case.program.space, frame.inside());
    let frames = &case.frames[case.frames.iter().position(is_own)?..];
    let count = frames.iter().take(MAX_DEPTH + 1).rposition(is_own)?;

    let mut hops: Vec<Hop> = Vec::new();
    let mut callee = case.functions.activation(frames).ok();
    for depth in 1..=count {
        let arrival = callee.as_deref().map(hops_to).unwrap_or_default();
        hops.extend(arrival.iter().rev().cloned());
        callee = match arrival.first() {
            Some(call) => Some(Rc::clone(&call.activation)),
            None => case.functions.activation(&frames[depth..]).ok(),
        };
    }
    hops.iter().rev().find_map(|hop| of_hop(case, hop, hop.dispatch?))
}

/// The call and the tail calls that are seen to have led to a function.
pub(super) fn hops_to<'a>(callee: &Activation<'a>) -> Vec<Hop<'a>> {
    match callee.arrival() {
        Some(route) if route.certainty > Certainty::Possible => route.hops.clone(),
        _ => Vec::new(),
    }
}

/// The slot holds what is running, so the object still has the vptr that the call went by.
fn of_hop<'a>(case: &Case<'a>, hop: &Hop<'a>, dispatch: Dispatch) -> Option<Blame<'a>> {
    let Dispatch { call, this, slot } = dispatch;
    let blame = failed_call::of_call(case, &hop.activation, &call, Some(this), Some(slot))?;
    let object = blame.object.as_ref()?;

    let is_wrong = if instance_at(case.program, this).is_ok() {
        let class = object.class.as_ref().and_then(|class| class.owner_of(case.program, slot));
        has_wrong_class(case.program, &Suspect { class, ..object.clone() }.operand())
    } else {
        released_at(case.program, case.memory, this).is_some()
    };
    debug!(is_wrong, "the call at {:#x} of slot {slot} on {this:#x} is running", call.address);
    is_wrong.then_some(Blame { stage: Some(Stage::Running), ..blame })
}
