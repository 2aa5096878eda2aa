//! What the slots of a crashed call's object hold.

use tracing::debug;

use crate::abi::{Format, Program, SlotKind};
use crate::cpu::VirtualCall;
use crate::debuggee::Fault;
use crate::image::AddressSpace;
use crate::memory::instance::instance_at;
use crate::names::MemberName;

pub(super) struct PureSlot {
    pub index: u64,
    pub function: Option<MemberName>,
}

/// Where a call on `this` would go now. It reads as the call does, with no check of the vptr.
pub(super) fn slot_content(
    space: &AddressSpace,
    this: u64,
    call: &VirtualCall,
) -> Result<u64, Fault> {
    let is_relative = call.entry_size < Format::Absolute.entry_size(space);
    let format = if is_relative { Format::Relative } else { Format::Absolute };
    format.address(space, space.pointer(this)?, call.slot as i64)
}

/// The pure slots of the table that `this` has now. `None` if it is no longer an object.
pub(super) fn pure_slots(program: &Program, this: u64) -> Option<Vec<PureSlot>> {
    let Ok(instance) = instance_at(program, this) else {
        debug!("{this:#x} is not an object now, so its pure slots are not known");
        return None;
    };
    let group = program.group(&instance.layout);
    let table = group.table_at(instance.offset_of(this))?;

    let mut pure = Vec::new();
    for (index, slot) in (0..).zip(&table.slots) {
        if slot.kind == SlotKind::Pure {
            pure.push(PureSlot { index, function: slot.function.clone() });
        }
    }
    Some(pure)
}
