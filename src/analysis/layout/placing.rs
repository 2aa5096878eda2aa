//! Putting an object's contents in a row, and accounting for the bits between them.

use crate::report::layout::{Bits, Content, Entry, Totals};

pub(super) const BITS_PER_BYTE: i64 = 8;

/// A base, a vptr or a member before it is placed.
pub(super) struct Span {
    /// In bits, from the start of the complete object.
    pub start: i64,
    /// In bits. `None` for a base, whose contents have their own spans, and where it is not known.
    pub length: Option<u64>,
    pub is_bit_field: bool,
    /// How many bases deep it lies. For a base, how deep its contents lie.
    pub depth: usize,
    pub content: Content,
}

/// What bits that no span covers are.
#[derive(Clone, Copy)]
pub(super) enum Gap {
    Padding,
    /// They may hold members that have no span.
    Unknown,
}

pub(super) struct Placed {
    pub entries: Vec<Entry>,
    pub totals: Totals,
}

/// `spans` are in order of their start, and may overlap. `size` is the object's, in bytes.
pub(super) fn place(spans: Vec<Span>, size: Option<u64>, gaps: Gap) -> Placed {
    let mut row = Row {
        entries: Vec::new(),
        totals: Totals::default(),
        gaps,
        filled: spans.first().map_or(0, |first| first.start),
        depth: 0,
        is_open_ended: false,
    };
    for span in spans {
        row.add_gap_until(span.start);
        row.add_span(span);
    }
    row.finish(size)
}

/// The entries so far.
struct Row {
    entries: Vec<Entry>,
    totals: Totals,
    gaps: Gap,
    /// All bits before this one are accounted for.
    filled: i64,
    /// That of the last span, which a gap after it shares.
    depth: usize,
    /// The last span has no known length, so it may take up any of the gap after it.
    is_open_ended: bool,
}

impl Row {
    fn add_span(&mut self, span: Span) {
        let end = span.start.saturating_add_unsigned(span.length.unwrap_or(0));
        // Bits that members share, as in a union, count once.
        let new_bits = distance(self.filled.max(span.start), end);
        match span.content {
            Content::Vptr { .. } => self.totals.vptr_bits += new_bits,
            _ => self.totals.member_bits += new_bits,
        }

        let is_base = matches!(span.content, Content::Base { .. });
        self.filled = self.filled.max(end);
        self.depth = span.depth;
        self.is_open_ended = !is_base && span.length.is_none();

        // A base's own line stands one level outside its contents.
        let depth = if is_base { span.depth - 1 } else { span.depth };
        self.entries.push(entry(Span { depth, ..span }));
    }

    fn add_gap_until(&mut self, end: i64) {
        let start = self.filled;
        if end <= start {
            return;
        }
        let gap = if self.is_open_ended { Gap::Unknown } else { self.gaps };
        let (total, content) = match gap {
            Gap::Padding => (&mut self.totals.padding_bits, Content::Padding),
            Gap::Unknown => (&mut self.totals.unknown_bits, Content::Unknown),
        };
        *total += distance(start, end);

        // The rest of a byte first, then whole bytes, then the start of a byte.
        let whole_start = start_of_byte(start.saturating_add(BITS_PER_BYTE - 1)).clamp(start, end);
        let whole_end = start_of_byte(end).max(whole_start);
        for piece in [start..whole_start, whole_start..whole_end, whole_end..end] {
            let length = distance(piece.start, piece.end);
            if length > 0 {
                self.entries.push(entry(Span {
                    start: piece.start,
                    length: Some(length),
                    is_bit_field: !length.is_multiple_of(BITS_PER_BYTE as u64),
                    depth: self.depth,
                    content: content.clone(),
                }));
            }
        }
        self.filled = end;
    }

    fn finish(mut self, size: Option<u64>) -> Placed {
        match size {
            Some(size) => {
                // What is left at the end belongs to the complete object.
                self.depth = 0;
                self.add_gap_until((size as i64).saturating_mul(BITS_PER_BYTE));
            }
            None => self.entries.push(entry(Span {
                start: self.filled,
                length: None,
                is_bit_field: false,
                depth: self.depth,
                content: Content::Unknown,
            })),
        }
        Placed { entries: self.entries, totals: self.totals }
    }
}

/// 0 if `to` is not after `from`.
fn distance(from: i64, to: i64) -> u64 {
    if from < to { to.abs_diff(from) } else { 0 }
}

