//! The view of `vtbl show`.

use std::fmt;

use super::notes::limits;
use super::object;
use super::text::{ADDRESS, CLASS, FAINT, FUNCTION, Line, STRONG, Text, WRONG, count};
use crate::report::object::Object;
use crate::report::show::{NextCommand, Show, Storage, Verdict};

pub fn show(text: &mut Text, report: &Show) {
    verdict(text, report);
    let is_callable = matches!(
        report.verdict,
        Verdict::Valid | Verdict::InTransition | Verdict::TypeMismatch | Verdict::Interior
    );
    if let Some(found) = report.object.as_ref().filter(|_| is_callable || text.verbose) {
        text.gap();
        text.line(title(text, found));
        relation(text, report, found);
        let asked = found.address.map(|top| report.address.0.wrapping_sub(top.0) as i64);
        let is_plain = report.expression.is_none() && asked == Some(0);
        let label = report
            .expression
            .clone()
            .filter(|it| it.len() <= 24)
            .unwrap_or(report.address.to_string());
        object::tables(text, found, asked.filter(|_| !is_plain).map(|offset| (offset, label)));
    }
    text.gap();
    if let Some(Storage::Unchecked { reason }) = &report.storage {
        text.paragraph(0, FAINT, &format!("Not checked whether this storage was freed: {reason}."));
    }
    limits(text, &report.limits);
}

/// The verdict with its reasons, unless all is well.
pub fn verdict(text: &mut Text, report: &Show) {
    let Some(explanation) = &report.explanation else { return };
    let word = match report.verdict {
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
    };
    text.labelled(
        if report.verdict.is_wrong() { WRONG } else { STRONG },
        word,
        &explanation.evidence.to_string(),
    );
    let entry = |(index, entry): (usize, &crate::report::show::CodePointer)| {
        let name = entry
            .function
            .as_ref()
            .map(|it| text.name(it))
            .or(entry.place.as_ref().map(ToString::to_string));
        vec![
            Line::plain(format!("[{index}]")),
            Line::new(ADDRESS, entry.address),
            Line::new(FUNCTION, name.unwrap_or_default()),
        ]
    };
    let rows: Vec<_> = report.table.iter().enumerate().map(entry).collect();
    text.table(2, &rows);
    if let Some(cause) = &explanation.likely_cause {
        text.labelled(STRONG, "Likely", &format!("{cause}."));
    }
    if let Some(command) = &explanation.next_command {
        text.line(Line::new(STRONG, "Next: ").and(command).and(&text.source));
    }
}

/// `Pipe at 0x10, 64 bytes`
pub fn title(text: &Text, object: &Object) -> Line {
    let name = object
        .class
        .as_ref()
        .map_or("An object of unknown class".into(), |it| text.name_within(it, 64));
    let line = Line::new(CLASS, name);
    let line =
        object.address.iter().fold(line, |line, address| line.and(" at ").then(ADDRESS, address));
    object.size.iter().fold(line, |line, size| line.and(format!(", {}", count(*size, "byte"))))
}

fn relation(text: &mut Text, report: &Show, object: &Object) {
    let offset = object.address.map_or(0, |top| report.address.0.wrapping_sub(top.0) as i64);
    let subject = report.expression.clone().unwrap_or(report.address.to_string());
    let kind = report.static_type.as_ref().map(|it| {
        text.name(
            &it.replace(" *", "*").replace(" &", "&").replace("struct ", "").replace("class ", ""),
        )
    });
    let place = match offset {
        0 => "at its start".into(),
        ..0 => format!("{} before it", count(-offset, "byte")),
        _ => format!("{} into it", count(offset, "byte")),
    };
    let class = object.class.as_ref().map(|it| text.name(it));
    let sentence = match (kind, report.is_pointer) {
        (None, _) if offset == 0 => return,
        (Some(kind), false) if offset == 0 && Some(&kind) == class.as_ref() => return,
        (Some(kind), true) => {
            format!("{subject} is {} that points {place}", super::text::with_article(&kind))
        }
        (Some(kind), false) => format!("{subject} is {} {place}", super::text::with_article(&kind)),
        (None, _) => format!("{subject} points {place}"),
    };
    text.line(Line::plain(sentence));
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
