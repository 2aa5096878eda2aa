//! A fault as code reads a vptr or an entry of its table: for a call, for `typeid`, or to find a
//! virtual base.

use std::rc::Rc;

use tracing::debug;

use super::blame::{Blame, Case, agreed, recovered};
use super::failed_call;
use super::lost_pointer::free_block_with_link;
use crate::analysis::source::c_table::is_c_code;
use crate::analysis::source::static_type::AtPlace;
use crate::analysis::verdict::released_at;
use crate::cpu::{Activation, Purpose, TableRead, Touch, VirtualCall};
use crate::memory::instance::{instance_at, owner_of_vptr};
use crate::report::crash::{Cause, Stage, VptrUse};

/// A table's entries lie within this many bytes of where its vptr points.
const MAX_ENTRY_DISTANCE: i64 = 1 << 20;

/// `touch` is what the instruction of `here` may not read.
pub(super) fn blame<'a>(
    case: &Case<'a>,
    here: &Rc<Activation<'a>>,
    touch: &Touch,
) -> Option<Blame<'a>> {
    // A call pushes too, and that is what fails when the stack has overflowed.
    if touch.is_write {
        return None;
    }
    let mut reads = Vec::new();
    for read in here.function.table_reads_at(here.at) {
        match object_of(case, here, &read, touch) {
            Ok(this) => reads.push((read, this)),
            Err(OtherPath) => debug!(?read, "this read belongs to a path that was not taken"),
        }
    }
    reads.iter().find_map(|(read, this)| match read.purpose {
        Purpose::Call(call) => {
            let stage =
                if here.at == read.vptr_load { Stage::LoadingVptr } else { Stage::LoadingSlot };
            let others = reads.iter().map(|(other, _)| other);
            let blame =
                failed_call::of_call(case, here, &call, *this, slot_of(here, &call, others))?;
            Some(Blame { stage: Some(stage), ..blame })
        }
        Purpose::Offset { for_call: Some(call) } => Some(Blame {
            cause: Cause::VirtualCall,
            stage: Some(Stage::FindingBase),
            slot: call.slot(here),
            vptr_use: None,
            ..of_read(case, here, read, *this)?
        }),
        Purpose::Offset { for_call: None } | Purpose::TypeInfo { .. } => {
            of_read(case, here, read, *this)
        }
    })
}

/// The object's vptr does not lead to the address that faulted.
struct OtherPath;

/// `None` where it is lost.
fn object_of(
    case: &Case,
    here: &Rc<Activation>,
    read: &TableRead,
    touch: &Touch,
) -> Result<Option<u64>, OtherPath> {
    if here.at == read.vptr_load {
        return Ok(Some(touch.address));
    }
    let Some(this) = recovered(&here.trace(read.object)) else {
        // What was taken for the vptr may be a link that only one free block has.
        let mut vptrs = here.place_of(touch).terms(touch.address).into_iter();
        return Ok(vptrs.find_map(|(_, vptr)| Some(free_block_with_link(case, vptr)?.1)));
    };
    let Ok(vptr) = here.space().word(this) else { return Ok(Some(this)) };
    let arch = here.space().arch();
    let lowest_entry = arch.offset(vptr, -MAX_ENTRY_DISTANCE);
    let is_entry =
        arch.offset(touch.address.wrapping_sub(lowest_entry), 0) < 2 * MAX_ENTRY_DISTANCE as u64;
    // A signal handler may have run over the remains of a local since.
    let may_have_changed = released_at(case.program, case.memory, this).is_some();
    if is_entry || may_have_changed { Ok(Some(this)) } else { Err(OtherPath) }
}

/// Several calls can share one load of the vptr. The first that follows it is the one that would
/// have run, unless a branch comes before it.
fn slot_of<'r>(
    here: &Rc<Activation>,
    nearest: &VirtualCall,
    reads: impl Iterator<Item = &'r TableRead>,
) -> Option<u64> {
    if here.function.runs_straight(here.at, nearest.slot_load) {
        return nearest.slot(here);
    }
    let slots = reads.filter_map(|read| match read.purpose {
        Purpose::Call(call) => Some(call.slot(here)),
        _ => None,
    });
    agreed(slots).flatten()
}

/// The blame for a read that is for no call. `None` if it may be one of an array's last element.
pub(super) fn of_read<'a>(
    case: &Case<'a>,
    reader: &Rc<Activation<'a>>,
    read: &TableRead,
    this: Option<u64>,
) -> Option<Blame<'a>> {
    let pointer = reader.trace(read.object);
    let declared = AtPlace::of(case.program, &pointer, None);
    let is_vptr = match (&declared, read.purpose) {
        (AtPlace::Vptr(_), _) => true,
        (AtPlace::Member, _) => false,
        (_, Purpose::TypeInfo { is_sure: false }) => {
            let program = case.program;
            this.is_some_and(|this| {
                instance_at(program, this).is_ok() || owner_of_vptr(program, this).is_some()
            })
        }
        _ => !is_c_code(case.program, reader.at),
    };
    if !is_vptr {
        debug!(?read, "nothing shows that a vptr is read");
        return None;
    }

    let vptr_use = match read.purpose {
        Purpose::TypeInfo { .. } => VptrUse::Typeid,
        _ => VptrUse::VirtualBase,
    };
    let blame = Blame::on(Cause::VptrRead, read.vptr_load, pointer, this, declared.class());
    Some(Blame { vptr_use: Some(vptr_use), ..blame })
}
