//! The view of `vtbl layout`.

use super::notes::limits;
use super::text::{ADDRESS, CLASS, FAINT, Line, PLAIN, STRONG, THUNK, Text, count};
use crate::report::layout::{Content, Entry, Layout};

/// Deeper bases are not indented further.
const MAX_DEPTH: usize = 12;

pub fn layout(text: &mut Text, layout: &Layout) {
    let title =
        Line::new(CLASS, text.name(&layout.class)).and(" at ").then(ADDRESS, layout.address);
    text.line(
        layout
            .size
            .iter()
            .fold(title, |line, size| line.and(format!(", {}", count(*size, "byte")))),
    );
    text.gap();
    let heading = ["offset", "size"].map(|it| Line::new(STRONG, it)).to_vec();
    let rows: Vec<_> =
        [heading].into_iter().chain(layout.entries.iter().map(|it| row(text, it))).collect();
    text.table(0, &rows);
    text.gap();
    let totals = &layout.totals;
    let amount = |bits: u64| {
        if bits.is_multiple_of(8) {
            (bits / 8).to_string()
        } else {
            format!("{}", bits as f64 / 8.0)
        }
    };
    let parts = [
        (totals.vptr_bits, "of vptrs"),
        (totals.member_bits, "of members"),
        (totals.padding_bits, "of padding"),
        (totals.unknown_bits, "not described"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(bits, _)| *bits > 0)
        .map(|(bits, what)| format!("{} {what}", amount(*bits)))
        .collect();
    match layout.size {
        Some(size) => {
            text.paragraph(0, PLAIN, &format!("{}: {}.", count(size, "byte"), parts.join(", ")))
        }
        None => text.paragraph(
            0,
            PLAIN,
            &format!(
                "Known bytes: {}. The size and the members take debug info.",
                parts.join(", ")
            ),
        ),
    }
    limits(text, &layout.limits);
}

fn row(text: &Text, entry: &Entry) -> Vec<Line> {
    let (offset, size) = match (entry.bits, entry.size, &entry.content) {
        (Some(bits), ..) => {
            (format!("{:+}.{}", entry.offset, bits.first), count(bits.count, "bit"))
        }
        (None, size, Content::Base { .. }) | (None, size @ Some(_), _) => {
            (format!("{:+}", entry.offset), size.map(|it| it.to_string()).unwrap_or_default())
        }
        (None, None, _) => (format!("{:+}", entry.offset), "?".into()),
    };
    let start = Line::plain("  ".repeat(entry.depth.min(MAX_DEPTH)));
    let content = match &entry.content {
        Content::Base { class, found_by: None } => start.and("base ").then(CLASS, text.name(class)),
        Content::Base { class, found_by: Some(entry) } => {
            let vptr = if entry.vptr_offset == 0 {
                "vptr".into()
            } else {
                format!("(vptr at {:+})", entry.vptr_offset)
            };
            let how = format!(", found by the vbase offset {} at {vptr}{}", entry.value, entry.at);
            start.and("virtual base ").then(CLASS, text.name_within(class, 30)).then(FAINT, how)
        }
        Content::Vptr { value } => start.then(THUNK, "vptr ").then(ADDRESS, value),
        Content::Member { name, type_name, has_vptr, .. } => {
            let line = start
                .then(STRONG, name.as_deref().unwrap_or("(unnamed)"))
                .and(format!(": {}", text.name_within(type_name, 50)));
            line.then(THUNK, if *has_vptr { "  has its own vptr" } else { "" })
        }
        Content::Padding => start.then(FAINT, "padding"),
        Content::Unknown if entry.size.is_none() => start.then(FAINT, "any further members"),
        Content::Unknown => start.then(FAINT, "members or padding"),
    };
    vec![Line::plain(offset), Line::plain(size), content]
}
