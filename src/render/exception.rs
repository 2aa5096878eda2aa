//! The view of `vtbl exception`.

use super::crash::exception_rows;
use super::text::{Line, STRONG, Text};
use super::{notes, show};
use crate::report::abort::{ExceptionInFlight, Exceptions, Flight, NotListed};

const INDENT: usize = 2;

pub fn exception(text: &mut Text, found: &ExceptionInFlight) {
    let state = match found.flight {
        Flight::Thrown => "Being thrown",
        Flight::Unwinding => "Unwinding the stack",
        Flight::Caught => "Caught",
    };
    text.line(Line::new(STRONG, state).and(format!(" in thread {}", found.thread)));
    let rows = exception_rows(text, &found.exception);
    text.table(INDENT, &rows);
    // That a thrown `int` has no vptr is no news.
    if found.object.object.is_some() {
        show::show(text, &found.object);
    }
}

/// What is left to say after the exceptions themselves.
pub fn rest(text: &mut Text, all: &Exceptions) {
    if all.in_flight.is_empty() {
        let others =
            if all.unread_threads.is_empty() { "" } else { " in the threads that can be read" };
        text.line(Line::plain(format!("No exception is in flight{others}.")));
    }
    if let Some((first, reason)) = all.unread_threads.first() {
        let more = match all.unread_threads.len() - 1 {
            0 => String::new(),
            others => format!(" and {others} more"),
        };
        let why = match reason {
            NotListed::UnsupportedCpu => "they are not read on this processor",
            NotListed::NoThreadLocals => "its thread-local data is not at hand",
        };
        text.labelled(
            STRONG,
            "Note",
            &format!("The exceptions of thread {first}{more} are not known: {why}."),
        );
    }
    if all.in_flight.is_empty() {
        notes::limits(text, &all.limits);
    }
}
