//! The views of `vtbl break` and `vtbl watch`, and of a stop at a watchpoint.

use std::error::Error;
use std::fmt;

use super::crash::site::site;
use super::notes::limits;
use super::object::source;
use super::text::{ADDRESS, CLASS, FUNCTION, Line, PLAIN, Text, WRONG, with_article};
use crate::report::stops::{
    Breakpoint, Breakpoints, Change, StopRefusal, Subject, VptrWrite, Watchpoints,
};

const FUNCTION_WIDTH: usize = 60;

impl Error for StopRefusal {}

impl fmt::Display for StopRefusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotLive => write!(out, "only a program that runs in gdb or lldb can be stopped"),
            Self::UnsupportedCpu => {
                write!(out, "where `this` is passed is known only for x86-64, x86 and AArch64")
            }
            Self::NoVirtualFunctions { class } => {
                write!(out, "{class} has no virtual function with code to stop in")
            }
            Self::NoCode { method } => write!(
                out,
                "`{method}` has no code to stop in: it is pure, deleted, or inlined everywhere"
            ),
            Self::NoOverrides { class, method } => write!(
                out,
                "no loaded vtable of {class} or a class derived from it has code named `{method}`"
            ),
            Self::NoWatchpointLeft => {
                write!(out, "no hardware watchpoint is free; delete or disable one, if any is set")
            }
            Self::ThreadGone => write!(out, "the thread that wrote the vptr is not stopped"),
            Self::Unreadable => write!(out, "the watched vptr can no longer be read"),
        }
    }
}

pub fn breakpoints(text: &mut Text, report: &Breakpoints) {
    let only_for = report.only_for.as_ref().map(|object| subject(text, object));
    match (&report.breakpoints[..], only_for) {
        ([only], Some(object)) => {
            text.line(breakpoint(text, only).and(", only for the ").join(&object));
        }
        (all, object) => {
            for each in all {
                text.line(breakpoint(text, each));
            }
            if let Some(object) = object {
                text.line(Line::plain("They stop only for the ").join(&object).and("."));
            }
        }
    }

    let shared = numbers(report, |each| each.code.is_folded);
    if let Some(numbers) = shared {
        let note = format!("At {numbers}, other functions have the same code, and stop there too.");
        text.paragraph(0, PLAIN, &note);
    }
    if let Some(numbers) = numbers(report, |each| each.tests_two_arguments) {
        let note = format!(
            "At {numbers}, `this` may be the first or the second argument, so a call that passes \
             the object as the other one stops too."
        );
        text.paragraph(0, PLAIN, &note);
    }
    limits(text, &report.limits);
}

fn numbers(report: &Breakpoints, is_listed: fn(&Breakpoint) -> bool) -> Option<String> {
    let listed = report.breakpoints.iter().filter(|each| is_listed(each));
    let numbers: Vec<_> = listed.map(|each| each.number.to_string()).collect();
    (!numbers.is_empty()).then(|| numbers.join(", "))
}

fn breakpoint(text: &Text, breakpoint: &Breakpoint) -> Line {
    let code = &breakpoint.code;
    let mut line = Line::plain(format!("Breakpoint {} at ", breakpoint.number));
    if code.is_thunk {
        line = line.and(if code.function.is_some() { "a thunk's copy of " } else { "a thunk, " });
    }
    line = match (&code.function, &code.place) {
        (Some(name), _) => line.then(FUNCTION, text.name_within(name, FUNCTION_WIDTH)),
        (None, Some(place)) => line.then(ADDRESS, place),
        (None, None) => line.and("code in no module"),
    };
    match &code.source {
        Some(at) => line.and(", ").join(&source(text, at)),
        None => line,
    }
}

fn subject(text: &Text, object: &Subject) -> Line {
    Line::new(CLASS, text.name(&object.class)).and(" at ").then(ADDRESS, object.address)
}

pub fn watchpoints(text: &mut Text, report: &Watchpoints) {
    for each in &report.watchpoints {
        let start = format!("Watchpoint {} on the vptr at {:+} of the ", each.number, each.offset);
        text.line(Line::plain(start).join(&subject(text, &report.watched)));
    }
    if !report.unwatched.is_empty() {
        let offsets: Vec<_> = report.unwatched.iter().map(|offset| format!("{offset:+}")).collect();
        let note = format!("No hardware watchpoint is left for {}.", offsets.join(", "));
        text.labelled(WRONG, "Not watched", &note);
    }
    limits(text, &report.limits);
}

pub fn vptr_write(text: &mut Text, write: &VptrWrite) {
    let what = match write.change {
        Change::Destroyed => "is being destroyed",
        Change::Constructed => "is being constructed anew",
        Change::BecameBase => "has become its base, as when it is being destroyed",
        Change::Replaced => "is being constructed anew, or overwritten with a vptr",
        Change::Freed => "is being freed",
        Change::Reused => "is gone, and its storage is being written",
        Change::Overwritten => "is being overwritten",
    };
    text.line(Line::plain("The ").join(&subject(text, &write.watched)).and(" ").then(WRONG, what));

    let mut writer = Line::plain("by ").join(&site(text, &write.writer));
    if let Some(through) = &write.through {
        writer = writer.and(", through ").then(FUNCTION, text.name(through));
    }
    text.indented(2, writer);

    let now = Line::plain(format!("the vptr at {:+} is now ", write.offset));
    let now = match &write.new_type {
        Some(class) => now.and(format!("that of {}", with_article(&text.name(class)))),
        None => now.then(ADDRESS, write.value),
    };
    text.indented(2, now);
}
