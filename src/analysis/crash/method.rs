//! Naming the method that a failed call was meant to reach.

use super::blame::Blame;
use super::slots::pure_method;
use crate::abi::Program;
use crate::report::crash::Stage;

pub(super) fn intended_method(program: &Program, blame: &Blame) -> Option<String> {
    // On the way to a virtual base, the slot is one of that base, which is not the object.
    let slot = blame.slot.filter(|_| blame.stage != Some(Stage::FindingBase))?;
    let by_class = blame.class().and_then(|class| class.method_in(program, slot, blame.at?));
    // Only a pure slot is believed. After any other failure, the object's table is suspect.
    by_class.or_else(|| pure_method(program, blame.object.as_ref()?.address, slot))
}