fn start_of_byte(bit: i64) -> i64 {
    bit - bit.rem_euclid(BITS_PER_BYTE)
}

/// An entry has its length either in bytes or in bits.
fn entry(span: Span) -> Entry {
    let mut entry = Entry {
        offset: span.start.div_euclid(BITS_PER_BYTE),
        size: None,
        bits: None,
        depth: span.depth,
        content: span.content,
    };
    match span.length {
        Some(count) if span.is_bit_field => {
            entry.bits = Some(Bits { first: span.start.rem_euclid(BITS_PER_BYTE) as u64, count });
        }
        Some(bits) => entry.size = Some(bits / BITS_PER_BYTE as u64),
        None => {}
    }
    entry
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(start: i64, length: Option<u64>) -> Span {
        let content = Content::Member {
            class: "Holder".into(),
            name: None,
            type_name: "int".into(),
            has_vptr: false,
        };
        Span { start, length, is_bit_field: false, depth: 0, content }
    }

    fn bytes(offset: i64, size: u64) -> Span {
        member(offset * 8, Some(size * 8))
    }

    fn bit_field(start: i64, width: u64) -> Span {
        Span { is_bit_field: true, ..member(start, Some(width)) }
    }

    /// Each entry as `kind offset+size`, or `kind offset.bit:width`, indented by its depth.
    fn described(placed: &Placed) -> Vec<String> {
        let describe = |entry: &Entry| {
            let kind = serde_json::to_value(&entry.content).unwrap()["kind"].take();
            let extent = match (entry.bits, entry.size) {
                (Some(bits), _) => format!(".{}:{}", bits.first, bits.count),
                (None, Some(size)) => format!("+{size}"),
                (None, None) => String::new(),
            };
            let indent = " ".repeat(entry.depth);
            format!("{indent}{} {}{extent}", kind.as_str().unwrap(), entry.offset)
        };
        placed.entries.iter().map(describe).collect()
    }

    #[test]
    fn gaps_between_members_and_at_the_end_are_padding() {
        let placed = place(vec![bytes(0, 1), bytes(4, 2)], Some(8), Gap::Padding);
        assert_eq!(described(&placed), ["member 0+1", "padding 1+3", "member 4+2", "padding 6+2"]);
        assert_eq!(placed.totals.member_bits, 24);
        assert_eq!(placed.totals.padding_bits, 40);
    }

    #[test]
    fn a_gap_between_bit_fields_is_cut_at_byte_boundaries() {
        let placed = place(vec![bit_field(0, 3), bit_field(26, 6)], Some(4), Gap::Padding);
        assert_eq!(
            described(&placed),
            ["member 0.0:3", "padding 0.3:5", "padding 1+2", "padding 3.0:2", "member 3.2:6"]
        );
    }

    #[test]
    fn a_gap_within_one_byte_is_one_entry() {
        let placed = place(vec![bit_field(0, 2), bit_field(5, 3)], Some(1), Gap::Padding);
        assert_eq!(described(&placed), ["member 0.0:2", "padding 0.2:3", "member 0.5:3"]);
    }

    #[test]
    fn overlapping_members_count_once() {
        let placed = place(vec![bytes(0, 8), bytes(0, 4)], Some(8), Gap::Padding);
        assert_eq!(described(&placed), ["member 0+8", "member 0+4"]);
        assert_eq!(placed.totals.member_bits, 64);
    }

    #[test]
    fn what_follows_a_member_of_unknown_size_is_not_padding() {
        let placed = place(vec![member(0, None), bytes(8, 1)], Some(16), Gap::Padding);
        assert_eq!(described(&placed), ["member 0", "unknown 0+8", "member 8+1", "padding 9+7"]);
    }

    #[test]
    fn nothing_is_padding_unless_all_members_are_listed() {
        let placed = place(vec![bytes(0, 8)], Some(24), Gap::Unknown);
        assert_eq!(described(&placed), ["member 0+8", "unknown 8+16"]);
        assert_eq!(placed.totals.padding_bits, 0);
    }

    #[test]
    fn a_base_stands_outside_its_contents_and_an_unknown_size_leaves_the_end_open() {
        let content = Content::Base { class: "Base".into(), found_by: None };
        let base = Span { depth: 1, content, ..member(0, None) };
        let placed = place(vec![base, Span { depth: 1, ..bytes(0, 4) }], None, Gap::Unknown);
        assert_eq!(described(&placed), ["base 0", " member 0+4", " unknown 4"]);
    }
}
