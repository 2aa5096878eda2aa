//! The view of `vtbl check` and `vtbl diff`.

use super::notes::limits;
use super::object::source;
use super::text::{CLASS, Line, PLAIN, STRONG, Text, WRONG, count};
use crate::report::findings::{Finding, Findings};

const MESSAGE_INDENT: usize = 2;

pub fn findings(text: &mut Text, report: &Findings) {
    for finding in &report.findings {
        text.line(heading(text, finding));
        let message = text.name_within(&finding.defect.to_string(), usize::MAX);
        text.paragraph(MESSAGE_INDENT, PLAIN, &message);
        text.gap();
    }
    text.line(summary(report));
    for gap in &report.unchecked {
        text.labelled(STRONG, "Not checked", &gap.to_string());
    }
    limits(text, &report.limits);
}

fn heading(text: &Text, finding: &Finding) -> Line {
    // The view shows the very code that JSON has, so that one can be searched for by the other.
    let code = serde_json::to_value(finding.code).unwrap_or_default();
    let style = if finding.breaks { WRONG } else { STRONG };
    let line = Line::new(style, code.as_str().unwrap_or_default())
        .and("  ")
        .then(CLASS, text.name(&finding.class));
    match &finding.source {
        Some(place) => line.and("  ").join(&source(text, place)),
        None => line,
    }
}

fn summary(report: &Findings) -> Line {
    let found = match report.findings.len() {
        0 => "No findings".into(),
        total => count(total, "finding"),
    };
    let line = Line::plain(format!("{found} in {}.", count(report.classes, "class")));
    match report.findings.iter().filter(|finding| !finding.breaks).count() {
        0 => line,
        harmless => line.and(format!(" Old callers survive {harmless} of them.")),
    }
}
