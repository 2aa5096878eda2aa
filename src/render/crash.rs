//! The view of `vtbl crash`.

use std::fmt;

use super::object::source;
use super::text::{ADDRESS, CLASS, FUNCTION, Line, STRONG, Text, WRONG};
use super::{abort, notes, show};
use crate::report::crash::{Cause, Crash, Role, Running, Site, Stage, Unanswerable};
use crate::report::show::{NextCommand, Show};

/// The columns that the names in a site may take, so that its source line fits beside them.
const FUNCTION_WIDTH: usize = 48;
const OUTER_FUNCTION_WIDTH: usize = 30;
const INDENT: usize = 2;

/// A label and its value.
type Row = Vec<Line>;

pub fn crash(text: &mut Text, crash: &Crash) {
    text.line(headline(crash));
    let rows = rows(text, crash);
    text.table(INDENT, &rows);
    text.gap();

    if let Some(bad_free) = &crash.bad_free {
        abort::bad_free(text, bad_free);
    }
    if let Some(object) = &crash.report
        && abort::is_worth_showing(crash, object)
    {
        let object = without_circular_advice(object);
        if object.explanation.is_none() || text.verbose {
            // This view ends with the limits itself.
            return show::show(text, &object);
        }
        show::verdict(text, &object);
        for doubt in show::doubts(&object) {
            text.labelled(STRONG, "Note", &doubt.to_string());
        }
    }
    notes::limits(text, &crash.limits);
}

fn headline(crash: &Crash) -> Line {
    let signal = crash.signal.as_deref().unwrap_or("A fault");
    let in_thread = crash.thread.map(|id| format!(" in thread {id}")).unwrap_or_default();
    match crash.cause {
        Cause::PureVirtualCall => {
            Line::new(WRONG, "A pure virtual function was called").and(format!("{in_thread}."))
        }
        Cause::VirtualCall => Line::new(WRONG, "A virtual call crashed")
            .and(format!(" {}: {signal}{in_thread}.", when(crash.stage))),
        Cause::BrokenObject => {
            Line::new(WRONG, "A pointer could not be freed").and(format!(": {signal}{in_thread}."))
        }
        Cause::Exception => {
            Line::new(WRONG, "An exception was not caught").and(format!(": {signal}{in_thread}."))
        }
        Cause::Other if crash.thread.is_none() => {
            Line::plain("No thread has a fatal signal, and none is in a failed virtual call.")
        }
        Cause::Other => Line::new(STRONG, "No virtual call was found to blame")
            .and(format!(" for the {signal}{in_thread}.")),
    }
}

fn when(stage: Option<Stage>) -> &'static str {
    match stage {
        Some(Stage::FindingBase) => "while it read the vptr to find a virtual base",
        Some(Stage::LoadingVptr) => "while it loaded the vptr",
        Some(Stage::LoadingSlot) => "while it loaded the slot",
        Some(Stage::Jumping) | None => "when it jumped to what the slot holds",
    }
}

fn rows(text: &Text, crash: &Crash) -> Vec<Row> {
    let mut rows = Vec::new();
    if let Some(stopped_at) = &crash.stopped_at {
        rows.push(row("stopped in", site(text, stopped_at)));
    }
    rows.extend(abort::rows(text, crash));
    if matches!(crash.cause, Cause::VirtualCall | Cause::PureVirtualCall) {
        rows.push(row("call site", call_site(text, crash)));
        rows.push(row("this", this(text, crash)));
        rows.push(row("slot", slot(text, crash)));
    }
    if let Some(running) = &crash.running {
        rows.push(row(&role(running), site(text, &running.site)));
        rows.push(row("", running_thread(running, crash.thread)));
    } else if crash.cause == Cause::PureVirtualCall && crash.this.is_some() {
        rows.push(row("", Line::plain("no constructor or destructor was found running on it")));
    }
    rows
}

pub(super) fn row(label: &str, value: Line) -> Row {
    vec![Line::plain(label), value]
}

fn call_site(text: &Text, crash: &Crash) -> Line {
    match &crash.call_site {
        Some(call_site) => site(text, call_site),
        None => Line::plain("unknown: the stack cannot be followed to it"),
    }
}

fn this(text: &Text, crash: &Crash) -> Line {
    let mut line = match crash.this {
        Some(this) => Line::new(ADDRESS, this),
        None => Line::plain("cannot be recovered: no register or stack slot still holds it"),
    };
    if let Some(object) = &crash.report
        && let Some(transition) = &object.transition
        && let Some(class) = &transition.in_charge
    {
        line = line.and(", for now of class ").then(CLASS, text.name(class));
    }
    line
}

fn slot(text: &Text, crash: &Crash) -> Line {
    let mut line = match crash.slot {
        Some(slot) => Line::plain(slot),
        None => Line::plain("unknown"),
    };
    if let Some(method) = &crash.method {
        line = line.and(", ").then(FUNCTION, text.name(method));
    }
    line
}

fn role(running: &Running) -> String {
    running.role.map_or_else(|| "vptr set by".to_owned(), |role| role.to_string())
}

fn running_thread(running: &Running, crashed_thread: Option<u64>) -> Line {
    let doubt = if running.certain { "" } else { "probably " };
    let which = if Some(running.thread) == crashed_thread { "the same" } else { "another" };
    Line::plain(format!("{doubt}running on it in {which} thread, {}", running.thread))
}

/// A verdict may suggest `vtbl crash`, which the user has just run. This suggests the object's own
/// view instead.
fn without_circular_advice(object: &Show) -> Show {
    let mut object = object.clone();
    if let Some(explanation) = &mut object.explanation
        && explanation.next_command == Some(NextCommand::Crash)
    {
        explanation.next_command = Some(NextCommand::Show(object.address));
    }
    object
}

pub(super) fn site(text: &Text, site: &Site) -> Line {
    let mut line = match (&site.function, &site.place) {
        (Some(function), _) => Line::new(FUNCTION, text.name_within(function, FUNCTION_WIDTH)),
        (None, Some(place)) => Line::new(ADDRESS, place),
        (None, None) => return Line::new(ADDRESS, site.address).and(", which is in no module"),
    };
    if let Some(source_line) = &site.source {
        line = line.and(" at ").join(&source(text, source_line));
    } else if let (Some(_), Some(place)) = (&site.function, &site.place) {
        line = line.and(" at ").then(ADDRESS, place);
    }
    if let Some(outer) = &site.inlined_in {
        let outer = text.name_within(outer, OUTER_FUNCTION_WIDTH);
        line = line.and(", inlined in ").then(FUNCTION, outer);
    }
    line
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Constructor => "constructor",
            Self::Destructor => "destructor",
        })
    }
}

impl fmt::Display for Unanswerable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::UnsupportedCpu => {
                "crashes are analysed on x86-64, x86 and AArch64 only; \
                 `vtbl show` works on this dump"
            }
            Self::NoThreads => "the dump holds no thread's registers; it may be cut short",
        })
    }
}
