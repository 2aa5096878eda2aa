//! What is in each byte of an object.
//!
//! This file lists the bases, vptrs and members. `placing` puts them in a row and names the gaps.

mod placing;

use std::cmp::Reverse;
use std::sync::Arc;

use super::describe::shown;
use super::limits::limits;
use super::members::{Field, fields, has_vptr};
use crate::abi::{ClassLayout, OffsetKind, Program, VtableGroup};
use crate::debuginfo::Placement;
use crate::memory::instance::instance_at;
use crate::report::layout::{Content, Layout, VbaseOffset};
use crate::report::{Address, SCHEMA};
use placing::{BITS_PER_BYTE, Gap, Span};

/// No object has this many bits, so a larger offset or size is damage. Below it, sums cannot
/// overflow.
const MAX_BITS: u64 = 1 << 48;

/// A span, and the subobject that it belongs to.
struct Part {
    subobject: usize,
    span: Span,
}

/// The order of the parts that start at one offset.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// It comes before its vptr.
    DynamicBase,
    Vptr,
    /// An empty base can share its offset with a vptr that is not its own.
    PlainBase,
    Member,
}

/// `top` is where an object of the class starts, if there is one.
pub fn layout(program: &Program, class: &Arc<ClassLayout>, top: Option<u64>) -> Layout {
    let group = program.group(class);
    let size = program.size(class);
    let fields = fields(program, &group.layout);
    let can_place_all = fields.iter().all(can_place);

    let mut parts = base_parts(&group);
    parts.extend(vptr_parts(program, &group));
    for field in fields.into_iter().filter(can_place) {
        parts.push(member_part(program, class, top, field));
    }
    let spans = in_order(parts, &group);

    let is_all_listed = can_place_all && size.is_some() && is_described(program, class);
    let gaps = if is_all_listed { Gap::Padding } else { Gap::Unknown };
    let placed = placing::place(spans, size, gaps);
    Layout {
        schema: SCHEMA,
        class: class.class().label(),
        address: top.map(Address),
        size,
        entries: placed.entries,
        totals: placed.totals,
        limits: limits(program),
    }
}

/// Whether every base is known, and debug info lists every member of each.
fn is_described(program: &Program, layout: &ClassLayout) -> bool {
    let lists_all_members = |subobject: usize| {
        program.definition(layout, subobject).is_some_and(|found| !found.class.is_partly_read)
    };
    layout.is_whole && (0..layout.subobjects.len()).all(lists_all_members)
}

fn can_place(field: &Field) -> bool {
    field.bit_offset < MAX_BITS
}

/// By offset. A base comes before its vptr and its members, and outer bases before inner ones.
fn in_order(mut parts: Vec<Part>, group: &VtableGroup) -> Vec<Span> {
    parts.sort_by_key(|part| {
        let inner_bases = group.layout.subobjects[part.subobject].parts.len();
        (part.span.start, rank(part, group), Reverse(inner_bases))
    });
    parts.into_iter().map(|part| part.span).collect()
}

fn rank(part: &Part, group: &VtableGroup) -> Rank {
    match part.span.content {
        Content::Base { .. } if group.is_dynamic[part.subobject] == Some(false) => Rank::PlainBase,
        Content::Base { .. } => Rank::DynamicBase,
        Content::Vptr { .. } => Rank::Vptr,
        _ => Rank::Member,
    }
}

/// How many bases deep a subobject's own contents lie. A virtual base counts as a direct base of
/// the complete object, which is what places it.
fn depth_of(layout: &ClassLayout, subobject: usize) -> usize {
    let path = layout.path_to(subobject);
    match path.iter().rposition(|step| layout.subobjects[*step].is_virtual()) {
        Some(virtual_base) => path.len() - virtual_base,
        None => path.len() - 1,
    }
}

fn base_parts(group: &VtableGroup) -> Vec<Part> {
    let mut parts = Vec::new();
    // The first subobject is the complete object.
    for (subobject, base) in group.layout.subobjects.iter().enumerate().skip(1) {
        let found_by = vbase_offset_of(group, subobject);
        let span = Span {
            start: base.offset.saturating_mul(BITS_PER_BYTE),
            length: None,
            is_bit_field: false,
            depth: depth_of(&group.layout, subobject),
            content: Content::Base { class: base.class.label(), found_by },
        };
        parts.push(Part { subobject, span });
    }
    parts
}

fn vptr_parts(program: &Program, group: &VtableGroup) -> Vec<Part> {
    let mut parts = Vec::new();
    for table in &group.tables {
        // It is shown inside the innermost of the classes that share it.
        let subobject = table.sharers.last().copied().unwrap_or(0);
        let span = Span {
            start: table.point.offset.saturating_mul(BITS_PER_BYTE),
            length: Some(program.space.arch().word * BITS_PER_BYTE as u64),
            is_bit_field: false,
            depth: depth_of(&group.layout, subobject),
            content: Content::Vptr { value: shown(&program.space, table.point.vptr) },
        };
        parts.push(Part { subobject, span });
    }
    parts
}

fn member_part(program: &Program, layout: &ClassLayout, top: Option<u64>, field: Field) -> Part {
    let has_vptr = member_has_vptr(program, top, &field);
    let Field { subobject, bit_offset, member, .. } = field;
    let span = Span {
        start: bit_offset as i64,
        length: member.bit_size.filter(|bits| *bits < MAX_BITS),
        is_bit_field: member.is_bit_field,
        depth: depth_of(layout, subobject),
        content: Content::Member {
            class: layout.subobjects[subobject].class.label(),
            name: member.name,
            type_name: member.type_name,
            has_vptr,
        },
    };
    Part { subobject, span }
}

fn member_has_vptr(program: &Program, top: Option<u64>, field: &Field) -> bool {
    if let Some(class) = &field.class {
        return has_vptr(program, class);
    }
    // Debug info may only declare a library's class. Then the member's own bytes tell.
    let address = top.map(|top| top.wrapping_add(field.byte_offset()));
    field.member.class.is_some()
        && address.is_some_and(|address| instance_at(program, address).is_ok())
}

/// The vtable entry through which a virtual base is found (Itanium ABI 2.5.2): that of the complete
/// object's own vtable, or else that of the class that names the base. `None` for other bases.
fn vbase_offset_of(group: &VtableGroup, subobject: usize) -> Option<VbaseOffset> {
    let base = &group.layout.subobjects[subobject];
    let (parent, Placement::Virtual { stored_at }) = base.parent? else { return None };

    let primary_offsets = &group.tables.first()?.offsets;
    match primary_offsets.iter().find(|entry| entry.kind == OffsetKind::Vbase(subobject)) {
        Some(entry) => Some(VbaseOffset { vptr_offset: 0, at: entry.at, value: base.offset }),
        None => {
            let vptr_offset = group.layout.subobjects[parent].offset;
            Some(VbaseOffset { vptr_offset, at: stored_at, value: base.offset - vptr_offset })
        }
    }
}
