//! The view of `vtbl show`.

use std::fmt;

use super::notes::limits;
use super::object;
use super::text::{
    ADDRESS, CLASS, FAINT, FUNCTION, Line, STRONG, Text, WRONG, count, with_article,
};
use crate::report::evidence::{Evidence, Reading};
use crate::report::notes::{Doubt, Note};
use crate::report::object::Object;
use crate::report::show::{CodePointer, NextCommand, Show, Storage, Verdict};

/// A longer expression would push a table's header past the line, so the address marks it instead.
const MAX_MARK_WIDTH: usize = 24;
/// Leaves room in the title for an address and a size.
const TITLE_CLASS_WIDTH: usize = 64;
/// Of the entries under the verdict, in line with its wrapped text.
const ENTRY_INDENT: usize = 2;

pub fn show(text: &mut Text, report: &Show) {
    verdict(text, report);
    if let Some(object) = &report.object
        && (tables_are_in_force(report.verdict) || text.verbose)
    {
        text.gap();
        text.line(title(text, object));
        if let Some(sentence) = relation(text, report, object) {
            text.line(Line::plain(sentence));
        }
        object::tables(text, object, mark(report, object));
    }

    text.gap();
    if let Some(Storage::Unchecked { reason }) = &report.storage {
        text.paragraph(0, FAINT, &Doubt::StorageUnchecked(reason.clone()).to_string());
    }
    limits(text, &report.limits);
}

/// Every check that could not be settled, for a view that shows only part of the report.
pub fn doubts(report: &Show) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if let Some(Storage::Unchecked { reason }) = &report.storage {
        doubts.push(Doubt::StorageUnchecked(reason.clone()));
    }
    for note in &report.limits.notes {
        if let Note::Doubt(doubt) = note {
            doubts.push(doubt.clone());
        }
    }
    doubts
}

/// Otherwise the tables are those of what the object once was, and would mislead.
fn tables_are_in_force(verdict: Verdict) -> bool {
    matches!(
        verdict,
        Verdict::Valid | Verdict::InTransition | Verdict::TypeMismatch | Verdict::Interior
    )
}

/// The verdict with its reasons, unless all is well.
pub fn verdict(text: &mut Text, report: &Show) {
    let Some(explanation) = &report.explanation else { return };
    let style = if report.verdict.is_wrong() { WRONG } else { STRONG };
    let evidence = evidence_with_short_names(text, &explanation.evidence);
    text.labelled_verbatim(style, verdict_label(report.verdict), &evidence);

    let entries = report.table.iter().enumerate();
    let rows: Vec<_> = entries.map(|(index, entry)| entry_row(text, index, entry)).collect();
    text.table(ENTRY_INDENT, &rows);

    if let Some(cause) = &explanation.likely_cause {
        text.labelled(STRONG, "Likely", &format!("{cause}."));
    }
    if let Some(command) = &explanation.next_command {
        text.line(Line::new(STRONG, "Next: ").and(command).and(&text.source));
    }
}

/// Text that is quoted from the target is no name, and stays as it is.
fn evidence_with_short_names(text: &Text, evidence: &Evidence) -> String {
    let shortened = |prose: &str| text.name_within(prose, usize::MAX);
    let prose = evidence.to_string();
    if let Evidence::BadWord { reading: Reading::Text { text: found, .. }, .. } = evidence {
        let quoted = format!("{found:?}");
        if let Some((before, after)) = prose.split_once(&quoted) {
            return shortened(before) + &quoted + &shortened(after);
        }
    }
    shortened(&prose)
}

pub(super) fn verdict_label(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Valid => "Valid",
        Verdict::InTransition => "In transition",
        Verdict::Freed => "Freed",
        Verdict::TypeMismatch => "Type mismatch",
        Verdict::Interior => "Interior",
        Verdict::Null => "Null",
        Verdict::Unmapped => "Unmapped",
        Verdict::NotDumped => "Not dumped",
        Verdict::ZeroedVptr => "Zeroed vptr",
        Verdict::DanglingVptr => "Dangling vptr",
        Verdict::ForeignTable => "Foreign table",
        Verdict::NotAVptr => "Not a vptr",
        Verdict::Unknown => "Unknown",
    }
}

/// An entry of a table that belongs to no known class.
fn entry_row(text: &Text, index: usize, entry: &CodePointer) -> Vec<Line> {
    let name = match (&entry.function, &entry.place) {
        (Some(function), _) => text.name(function),
        (None, Some(place)) => place.to_string(),
        (None, None) => String::new(),
    };
    vec![
        Line::plain(format!("[{index}]")),
        Line::new(ADDRESS, entry.address),
        Line::new(FUNCTION, name),
    ]
}

/// `Pipe at 0x10, 64 bytes`
pub fn title(text: &Text, object: &Object) -> Line {
    let mut line = match &object.class {
        Some(class) => Line::new(CLASS, text.name_within(class, TITLE_CLASS_WIDTH)),
        None => Line::new(CLASS, "An object of unknown class"),
    };
    if let Some(address) = object.address {
        line = line.and(" at ").then(ADDRESS, address);
    }
    if let Some(size) = object.size {
        line = line.and(format!(", {}", count(size, "byte")));
    }
    line
}

/// How far into the object the address that was asked about is.
fn asked_offset(report: &Show, object: &Object) -> Option<i64> {
    Some(report.address.0.wrapping_sub(object.address?.0) as i64)
}

/// The offset to mark among the tables, and its label. The title has the object's own address.
fn mark(report: &Show, object: &Object) -> Option<(i64, String)> {
    let offset = asked_offset(report, object)?;
    match &report.expression {
        None if offset == 0 => None,
        Some(expression) if expression.len() <= MAX_MARK_WIDTH => {
            Some((offset, expression.clone()))
        }
        _ => Some((offset, report.address.to_string())),
    }
}

/// How what was asked about relates to the object, unless the title has said it all.
fn relation(text: &Text, report: &Show, object: &Object) -> Option<String> {
    let offset = asked_offset(report, object).unwrap_or(0);
    let subject = report.expression.clone().unwrap_or_else(|| report.address.to_string());
    let position = match offset {
        0 => "at its start".to_owned(),
        ..0 => format!("{} before it", count(offset.unsigned_abs(), "byte")),
        1.. => format!("{} into it", count(offset, "byte")),
    };

    let Some(static_type) = &report.static_type else {
        return if offset == 0 { None } else { Some(format!("{subject} points {position}")) };
    };
    let static_type = text.name(&in_cxx_style(static_type));
    if report.is_pointer {
        return Some(format!("{subject} is {} that points {position}", with_article(&static_type)));
    }
    if offset == 0 && object.class.as_ref().is_some_and(|class| text.name(class) == static_type) {
        return None;
    }
    Some(format!("{subject} is {} {position}", with_article(&static_type)))
}

/// `Writer*` for a debugger's `struct Writer *`.
pub(super) fn in_cxx_style(spelling: &str) -> String {
    spelling.replace(" *", "*").replace(" &", "&").replace("struct ", "").replace("class ", "")
}

impl fmt::Display for NextCommand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Crash => write!(out, "vtbl crash"),
            Self::Show(address) => write!(out, "vtbl {address}"),
            Self::Refs(address) => write!(out, "vtbl refs {address}"),
            Self::Layout(address) => write!(out, "vtbl layout {address}"),
        }
    }
}
