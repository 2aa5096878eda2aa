//! The source line of an instruction, from its unit's line table (6.2).

use super::unit::Unit;
use crate::debuginfo::Location;

/// Instructions that come from one line.
struct Span {
    start: u64,
    end: u64,
    file: u64,
    /// `None` for code that the compiler ascribes to no line.
    line: Option<u64>,
}

/// Sorted by start.
pub(super) struct LineTable(Vec<Span>);

impl LineTable {
    fn of(unit: &Unit) -> Self {
        let Some(program) = unit.parsed.line_program.clone() else { return Self(Vec::new()) };
        let mut rows = program.rows();
        let next_row = || rows.next_row().map(|found| found.map(|(_, row)| *row));

        let mut spans = Vec::new();
        let mut previous: Option<gimli::LineRow> = None;
        let mut is_dropped = false;
        for row in unit.damage().until_damage(next_row) {
            match previous {
                // The linker moves code that it drops to address 0.
                None => is_dropped = row.address() == 0,
                // Of several rows with one address, the last one counts.
                Some(previous) if !is_dropped && previous.address() < row.address() => {
                    spans.push(Span {
                        start: previous.address(),
                        end: row.address(),
                        file: previous.file_index(),
                        line: previous.line().map(u64::from),
                    });
                }
                Some(_) => {}
            }
            previous = (!row.end_sequence()).then_some(row);
        }
        spans.sort_by_key(|span| span.start);
        Self(spans)
    }

    fn span_at(&self, address: u64) -> Option<&Span> {
        let started = &self.0[..self.0.partition_point(|span| span.start <= address)];
        started.last().filter(|span| address < span.end)
    }
}

impl Unit {
    pub fn line_at(&self, address: u64) -> Option<Location> {
        // A split unit's line table stays with its skeleton.
        let unit = self.origin.skeleton.as_deref().unwrap_or(self);
        let span = unit.lines.get_or_init(|| LineTable::of(unit)).span_at(address)?;
        Some(Location { line: span.line?, file: unit.file_path(span.file)? })
    }
}
