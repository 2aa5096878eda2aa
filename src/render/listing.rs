//! The views of a container and of `vtbl locals`.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;

use super::notes::limits;
use super::show::{in_cxx_style, verdict_label};
use super::text::{ADDRESS, CLASS, FAINT, Line, PLAIN, STRONG, Text, WRONG, count, with_article};
use crate::report::listing::{Damage, Gap, Listing, Locals, Reason, Row, State};
use crate::report::show::Verdict;

const INDENT: usize = 2;
/// Fewer rows can be taken in at a glance.
const LEAST_SUMMED: usize = 16;
/// How many classes a sum names.
const MAX_SUMMED_CLASSES: usize = 6;
/// A local that leads to more objects is summed up, like a container.
const MAX_ROWS_OF_LOCAL: usize = 4;

pub fn listing(text: &mut Text, listing: &Listing) {
    let kind = with_article(&text.name(&in_cxx_style(&listing.static_type)));
    let ending = match listing.length {
        Some(0) => ", and is empty".to_owned(),
        Some(length) => format!(" of {}", HumanCount(length)),
        None => String::new(),
    };
    text.line(Line::new(STRONG, &listing.expression).and(format!(" is {kind}{ending}")));

    let labelled = |row: &Row| {
        let label = row.expression.strip_prefix(&listing.expression).unwrap_or(&row.expression);
        cells(text, label, row)
    };
    let rows: Vec<_> = listing.rows.iter().map(labelled).collect();
    text.table(INDENT, &rows);
    for gap in &listing.gaps {
        text.paragraph(INDENT, STRONG, &format!("{gap}."));
    }
    if rows.is_empty() && listing.gaps.is_empty() && listing.length != Some(0) && !listing.is_cut {
        text.paragraph(INDENT, PLAIN, "No polymorphic object is seen in it, going by its type.");
    }

    text.gap();
    if listing.is_cut {
        let sum = if rows.is_empty() { "none".to_owned() } else { sum(text, &listing.rows) };
        text.paragraph(0, PLAIN, &format!("Of the first {}: {sum}.", count(rows.len(), "object")));
        text.paragraph(0, FAINT, "The rest were not looked at; `--limit 0` lists and sums up all.");
    } else if rows.len() >= LEAST_SUMMED {
        text.paragraph(0, PLAIN, &format!("In all: {}.", sum(text, &listing.rows)));
    }
    unchecked(text, listing.rows.iter());
    limits(text, &listing.limits);
}

pub fn locals(text: &mut Text, locals: &Locals) {
    let mut rows = Vec::new();
    let mut shown = Vec::new();
    for (state, listing) in &locals.variables {
        let remark = match state {
            State::Set => "",
            State::Shadowed => "(shadowed)",
            State::PerhapsNotSet => "(may not be set yet)",
            State::NotReached | State::OptimizedOut => continue,
        };
        for mut row in rows_of_local(text, listing) {
            if let Some(last) = row.pop() {
                row.push(last.and("  ").then(FAINT, remark));
            }
            rows.push(row);
        }
        shown.extend(&listing.rows);
    }
    text.table(0, &rows);
    if rows.is_empty() {
        text.line(Line::plain("No argument or local is seen to lead to a polymorphic object."));
    }

    text.gap();
    for (wanted, label) in
        [(State::NotReached, "Not set yet"), (State::OptimizedOut, "Optimized out")]
    {
        let variables = locals.variables.iter().filter(|(state, _)| *state == wanted);
        let names: Vec<_> = variables.map(|(_, listing)| listing.expression.as_str()).collect();
        if !names.is_empty() {
            text.labelled_verbatim(FAINT, label, &names.join(", "));
        }
    }
    unchecked(text, shown.into_iter());
    limits(text, &locals.limits);
}

