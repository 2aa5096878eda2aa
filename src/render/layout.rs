//! The view of `vtbl layout`.

use super::notes::limits;
use super::text::{ADDRESS, CLASS, FAINT, Line, PLAIN, STRONG, THUNK, Text, count};
use crate::report::layout::{Content, Entry, Layout, Totals, VbaseOffset};
use crate::report::notes::{DebugInfoProblem, Note};

/// Deeper bases are not indented further.
const MAX_DEPTH: usize = 12;

/// Columns for a name that shares its line with other text.
const VIRTUAL_BASE_WIDTH: usize = 30;
const MEMBER_TYPE_WIDTH: usize = 50;

const BITS_PER_BYTE: u64 = 8;

pub fn layout(text: &mut Text, layout: &Layout) {
    text.line(title(text, layout));
    text.gap();

    let mut rows = vec![vec![Line::new(STRONG, "offset"), Line::new(STRONG, "size")]];
    rows.extend(layout.entries.iter().map(|entry| row(text, layout, entry)));
    text.table(0, &rows);
    text.gap();

    text.paragraph(0, PLAIN, &summary(layout));
    limits(text, &layout.limits);
}

fn title(text: &Text, layout: &Layout) -> Line {
    let mut title = Line::new(CLASS, text.name(&layout.class));
    if let Some(address) = layout.address {
        title = title.and(" at ").then(ADDRESS, address);
    }
    match layout.size {
        Some(size) => title.and(format!(", {}", count(size, "byte"))),
        None => title,
    }
}

fn summary(layout: &Layout) -> String {
    let shares = shares(&layout.totals);
    match layout.size {
        Some(size) => format!("{}: {shares}.", count(size, "byte")),
        None => format!("Known bytes: {shares}. The size and the members take debug info."),
    }
}

/// Such as "8 of vptrs, 4.5 of members".
fn shares(totals: &Totals) -> String {
    let all = [
        (totals.vptr_bits, "of vptrs"),
        (totals.member_bits, "of members"),
        (totals.padding_bits, "of padding"),
        (totals.unknown_bits, "not described"),
    ];
    let mut shares = Vec::new();
    for (bits, what) in all {
        if bits > 0 {
            shares.push(format!("{} {what}", in_bytes(bits)));
        }
    }
    shares.join(", ")
}

fn in_bytes(bits: u64) -> String {
    if bits.is_multiple_of(BITS_PER_BYTE) {
        (bits / BITS_PER_BYTE).to_string()
    } else {
        (bits as f64 / BITS_PER_BYTE as f64).to_string()
    }
}

fn row(text: &Text, layout: &Layout, entry: &Entry) -> Vec<Line> {
    vec![Line::plain(offset(entry)), Line::plain(size(entry)), content(text, layout, entry)]
}

/// `+8`, or `+8.3` for bit 3 of that byte.
fn offset(entry: &Entry) -> String {
    match entry.bits {
        Some(bits) => format!("{:+}.{}", entry.offset, bits.first),
        None => format!("{:+}", entry.offset),
    }
}

fn size(entry: &Entry) -> String {
    if let Some(bits) = entry.bits {
        return count(bits.count, "bit");
    }
    match (entry.size, &entry.content) {
        (Some(bytes), _) => bytes.to_string(),
        // The rows below it have its bytes.
        (None, Content::Base { .. }) => String::new(),
        (None, _) => "?".to_owned(),
    }
}

fn content(text: &Text, layout: &Layout, entry: &Entry) -> Line {
    let line = Line::plain("  ".repeat(entry.depth.min(MAX_DEPTH)));
    match &entry.content {
        Content::Base { class, found_by: None } => line.and("base ").then(CLASS, text.name(class)),
        Content::Base { class, found_by: Some(vbase_offset) } => line
            .and("virtual base ")
            .then(CLASS, text.name_within(class, VIRTUAL_BASE_WIDTH))
            .then(FAINT, found_by(vbase_offset)),
        Content::Vptr { value } => line.then(THUNK, "vptr ").then(ADDRESS, value),
        Content::Member { name, type_name, has_vptr, .. } => {
            let member = line
                .then(STRONG, name.as_deref().unwrap_or("(unnamed)"))
                .and(format!(": {}", text.name_within(type_name, MEMBER_TYPE_WIDTH)));
            if *has_vptr { member.then(THUNK, "  has its own vptr") } else { member }
        }
        Content::Padding => line.then(FAINT, "padding"),
        Content::Unknown if has_met_damage(layout) => {
            line.then(FAINT, "not described: the debug info is damaged")
        }
        Content::Unknown if entry.size.is_none() => line.then(FAINT, "any further members"),
        Content::Unknown => line.then(FAINT, "members or padding"),
    }
}

fn has_met_damage(layout: &Layout) -> bool {
    let mut notes = layout.limits.notes.iter();
    notes.any(|note| matches!(note, Note::DebugInfo(DebugInfoProblem::Damaged { .. })))
}

fn found_by(entry: &VbaseOffset) -> String {
    let vptr = match entry.vptr_offset {
        0 => "vptr".to_owned(),
        offset => format!("(vptr at {offset:+})"),
    };
    format!(", found by the vbase offset {} at {vptr}{}", entry.value, entry.at)
}
