//! A call that reached the runtime's handler for pure virtual functions.

use std::rc::Rc;

use tracing::debug;

use super::blame::{Blame, Case, Suspect, agreed, recovered};
use super::failed_call;
use super::pure_search::objects_with_pure_slot;
use super::slots::pure_slots;
use crate::analysis::source::static_type::{AtPlace, StaticType};
use crate::analysis::verdict::{has_wrong_class, released_at};
use crate::cpu::{self, Activation, Certainty, Frame, Route};
use crate::debuggee::Registers;
use crate::report::crash::Cause;

/// `callers` are the frames above the handler's.
pub(super) fn blame<'a>(case: &Case<'a>, callers: &'a [Frame]) -> Blame<'a> {
    let routes = match case.functions.activation(callers) {
        // The handler has run since, and overwritten the registers.
        Ok(caller) => cpu::routes(
            &caller,
            &|target| case.program.is_pure_handler(target),
            &Registers::default(),
        ),
        Err(reason) => {
            debug!(?reason, "the handler's caller is not read");
            Vec::new()
        }
    };
    let blame = failed_call::ending(case, &routes)
        .or_else(|| of_devirtualised(case, &routes))
        .unwrap_or_else(|| by_search(case, callers, &routes));
    Blame { cause: Cause::PureVirtualCall, ..blame }
}

/// A compiler that sees that a call must be pure calls the handler directly. The first argument
/// is then believed only if it is an object with a pure slot.
fn of_devirtualised<'a>(case: &Case<'a>, routes: &[Route<'a>]) -> Option<Blame<'a>> {
    let [route] = routes else { return None };
    let caller = &route.last().activation;
    if route.certainty != Certainty::Traced || caller.instruction().destination().is_none() {
        return None;
    }
    let this = recovered(&caller.passed(0))?;
    pure_slots(case.program, this).first()?;
    Some(on_object(case, Some(caller.at), this, None, None))
}

/// No slot that is in reach holds the handler: `this` is lost, or its object has changed since.
fn by_search<'a>(case: &Case<'a>, callers: &'a [Frame], routes: &[Route<'a>]) -> Blame<'a> {
    let ends: Vec<&Rc<Activation>> = routes.iter().map(|route| &route.last().activation).collect();
    let at = agreed(ends.iter().map(|end| end.at)).or(callers.first().map(Frame::inside));
    let calls: Vec<_> = (ends.iter())
        .flat_map(|end| {
            let calls = end.function.virtual_calls_at(end.at).unwrap_or_default();
            calls.into_iter().map(|call| (end.trace(call.this), call.slot(end)))
        })
        .collect();
    let mut slot = agreed(calls.iter().map(|(_, slot)| *slot)).flatten();
    let mut class = match calls.as_slice() {
        [(pointer, _)] => AtPlace::of(case.program, pointer, slot).class(),
        _ => None,
    };

    let all = objects_with_pure_slot(case, callers);
    let mut candidates: Vec<u64> =
        all.iter().copied().filter(|this| fits(case, *this, slot, &class)).collect();
    if candidates.is_empty() {
        // Another thread may have gone on to free the object.
        if let [(pointer, _)] = calls.as_slice()
            && let Some(this) = recovered(pointer)
            && released_at(case.program, case.memory, this).is_some()
        {
            return on_object(case, at, this, slot, class);
        }
        if !all.is_empty() {
            debug!("no object fits the call that is seen, so a tail call followed it");
            (slot, class, candidates) = (None, None, all);
        }
    }
    match candidates[..] {
        [this] => Blame { candidates, ..on_object(case, at, this, slot, class) },
        _ => {
            Blame { candidates, slot, lost_class: class, ..Blame::new(Cause::PureVirtualCall, at) }
        }
    }
}

fn fits(case: &Case, this: u64, slot: Option<u64>, class: &Option<StaticType>) -> bool {
    let Some(slot) = slot else { return true };
    let owner = class.as_ref().and_then(|class| class.owner_of(case.program, slot));
    pure_slots(case.program, this).contains(&slot)
        && !has_wrong_class(case.program, &Suspect::polymorphic(this, owner).operand())
}

/// A slot that is not known is the object's only pure one, if it has just one.
fn on_object<'a>(
    case: &Case<'a>,
    at: Option<u64>,
    this: u64,
    slot: Option<u64>,
    class: Option<StaticType>,
) -> Blame<'a> {
    let slot = slot.or_else(|| agreed(pure_slots(case.program, this)));
    let object = Some(Suspect::polymorphic(this, class));
    Blame { object, ..Blame::new(Cause::PureVirtualCall, at) }.calling(slot)
}
