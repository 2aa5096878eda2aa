//! What is in each byte of an object.

use super::limits::limits;
use super::members::{fields, has_vptr};
use crate::abi::Program;
use crate::abi::{OffsetKind, VtableGroup};
use crate::debuginfo::Placement;
use crate::memory::instance::Instance;
use crate::memory::instance::instance_at;
use crate::report::layout::{Bits, Content, Entry, Layout, Totals, VbaseOffset};
use crate::report::{Address, SCHEMA};

/// An entry before it is placed: its first bit, its length in bits, and its subobject.
struct Span {
    start: i64,
    length: Option<u64>,
    is_bit_field: bool,
    subobject: usize,
    content: Content,
}

pub fn layout(program: &Program, object: &Instance) -> Layout {
    let (program, layout) = (program, &object.layout);
    let (group, size) = (program.group(layout), program.size(layout));
    let mut spans = spans_of(program, object, &group);
    // A base comes before its vptr and its members, and outer bases before inner ones.
    let order = |span: &Span| match span.content {
        Content::Base { .. } if group.is_dynamic[span.subobject] == Some(false) => 2,
        Content::Base { .. } => 0,
        Content::Vptr { .. } => 1,
        _ => 3,
    };
    spans.sort_by_key(|span| {
        (span.start, order(span), std::cmp::Reverse(layout.subobjects[span.subobject].parts.len()))
    });

    let depth = |subobject: usize| {
        let path = layout.path_to(subobject);
        path.iter()
            .rposition(|it| layout.subobjects[*it].is_virtual())
            .map_or(path.len() - 1, |at| path.len() - at)
    };
    let is_described = layout.is_whole
        && size.is_some()
        && (0..layout.subobjects.len()).all(|it| program.definition(layout, it).is_some());
    let (mut entries, mut totals) = (Vec::new(), Totals::default());
    let (mut filled, mut last_depth, mut is_open) =
        (spans.first().map_or(0, |it| it.start), 0, false);
    let mut gap = |entries: &mut Vec<Entry>, from: i64, to: i64, depth: usize, is_padding: bool| {
        let total = if is_padding { &mut totals.padding_bits } else { &mut totals.unknown_bits };
        *total += (to - from).max(0) as u64;
        // The rest of a byte first, then whole bytes, then the start of a byte.
        let (first_whole, last_whole) = ((from + 7).div_euclid(8) * 8, to.div_euclid(8) * 8);
        let cuts = [from, first_whole.min(to), last_whole.max(first_whole.min(to)), to];
        for part in cuts.windows(2).filter(|part| part[0] < part[1] && from < to) {
            let length = (part[1] - part[0]) as u64;
            entries.push(entry(
                part[0],
                Some(length),
                !length.is_multiple_of(8),
                depth,
                if is_padding { Content::Padding } else { Content::Unknown },
            ));
        }
    };
    let mut used = (0, 0);
    for span in spans {
        gap(&mut entries, filled, span.start, last_depth, is_described && !is_open);
        let end = span.start.saturating_add_unsigned(span.length.unwrap_or(0));
        let total =
            if matches!(span.content, Content::Vptr { .. }) { &mut used.0 } else { &mut used.1 };
        *total += (end - filled.max(span.start)).max(0) as u64;
        let is_base = matches!(span.content, Content::Base { .. });
        (filled, last_depth, is_open) =
            (filled.max(end), depth(span.subobject), !is_base && span.length.is_none());
        entries.push(entry(
            span.start,
            span.length,
            span.is_bit_field,
            last_depth - usize::from(is_base),
            span.content,
        ));
    }
    match size {
        Some(size) => {
            gap(&mut entries, filled, (size as i64).saturating_mul(8), 0, is_described && !is_open)
        }
        None => entries.push(entry(filled, None, false, last_depth, Content::Unknown)),
    }
    (totals.vptr_bits, totals.member_bits) = used;
    Layout {
        schema: SCHEMA,
        class: object.label(),
        address: Address(object.top),
        size,
        entries,
        totals,
        limits: limits(program),
    }
}

fn spans_of(program: &Program, object: &Instance, group: &VtableGroup) -> Vec<Span> {
    let (program, layout) = (program, &group.layout);
    let span = |subobject: usize, length, content| Span {
        start: layout.subobjects[subobject].offset * 8,
        length,
        is_bit_field: false,
        subobject,
        content,
    };
    let bases = (1..layout.subobjects.len()).map(|index| {
        span(
            index,
            None,
            Content::Base {
                class: layout.subobjects[index].class.label(),
                found_by: found_by(group, index),
            },
        )
    });
    let vptrs = group.tables.iter().map(|table| Span {
        start: table.point.offset * 8,
        ..span(
            table.sharers.last().copied().unwrap_or(0),
            Some(8 * program.space.arch().word),
            Content::Vptr { value: Address(table.point.vptr) },
        )
    });
    let members = fields(program, layout)
        .into_iter()
        .filter(|field| field.bit_offset < 1 << 48)
        .map(|field| Span {
            start: field.bit_offset as i64,
            length: field.member.bit_size.filter(|bits| *bits < 1 << 48),
            is_bit_field: field.member.is_bit_field,
            subobject: field.subobject,
            content: Content::Member {
                class: layout.subobjects[field.subobject].class.label(),
                has_vptr: match &field.class {
                    Some(class) => has_vptr(program, class),
                    // Debug info may only declare a library's class.
                    None => {
                        field.member.class.is_some()
                            && instance_at(program, object.top + field.bit_offset / 8).is_ok()
                    }
                },
                name: field.member.name,
                type_name: field.member.type_name,
            },
        });
    bases.chain(vptrs).chain(members).collect()
}

fn entry(start: i64, length: Option<u64>, in_bits: bool, depth: usize, content: Content) -> Entry {
    let bits =
        length.filter(|_| in_bits).map(|count| Bits { first: start.rem_euclid(8) as u64, count });
    Entry {
        offset: start.div_euclid(8),
        size: length.filter(|_| !in_bits).map(|bits| bits / 8),
        bits,
        depth,
        content,
    }
}

fn found_by(group: &VtableGroup, index: usize) -> Option<VbaseOffset> {
    let base = &group.layout.subobjects[index];
    let (parent, Placement::Virtual { stored_at }) = base.parent? else { return None };
    let own = group.tables[0].offsets.iter().find(|it| it.kind == OffsetKind::Vbase(index));
    let (vptr_offset, at) =
        own.map_or((group.layout.subobjects[parent].offset, stored_at), |it| (0, it.at));
    Some(VbaseOffset { vptr_offset, at, value: base.offset - vptr_offset })
}
