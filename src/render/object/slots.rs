//! A row for each slot: its index, what it calls, a note, and the source line.

use super::INDENT;
use crate::names::{MemberName, components};
use crate::render::text::{
    ADDRESS, FAINT, FUNCTION, Line, SOURCE, THUNK, Text, WIDTH, WRONG, aligned, count,
};
use crate::render::thunks;
use crate::report::SourceLine;
use crate::report::object::{Destructor, Origin, Slot, SlotKind};

/// An index such as `[12]`, and the three gaps of two between the four columns.
const INDEX_AND_GAPS_WIDTH: usize = 10;
/// A function's name is the point of a row, so it gets this much even if the row overflows.
const MIN_TARGET_WIDTH: usize = 40;
/// Keeps "overrides Writer::write" about as wide as the note on a thunk.
const OVERRIDDEN_WIDTH: usize = 24;
const POSSESSIVE: &str = "'s";

/// The lines under a row start where its function does.
const DETAIL_INDENT: usize = INDENT + "[0]  ".len();
/// One other name of this width fits on a line after the words that introduce it.
const OTHER_NAME_WIDTH: usize = 50;
/// Beside a known function, one example shows that its code is shared.
const OTHER_NAMES_BESIDE_FUNCTION: usize = 1;
/// In place of a function, the names are all that the reader has to go on.
const OTHER_NAMES_ALONE: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Notes {
    Full,
    /// One word each, where full notes would not fit.
    Brief,
}

/// The rows of these slots, aligned with each other.
pub(super) fn rows(text: &Text, slots: &[&Slot]) -> Vec<Line> {
    let full = rows_with(text, slots, Notes::Full);
    if text.verbose || full.iter().all(|row| INDENT + row.width() <= WIDTH) {
        return full;
    }
    rows_with(text, slots, Notes::Brief)
}

fn rows_with(text: &Text, slots: &[&Slot], notes: Notes) -> Vec<Line> {
    // The functions get whatever room the other columns leave.
    let widest_rest = slots
        .iter()
        .map(|slot| note(text, slot, notes).width() + location(text, slot).width())
        .max()
        .unwrap_or(0);
    let room =
        WIDTH.saturating_sub(INDENT + INDEX_AND_GAPS_WIDTH + widest_rest).max(MIN_TARGET_WIDTH);

    let rows: Vec<_> = slots.iter().map(|slot| row(text, slot, room, notes)).collect();
    aligned(&rows)
}

fn row(text: &Text, slot: &Slot, room: usize, notes: Notes) -> Vec<Line> {
    vec![
        Line::plain(format!("[{}]", slot.index)),
        target(text, slot, room),
        note(text, slot, notes),
        location(text, slot),
    ]
}

/// What a slot leads to, in at most about `room` columns.
pub fn target(text: &Text, slot: &Slot, room: usize) -> Line {
    if let Some(function) = &slot.function {
        return Line::new(FUNCTION, function_within(text, function, room));
    }
    match slot.kind {
        SlotKind::Null => Line::new(FAINT, "null"),
        // Their address is that of the runtime's handler, which says nothing about the method.
        SlotKind::Pure | SlotKind::Deleted => Line::plain("?"),
        _ => match slot.function_place.as_ref().or(slot.place.as_ref()) {
            Some(place) => Line::new(ADDRESS, place),
            None => Line::new(ADDRESS, slot.address),
        },
    }
}

/// The class and the method matter more than their namespaces, so those go first.
fn function_within(text: &Text, function: &str, room: usize) -> String {
    let name = text.name_within(function, room);
    let is_too_wide = name.chars().count() > room && !text.verbose;
    match &components(&name)[..] {
        [.., class, method] if is_too_wide => format!("{class}::{method}"),
        whole => whole.join("::"),
    }
}

fn location(text: &Text, slot: &Slot) -> Line {
    slot.source.as_ref().map(|line| source(text, line)).unwrap_or_default()
}

