//! Reading a whole vtable group (Itanium ABI 2.5.2).

use std::cmp::Reverse;
use std::sync::Arc;

use super::abstract_class::is_abstract;
use super::dynamic::dynamic_subobjects;
use super::extent::slot_addresses;
use super::offsets::read_offsets;
use super::slots::{method_in_slot, read_slots};
use super::thunks::resolve_thunks;
use super::vbases::may_have_lost_primary;
use crate::abi::{ClassLayout, Program, Slot, SlotKind, TableEnd, VirtualTable, VtableGroup};

/// Each step builds on the last. The names in the slots show which bases have a vptr, that gives
/// the order of the vbase offsets, and those and the thunks show where each table starts.
pub(in crate::abi) fn read_group(program: &Program, layout: &Arc<ClassLayout>) -> VtableGroup {
    let mut tables = Vec::new();
    for (position, &point) in layout.address_points.iter().enumerate() {
        let addresses = slot_addresses(program, layout, position);
        let slots = read_slots(program, layout, point, &addresses);
        tables.push(VirtualTable {
            point,
            sharers: Vec::new(),
            offsets: Vec::new(),
            slots,
            end: TableEnd::Exact,
        });
    }

    let slots = tables.iter().flat_map(|table| &table.slots);
    let declarers: Vec<usize> = slots.filter_map(Slot::declaring_subobject).collect();
    let is_dynamic = dynamic_subobjects(program, layout, &declarers);
    for table in &mut tables {
        table.sharers = sharers_at(layout, table.point.offset, &is_dynamic);
    }

    let is_abstract = is_abstract(program, layout);
    let mut group = VtableGroup { layout: layout.clone(), tables, is_dynamic, is_abstract };
    resolve_thunks(program, &mut group);
    read_offsets(program, &mut group);
    if is_abstract && !may_have_lost_primary(layout) {
        name_null_pure_slots(program, &mut group);
    }
    group
}

/// The subobjects that may use the vptr at an offset, most derived first.
fn sharers_at(layout: &ClassLayout, offset: i64, is_dynamic: &[Option<bool>]) -> Vec<usize> {
    let mut sharers: Vec<usize> =
        layout.at(offset).filter(|&index| is_dynamic[index] != Some(false)).collect();
    sharers.sort_by_key(|&sharer| Reverse(layout.derivedness(sharer)));
    sharers
}

/// g++ refers weakly to the handler of pure calls, so a static program may have null in its place.
/// A relative table always has.
fn name_null_pure_slots(program: &Program, group: &mut VtableGroup) {
    for table in &mut group.tables {
        for (index, slot) in table.slots.iter_mut().enumerate() {
            if slot.kind == SlotKind::Null
                && let Some(method) =
                    method_in_slot(program, &group.layout, table.point.offset, index)
                && program
                    .definition(&group.layout, method.owner)
                    .and_then(|definition| definition.virtual_like(&method.name))
                    .is_some_and(|declared| declared.is_pure)
            {
                slot.kind = SlotKind::Pure;
                slot.owner = Some(method.owner);
                slot.function = Some(method.name);
            }
        }
    }
}
