//! The view of `vtbl crash`.

mod abort;
mod cause;
pub(super) mod site;
mod stop;

use std::fmt;

pub(super) use self::abort::exception_rows;
use self::site::site;
use super::text::{ADDRESS, CLASS, FUNCTION, Line, PLAIN, STRONG, Text, with_article};
use super::{notes, show};
use crate::report::crash::{BadPointer, Cause, Crash, Holder, Role, Running, Site, Unanswerable};
use crate::report::show::Show;

const INDENT: usize = 2;
/// In bytes.
const MAX_CALL_LENGTH: u64 = 8;

/// A label and its value.
type Row = Vec<Line>;

pub fn crash(text: &mut Text, crash: &Crash) {
    let Some(thread) = crash.thread else {
        text.line(Line::plain("No thread has a fatal signal, and none is seen to have crashed."));
        text.gap();
        return notes::limits(text, &crash.limits);
    };
    stop::stop(text, crash, thread);
    text.gap();
    text.line(cause::sentence(crash));
    let rows = rows(text, crash);
    text.table(INDENT, &rows);
    if let Some(gave_up) = &crash.gave_up {
        text.paragraph(0, PLAIN, &gave_up.to_string());
    }
    text.gap();

    if let Some(bad_free) = &crash.bad_free {
        abort::bad_free(text, bad_free);
    }
    // What is wrong with `this` is only an effect of what is wrong with its holder.
    let own = crash.report.as_ref().filter(|object| abort::is_worth_showing(crash, object));
    if let Some(object) = crash.holder.as_ref().map(|holder| &holder.report).or(own) {
        if object.explanation.is_none() || text.verbose {
            // This view ends with the limits itself.
            return show::show(text, object);
        }
        verdict(text, object);
    }
    notes::limits(text, &crash.limits);
}

fn verdict(text: &mut Text, object: &Show) {
    show::verdict(text, object);
    for doubt in show::doubts(object) {
        text.labelled(STRONG, "Note", &doubt.to_string());
    }
}

fn rows(text: &Text, crash: &Crash) -> Vec<Row> {
    let mut rows = abort::rows(text, crash);
    let pointer =
        crash.bad_pointer.iter().map(|pointer| row("pointer", bad_pointer(text, pointer)));
    if matches!(crash.cause, Cause::Other | Cause::Exception) || crash.bad_free.is_some() {
        rows.extend(pointer);
        return rows;
    }

    let is_call = matches!(crash.cause, Cause::VirtualCall | Cause::PureVirtualCall);
    rows.extend(
        call_site(text, crash).map(|site| row(if is_call { "call site" } else { "used in" }, site)),
    );
    rows.push(row("this", this(text, crash)));
    if is_call {
        rows.push(row("slot", slot(text, crash)));
    }
    rows.extend(crash.member.iter().map(|member| row("member", Line::plain(member))));
    rows.extend(pointer);
    rows.extend(crash.holder.iter().map(|found| row("read from", holder(text, found))));

    if let Some(running) = &crash.running {
        let is_listed =
            |frame: &Site| frame.function.is_some() && is_same_place(frame, &running.site);
        if Some(running.thread) == crash.thread && crash.frames.iter().any(is_listed) {
            let doubt = if running.certain { "" } else { "probably " };
            rows.push(row(
                &role(running),
                Line::plain(format!("{doubt}running on it, in the frames above")),
            ));
        } else {
            rows.push(row(&role(running), site(text, &running.site)));
            rows.push(row("", running_thread(running, crash.thread)));
        }
    } else if crash.cause == Cause::PureVirtualCall && crash.this.is_some() {
        rows.push(row("", Line::plain("no constructor or destructor was found running on it")));
    }
    rows
}

fn row(label: &str, value: Line) -> Row {
    vec![Line::plain(label), value]
}

/// `None` if the view has opened with it.
fn call_site(text: &Text, crash: &Crash) -> Option<Line> {
    let Some(call_site) = &crash.call_site else {
        return Some(Line::plain("unknown: the stack cannot be followed to it"));
    };
    // A caller's frame is at the end of its call, and the call site at the start.
    let is_same = |frame: &Site| {
        frame.address.0.wrapping_sub(call_site.address.0) < MAX_CALL_LENGTH
            || (frame.function.is_some() && is_same_place(frame, call_site))
    };
    let first = crash.frames.iter().find(|frame| frame.place.is_some());
    (!first.is_some_and(is_same)).then(|| site(text, call_site))
}

fn is_same_place(left: &Site, right: &Site) -> bool {
    left.function == right.function && left.source == right.source
}

fn this(text: &Text, crash: &Crash) -> Line {
    let Some(this) = crash.this else { return lost_this(crash) };
    let mut line = Line::new(ADDRESS, this);
    if let Some(class) = &crash.static_class {
        line = line.and(", ").then(CLASS, with_article(&format!("{}*", text.name(class))));
    }
    if let Some(object) = &crash.report
        && let Some(transition) = &object.transition
        && let Some(class) = &transition.in_charge
    {
        line = line.and(", for now of class ").then(CLASS, text.name(class));
    }
    if !crash.candidates.is_empty() {
        line = line.and("; no other object has such a slot");
    }
    line
}

fn lost_this(crash: &Crash) -> Line {
    if crash.candidates.is_empty() {
        return Line::plain("cannot be recovered: no register or stack slot still holds it");
    }
    let addresses: Vec<_> = crash.candidates.iter().map(ToString::to_string).collect();
    Line::plain("lost; these have such a slot: ").then(ADDRESS, addresses.join(" "))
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

/// `member transport of the Connection at 0x10, which is the first cause`
fn holder(text: &Text, holder: &Holder) -> Line {
    let member = match &holder.member {
        Some(member) => format!("member {member} of the "),
        None => format!("{:+} in the ", holder.pointer_at.0.wrapping_sub(holder.address.0) as i64),
    };
    let class = text.name(holder.class.as_deref().unwrap_or("object"));
    let line = Line::plain(member).then(CLASS, class).and(" at ").then(ADDRESS, holder.address);
    line.and(", which is the first cause")
}

fn bad_pointer(text: &Text, pointer: &BadPointer) -> Line {
    let mut line = Line::new(ADDRESS, pointer.value).and(", read from ");
    if let Some(name) = &pointer.name {
        line = line.and(format!("{} at ", text.name(name)));
    }
    line.then(ADDRESS, pointer.read_from)
}

fn role(running: &Running) -> String {
    running.role.map_or_else(|| "vptr set by".to_owned(), |role| role.to_string())
}

fn running_thread(running: &Running, crashed_thread: Option<u64>) -> Line {
    let doubt = if running.certain { "" } else { "probably " };
    let which = if Some(running.thread) == crashed_thread { "the same" } else { "another" };
    Line::plain(format!("{doubt}running on it in {which} thread, {}", running.thread))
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
