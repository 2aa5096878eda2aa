//! A fault in the middle of a virtual call, as it reads the vptr or the slot.

use tracing::debug;

use super::blame::{Blame, NotBlamed, recovered};
use super::slots::slot_content;
use super::stack::Stacks;
use crate::cpu::{self, Activation, CallStep, Frame};
use crate::image::AddressSpace;
use crate::report::crash::Stage;

/// The call that the instruction in `frames[depth]` was working towards.
pub(super) fn blame(
    space: &AddressSpace,
    stacks: &Stacks,
    frames: &[Frame],
    depth: usize,
) -> Result<Blame, NotBlamed> {
    let here = stacks.activation(&frames[depth..]).map_err(NotBlamed::NotRead)?;
    let candidates = candidates(&here);
    let nearest = *candidates.first().ok_or(NotBlamed::NotInVirtualCall)?;

    // Further up the stack, any signal may have interrupted the call, so it must be seen to fail.
    let this = match here.evaluate(space, nearest.object) {
        Err(reason) if depth > 0 => return Err(NotBlamed::ThisLost(reason)),
        this => recovered(this, &here),
    };
    let stage = failed_stage(space, &nearest, this)?;

    // Several calls can share one load of the vptr. The first that follows it is the one that
    // would have run, unless a branch comes before it.
    let call = nearest.call;
    let is_certain = here.function.runs_straight(here.at, call.address)
        || candidates.iter().all(|other| other.call.slot == call.slot);
    if !is_certain {
        debug!("calls of several slots share the load at {:#x}, so none is named", here.at);
    }
    Ok(Blame {
        activation: here,
        call: (is_certain && stage != Stage::FindingBase).then_some(call),
        this,
        slot: is_certain.then_some(call.slot),
        stage: Some(stage),
    })
}

/// The calls that need this instruction: those that follow it first, and the nearest of them first.
fn candidates(here: &Activation) -> Vec<CallStep> {
    let mut steps = here.function.call_steps_at(here.at);
    steps.sort_by_key(|step| step.call.address.wrapping_sub(here.at));
    for CallStep { call, stage, .. } in &steps {
        debug!(slot = call.slot, ?stage, "{:#x} serves the call at {:#x}", here.at, call.address);
    }
    steps
}

/// How far the call had got, unless there is nothing wrong with it.
fn failed_stage(
    space: &AddressSpace,
    step: &CallStep,
    this: Option<u64>,
) -> Result<Stage, NotBlamed> {
    // A slot that cannot be read is the very failure that is looked for.
    let target = this.and_then(|this| slot_content(space, this, &step.call).ok());
    let holds_code = target.is_some_and(|target| space.is_code(target));
    match step.stage {
        // `this` is the derived object here, whose table is not the one that the call will use.
        cpu::Stage::FindingBase => Ok(Stage::FindingBase),
        // A signal from elsewhere can stop a thread in the middle of a sound call.
        _ if holds_code => Err(NotBlamed::CallIsSound),
        cpu::Stage::LoadingVptr => Ok(Stage::LoadingVptr),
        cpu::Stage::LoadingSlot if target.is_none() => Ok(Stage::LoadingSlot),
        // One x86 instruction can load the slot and jump. If the slot can be read, the jump failed.
        cpu::Stage::LoadingSlot | cpu::Stage::Jumping => Ok(Stage::Jumping),
    }
}
