//! An object with its bases and virtual tables.

use super::address::shown;
use super::slot::slot;
use crate::abi::{self, ClassLayout, Program, VirtualTable, VtableGroup};
use crate::report::Address;
use crate::report::object::{MayBeBase, Object, Offset, OffsetKind, Subobject, TableEnd, Vtable};

/// `top` is where the object starts, if there is one.
pub fn object(program: &Program, group: &VtableGroup, top: Option<u64>) -> Object {
    let layout = &group.layout;
    let mut vtables: Vec<_> =
        group.tables.iter().map(|table| vtable(program, group, table, top)).collect();
    vtables.sort_by_key(|table| table.offset);

    Object {
        class: layout.class().name.clone(),
        address: top.map(Address),
        size: program.size(layout),
        typeinfo: layout.class().typeinfo.map(|typeinfo| shown(&program.space, typeinfo)),
        symbol: group_symbol(layout),
        subobjects: subobjects(group),
        bases_known: layout.is_whole,
        may_be_base: may_be_base(layout),
        vtable_of: merged_into(layout),
        has_lost_names: program.has_lost_names(group),
        vtables,
    }
}

/// The doubt about a group that may be a construction group.
fn may_be_base(layout: &ClassLayout) -> Option<MayBeBase> {
    Some(MayBeBase { of: layout.may_be_construction.as_ref()?.complete.clone() })
}

/// The class whose vtable an object of unknown class shares.
fn merged_into(layout: &ClassLayout) -> Option<String> {
    if layout.class().name.is_some() {
        return None;
    }
    layout.prefix.symbol.as_ref()?.one_of_several.as_ref()?.name.clone()
}

/// `None` where the linker folded several groups, since each of their symbols is as good.
fn group_symbol(layout: &ClassLayout) -> Option<String> {
    let symbol = layout.prefix.symbol.as_ref()?;
    if symbol.folded.is_empty() { Some(symbol.name.clone()) } else { None }
}

fn subobjects(group: &VtableGroup) -> Vec<Subobject> {
    let parts = group.layout.subobjects.iter().zip(&group.is_dynamic);
    parts
        .map(|(part, has_vptr)| Subobject {
            class: part.class.name.clone(),
            offset: part.offset,
            is_virtual: part.is_virtual(),
            has_vptr: *has_vptr,
            bases: part.bases.clone(),
        })
        .collect()
}

/// One table of a group. `top` is where the object starts, if there is one.
pub fn vtable(
    program: &Program,
    group: &VtableGroup,
    table: &VirtualTable,
    top: Option<u64>,
) -> Vtable {
    let layout = &group.layout;
    let this = top.map(|top| program.space.arch().offset(top, table.point.offset));
    let sharers = |is_dynamic: Option<bool>| {
        let alike = table.sharers.iter().filter(|&&sharer| group.is_dynamic[sharer] == is_dynamic);
        alike.filter_map(|&sharer| class_name(layout, sharer)).collect()
    };
    Vtable {
        offset: table.point.offset,
        offset_to_top: -table.point.offset,
        classes: sharers(Some(true)),
        possible_classes: sharers(None),
        vptr: shown(&program.space, table.point.vptr),
        found: this.and_then(|this| held_instead(program, this, table.point.vptr)),
        offsets: table.offsets.iter().map(|entry| offset(layout, entry)).collect(),
        slots: (0..table.slots.len())
            .map(|index| slot(program, group, table, index, this))
            .collect(),
        end: match table.end {
            abi::TableEnd::Exact => TableEnd::Exact,
            abi::TableEnd::NullsMayFollow => TableEnd::NullsMayFollow,
            abi::TableEnd::Unknown => TableEnd::Unknown,
        },
    }
}

/// What is at `this`, if that is seen to differ from `vptr`.
fn held_instead(program: &Program, this: u64, vptr: u64) -> Option<Address> {
    match program.space.pointer(this) {
        Ok(held) if held != vptr => Some(Address(held)),
        // A vptr that cannot be read is for the verdict to report.
        Ok(_) | Err(_) => None,
    }
}

fn offset(layout: &ClassLayout, entry: &abi::Offset) -> Offset {
    let (kind, class) = match entry.kind {
        abi::OffsetKind::Vbase(base) => (OffsetKind::Vbase, class_name(layout, base)),
        abi::OffsetKind::Vcall => (OffsetKind::Vcall, None),
        abi::OffsetKind::Unknown => (OffsetKind::Unknown, None),
    };
    Offset { kind, at: entry.at, value: entry.value, class }
}

fn class_name(layout: &ClassLayout, subobject: usize) -> Option<String> {
    layout.subobjects[subobject].class.name.clone()
}
