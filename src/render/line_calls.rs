//! The view of `vtbl call` with no arguments: one entry for each virtual call on the line.

use std::fmt;

use super::notes::limits;
use super::text::{ADDRESS, CLASS, FAINT, FUNCTION, Line, Text, WRONG, count};
use super::{object, show};
use crate::report::call::{Call, CallOnLine, LineCalls, LineRefusal, Timing};
use crate::report::object::SlotKind;

const INDENT: usize = 2;
const NAMELESS_WIDTH: usize = 50;

pub fn line_calls(text: &mut Text, report: &LineCalls) {
    let number = match report.calls.len() {
        0 => "No virtual call".to_owned(),
        number => count(number, "virtual call"),
    };
    text.line(match &report.source {
        Some(source) => Line::plain(number + " on ").join(&object::source(text, source)),
        None => {
            Line::plain(number + " is about to be made; with no debug info, there are no lines")
        }
    });
    if report.calls.is_empty() && report.source.is_some() {
        text.line(Line::new(FAINT, "A call that the compiler has made direct is not listed."));
    }
    for call in &report.calls {
        text.gap();
        entry(text, call);
    }
    text.gap();
    limits(text, &report.limits);
}

fn entry(text: &mut Text, entry: &CallOnLine) {
    let method = match (&entry.method, entry.slot) {
        (Some(method), _) => Line::new(FUNCTION, text.name(method)),
        (None, Some(slot)) => Line::plain(format!("Slot {slot}")),
        (None, None) => Line::plain("A pointer to a member"),
    };
    match (&entry.call, &entry.report) {
        (Some(call), _) => {
            let object = method.and(" on ").then(ADDRESS, call.address);
            text.line(object.and(", of class ").then(CLASS, text.name(&call.class)));
            text.indented(INDENT, arrival(text, call));
        }
        (None, Some(report)) => {
            text.line(method.and(" on ").then(ADDRESS, report.address));
            show::verdict(text, report);
        }
        (None, None) if entry.timing == Timing::Past => {
            return text
                .line(method.and(": the line is past it, and its object is not known any more"));
        }
        (None, None) => return text.line(method.and(": its object is not known yet")),
    }
    match entry.timing {
        Timing::Next => {}
        Timing::AfterOtherCode => {
            text.indented(
                INDENT,
                Line::new(FAINT, "unless code that runs before it changes the object"),
            );
        }
        Timing::Past => {
            text.indented(INDENT, Line::new(FAINT, "as things stand; the line is past it"))
        }
    }
}

fn arrival(text: &Text, call: &Call) -> Line {
    let Some(slot) = call.lookup.as_ref().map(|lookup| &lookup.slot) else {
        return Line::default();
    };
    let function = match (slot.kind, &call.function) {
        (SlotKind::Pure | SlotKind::Deleted | SlotKind::Null, _) => {
            return Line::new(WRONG, "will crash: ").join(&object::target(
                text,
                slot,
                NAMELESS_WIDTH,
            ));
        }
        (_, Some(name)) => Line::new(FUNCTION, text.name(name)),
        (_, None) => object::target(text, slot, NAMELESS_WIDTH),
    };
    let mut line = Line::plain("reaches ").join(&function);
    if let Some(source) = &call.source {
        line = line.and(" at ").join(&object::source(text, source));
    }
    match call.this.filter(|this| *this != call.address) {
        Some(this) => line.and(", with this = ").then(ADDRESS, this),
        None => line,
    }
}

impl fmt::Display for LineRefusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let reason = match self {
            Self::UnsupportedCpu => "code is read on x86-64, x86 and AArch64 only",
            Self::FrameNotFound => "the stack cannot be followed to the selected frame",
            Self::CodeNotRead => "the code of the selected frame cannot be read",
        };
        write!(formatter, "{reason}; name the call, as in `vtbl call p->area()`")
    }
}
