//! A trap that the compiler put in the way of a virtual call on a broken object.

use std::rc::Rc;

use super::blame::{Blame, Case, agreed, recovered};
use super::failed_call;
use super::wrong_function::hops_to;
use crate::analysis::source::static_type::AtPlace;
use crate::cpu::{Activation, Purpose};
use crate::report::crash::{Cause, Stage};

pub(super) fn blame<'a>(case: &Case<'a>, here: &Rc<Activation<'a>>) -> Option<Blame<'a>> {
    if here.function.runs_straight(here.function.start(), here.at) {
        return of_trapping_function(case, here);
    }

    // Several checks can share one trap. The one that failed is the one whose object is broken.
    let branches = here.function.branches_to(here.at).into_iter();
    let mut failed: Vec<_> =
        branches.filter_map(|branch| of_check(case, &here.at_branch(branch))).collect();
    agreed(failed.iter().map(|blame| blame.object.as_ref().map(|object| object.address)))?;
    let slot = agreed(failed.iter().map(|blame| blame.slot)).flatten();
    Some(Blame { stage: Some(Stage::Checking), ..failed.swap_remove(0).calling(slot) })
}

/// clang fills the deleting destructor of an abstract class with a trap.
fn of_trapping_function<'a>(case: &Case<'a>, here: &Activation<'a>) -> Option<Blame<'a>> {
    let hops = hops_to(here);
    let (hop, dispatch) = hops.iter().rev().find_map(|hop| Some((hop, hop.dispatch?)))?;
    let (this, slot) = (Some(dispatch.this), Some(dispatch.slot));
    let blame = failed_call::of_call(case, &hop.activation, &dispatch.call, this, slot)?;
    case.is_broken(blame.object.as_ref()?).then_some(Blame { stage: Some(Stage::Running), ..blame })
}

/// Control-flow integrity tests the vptr before each call, and traps unless it is a known one.
fn of_check<'a>(case: &Case<'a>, branch: &Rc<Activation<'a>>) -> Option<Blame<'a>> {
    let load = branch.function.load_tested_by(branch.at)?;
    let pointer = branch.trace(load.from);
    let this = recovered(&pointer)?;
    // If this is the check that failed, the vptr is still where it put it.
    let tested = recovered(&branch.trace(branch.function.result_of(load)));
    if tested.is_none() || tested != case.program.space.word(this).ok() {
        return None;
    }

    let reads = branch.function.table_reads_at(load.at);
    let call = reads.iter().find_map(|read| match read.purpose {
        Purpose::Call(call) => Some(call),
        _ => None,
    });
    let blame = match (call, AtPlace::of(case.program, &pointer, None)) {
        (Some(call), _) => {
            failed_call::of_call(case, branch, &call, Some(this), call.slot(branch))?
        }
        // With one class to choose from, the check is followed by a plain call.
        (None, AtPlace::Vptr(class)) => {
            Blame::on(Cause::VirtualCall, branch.at, pointer, Some(this), Some(class))
        }
        (None, _) => return None,
    };
    case.is_broken(blame.object.as_ref()?).then_some(blame)
}
