//! A virtual call that faulted as it read the vptr or the slot, or that jumped to nowhere.

use std::rc::Rc;

use tracing::debug;

use super::blame::{Blame, Case, agreed};
use crate::analysis::source::c_table::is_c_table;
use crate::analysis::source::static_type::AtPlace;
use crate::cpu::{Activation, Dispatch, Route, VirtualCall};
use crate::report::crash::{Cause, Stage};

/// The blame for a call that is about to be made, or has been, on `this`. `None` if it is C's.
pub(super) fn of_call<'a>(
    case: &Case<'a>,
    caller: &Rc<Activation<'a>>,
    call: &VirtualCall,
    this: Option<u64>,
    slot: Option<u64>,
) -> Option<Blame<'a>> {
    let pointer = caller.trace(call.this);
    let declared = AtPlace::of(case.program, &pointer, slot);
    if is_c_table(case.program, caller.at, this, &declared) {
        debug!("the call at {:#x} goes through a C table, not a vtable", call.address);
        return None;
    }
    let blame = Blame::on(Cause::VirtualCall, caller.at, pointer, this, declared.class());
    Some(blame.calling(slot))
}

/// The virtual call in which these routes end, if they agree on its object.
pub(super) fn ending<'a>(case: &Case<'a>, routes: &[Route<'a>]) -> Option<Blame<'a>> {
    let last_hops = routes.iter().map(|route| route.last().dispatch);
    let dispatches: Vec<Dispatch> = last_hops.collect::<Option<_>>()?;
    let this = agreed(dispatches.iter().map(|dispatch| dispatch.this))?;
    let slot = agreed(dispatches.iter().map(|dispatch| dispatch.slot));
    of_call(case, &routes[0].last().activation, &dispatches[0].call, Some(this), slot)
}

/// The blame for the virtual call at the end of these routes, whose slot holds no code.
pub(super) fn jumping<'a>(case: &Case<'a>, routes: &[Route<'a>]) -> Option<Blame<'a>> {
    Some(Blame { stage: Some(Stage::Jumping), ..ending(case, routes)? })
}