/// `pipe.cpp:12`, with the directory only in the verbose view.
pub fn source(text: &Text, at: &SourceLine) -> Line {
    let file = if text.verbose { &at.file } else { at.file.rsplit('/').next().unwrap_or_default() };
    Line::new(SOURCE, format!("{file}:{}", at.line))
}

/// The one thing most worth saying about a slot.
fn note(text: &Text, slot: &Slot, notes: Notes) -> Line {
    if let Some(thunk) = &slot.thunk {
        return Line::new(THUNK, thunks::summary(thunk));
    }
    match slot.kind {
        SlotKind::Pure => return Line::new(WRONG, "pure virtual"),
        SlotKind::Deleted => return Line::new(WRONG, "deleted"),
        SlotKind::Null => return Line::new(FAINT, "left empty by the compiler"),
        SlotKind::Function | SlotKind::Thunk | SlotKind::Unknown => {}
    }
    if let Some(destructor) = slot.destructor {
        return Line::plain(match (destructor, notes) {
            (Destructor::Complete, Notes::Full) => "complete destructor",
            (Destructor::Complete, Notes::Brief) => "complete",
            (Destructor::Deleting, Notes::Full) => "deleting destructor",
            (Destructor::Deleting, Notes::Brief) => "deleting",
        });
    }
    match (slot.origin, &slot.overrides) {
        (Some(Origin::New), _) => Line::plain("new"),
        (Some(Origin::Inherited), _) => Line::new(FAINT, "inherited"),
        (Some(Origin::Override), _) if notes == Notes::Brief => Line::plain("override"),
        (_, Some(function)) => Line::plain(format!("overrides {}", overridden(text, function))),
        (Some(Origin::Override), None) => Line::plain("override"),
        (_, None) => Line::default(),
    }
}

/// `Writer::write`, or only `Writer's` where that is long: the row has the method's name already.
fn overridden(text: &Text, function: &str) -> String {
    let whole = text.name_within(function, OVERRIDDEN_WIDTH);
    if text.verbose || whole.len() <= OVERRIDDEN_WIDTH {
        return whole;
    }
    let Some(method) = MemberName::parse(format!("{function}()")) else { return whole };

    let room = OVERRIDDEN_WIDTH - POSSESSIVE.len();
    let qualified = text.name_within(method.scope(), room);
    let class = match components(&qualified).pop() {
        Some(unqualified) if qualified.len() > room => unqualified,
        _ => &qualified,
    };
    format!("{class}{POSSESSIVE}")
}

/// The lines under a slot's row.
pub(super) fn details(text: &mut Text, slot: &Slot) {
    if text.verbose && slot.kind != SlotKind::Null {
        let place = slot.place.as_ref().map(|place| format!("  {place}")).unwrap_or_default();
        let symbol = slot.symbol.as_ref().map(|symbol| format!("  {symbol}")).unwrap_or_default();
        text.indented(DETAIL_INDENT, Line::new(FAINT, format!("{}{place}{symbol}", slot.address)));
    }
    // Destructors share their code so often that it is not worth a line.
    if !slot.other_names.is_empty() && (slot.destructor.is_none() || text.verbose) {
        other_names(text, slot);
    }
}

fn other_names(text: &mut Text, slot: &Slot) {
    let (lead, usual_count) = match slot.function {
        Some(_) => ("same code as", OTHER_NAMES_BESIDE_FUNCTION),
        None => ("cannot tell which function; this code is named", OTHER_NAMES_ALONE),
    };
    let limit = if text.verbose { usize::MAX } else { usual_count };
    let shown = slot.other_names.iter().take(limit);
    let names: Vec<_> = shown.map(|name| text.name_within(name, OTHER_NAME_WIDTH)).collect();

    let mut prose = format!("{lead} {}", names.join(", "));
    let left_out = slot.other_names.len() - names.len();
    if left_out > 0 {
        prose += &format!(" and {}", count(left_out, "other"));
    }
    text.paragraph(DETAIL_INDENT, FAINT, &prose);
}