fn rows_of_local(text: &Text, listing: &Listing) -> Vec<Vec<Line>> {
    let mut rows = Vec::new();
    let summary = |words: Line| vec![Line::plain(&listing.expression), words];
    if listing.length == Some(0) {
        rows.push(summary(Line::plain("empty")));
    } else if !listing.has_container && !listing.is_cut && listing.rows.len() <= MAX_ROWS_OF_LOCAL {
        rows.extend(listing.rows.iter().map(|row| cells(text, &row.expression, row)));
    } else if !listing.rows.is_empty() {
        let objects = count(listing.rows.len(), "object");
        let covered = match (listing.is_cut, listing.length) {
            (false, _) => objects,
            (true, Some(length)) => format!("{}; the first {objects}", count(length, "element")),
            (true, None) => format!("the first {objects}"),
        };
        rows.push(summary(Line::plain(format!("{covered}: {}", sum(text, &listing.rows)))));
    }
    if let Some(gap) = listing.gaps.first() {
        rows.push(vec![Line::plain(&gap.expression), Line::new(STRONG, &gap.reason)]);
    }
    rows
}

fn cells(text: &Text, label: &str, row: &Row) -> Vec<Line> {
    let class = row.class.as_ref().map(|class| text.name(class));
    let finding = match (trouble(row), class) {
        (None, class) => Line::new(CLASS, class.unwrap_or_default()),
        (Some(trouble), _) if row.is_empty || row.verdict == Verdict::Null => Line::plain(trouble),
        (Some(trouble), None) => Line::new(WRONG, trouble),
        (Some(trouble), Some(class)) => {
            Line::new(WRONG, trouble).then(FAINT, format!(" (vptr of {class})"))
        }
    };
    vec![Line::plain(label), Line::new(ADDRESS, row.address), finding]
}

/// `None` for a sound object.
fn trouble(row: &Row) -> Option<String> {
    if row.is_empty {
        return Some("empty".to_owned());
    }
    (row.verdict != Verdict::Valid).then(|| verdict_label(row.verdict).to_lowercase())
}

/// `2 Circle, 1 Square, 1 freed`. No verdict is left out, however many classes there are.
fn sum(text: &Text, rows: &[Row]) -> String {
    let mut classes: BTreeMap<&str, u64> = BTreeMap::new();
    let mut troubles: BTreeMap<String, u64> = BTreeMap::new();
    for row in rows {
        match trouble(row) {
            Some(trouble) => *troubles.entry(trouble).or_default() += 1,
            None => *classes.entry(row.class.as_deref().unwrap_or_default()).or_default() += 1,
        }
    }
    let mut classes = Vec::from_iter(classes);
    classes.sort_by_key(|(_, number)| std::cmp::Reverse(*number));
    let rare = classes.split_off(classes.len().min(MAX_SUMMED_CLASSES));

    let mut terms: Vec<_> =
        classes.iter().map(|(class, number)| (text.name(class), *number)).collect();
    if !rare.is_empty() {
        let label = format!("of {}", count(rare.len(), "other class"));
        terms.push((label, rare.iter().map(|(_, number)| number).sum()));
    }
    terms.extend(troubles);
    let terms = terms.iter().map(|(label, number)| format!("{} {label}", HumanCount(*number)));
    terms.collect::<Vec<_>>().join(", ")
}

fn unchecked<'a>(text: &mut Text, rows: impl Iterator<Item = &'a Row>) {
    let unchecked: Vec<_> = rows.filter(|row| row.is_unchecked).collect();
    if let Some(first) = unchecked.first() {
        let (objects, address) = (count(unchecked.len(), "object"), first.address);
        let note = format!("{objects} may have been freed unnoticed; `vtbl {address}` says why.");
        text.paragraph(0, FAINT, &note);
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}` {}", self.expression, self.reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const DAMAGED: &str = "is not initialized, or is damaged";
        match self {
            Self::Damaged(Damage::Size) => write!(out, "{DAMAGED}: its size is impossible"),
            Self::Damaged(Damage::Links) => write!(out, "{DAMAGED}: its nodes do not link up"),
            Self::Damaged(Damage::Unreadable(address)) => {
                write!(
                    out,
                    "leads to {address:#x}, which cannot be read; it may not be initialized"
                )
            }
            Self::UnknownLayout => {
                write!(out, "has a layout that vtbl does not know, and no pretty-printer lists it")
            }
            Self::UnknownState => {
                write!(out, "does not tell what it holds; it may not be initialized")
            }
            Self::NotInMemory => write!(out, "is optimized out, or cannot be read"),
            Self::PrinterFailed(error) => write!(out, "made its pretty-printer fail: {error}"),
            Self::PastTheEnd => write!(out, "is an iterator that points at no element"),
            Self::TooDeep => write!(out, "is nested too deeply to look into"),
        }
    }
}
