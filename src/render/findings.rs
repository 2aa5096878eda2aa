//! The view of `vtbl check` and `vtbl diff`.

use super::notes::limits;
use super::object::source;
use super::text::{CLASS, Line, PLAIN, STRONG, Text, WRONG, count};
use crate::report::findings::Findings;

pub fn findings(text: &mut Text, report: &Findings) {
    for finding in &report.findings {
        let code = serde_json::to_value(finding.code).unwrap_or_default();
        let line = Line::new(
            if finding.breaks { WRONG } else { STRONG },
            code.as_str().unwrap_or_default(),
        );
        let line = line.and("  ").then(CLASS, text.name(&finding.class));
        text.line(
            finding.source.iter().fold(line, |line, at| line.and("  ").join(&source(text, at))),
        );
        text.paragraph(2, PLAIN, &text.name_within(&finding.message, usize::MAX));
        text.gap();
    }
    let (all, harmless) =
        (report.findings.len(), report.findings.iter().filter(|it| !it.breaks).count());
    let found = if all == 0 { "No findings".into() } else { count(all, "finding") };
    let harmless = if harmless > 0 {
        format!(" Old callers survive {harmless} of them.")
    } else {
        String::new()
    };
    text.line(Line::plain(format!("{found} in {}.{harmless}", count(report.classes, "class"))));
    report.unchecked.iter().for_each(|gap| text.labelled(STRONG, "Not checked", gap));
    limits(text, &report.limits);
}
