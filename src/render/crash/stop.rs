//! The opening of the view: the signal, the address that faulted, and the first few frames.

use super::site::site;
use super::{INDENT, Row, row};
use crate::render::text::{ADDRESS, Line, Text, WRONG};
use crate::report::crash::{Access, Cause, Crash, Fault};

pub(super) fn stop(text: &mut Text, crash: &Crash, thread: u64) {
    // What was jumped to has no code to name.
    let has_arrived =
        |fault: &Fault| crash.frames.first().is_some_and(|first| first.address == fault.address);
    let has_arrived = crash.fault.as_ref().is_some_and(has_arrived);
    let frames = &crash.frames[usize::from(has_arrived)..];

    let mut headline = event(crash);
    if let Some(first) = frames.first() {
        headline =
            headline.and(if has_arrived { " from " } else { " in " }).join(&site(text, first));
    }
    text.line(headline.and(format!(", in thread {thread}")));

    let labels = ["called from"].into_iter().chain(std::iter::repeat(""));
    let callers = labels.zip(frames.iter().skip(1));
    let mut rows: Vec<Row> =
        callers.map(|(label, caller)| row(label, site(text, caller))).collect();
    if crash.is_handled {
        let end = match &crash.signal {
            Some(signal) => format!("ended in {signal}"),
            None => "is still running".to_owned(),
        };
        rows.push(row("then", Line::plain(format!("a signal handler ran, which {end}"))));
    }
    if let Some(message) = &crash.abort_message {
        rows.push(row("libc said", Line::plain(message)));
    }
    text.table(INDENT, &rows);
}

/// `SIGSEGV reading 0x18`
fn event(crash: &Crash) -> Line {
    let signal = match &crash.signal {
        Some(signal) if !crash.is_handled => signal,
        _ if crash.fault.is_none() && crash.cause == Cause::PureVirtualCall => "A failed call",
        _ => "A fault",
    };
    let line = Line::new(WRONG, signal);
    match crash.fault {
        Some(Fault { access, address }) => line.and(verb(access)).then(ADDRESS, address),
        None if crash.is_sent => line.and(", sent by a program,"),
        None => line,
    }
}

fn verb(access: Option<Access>) -> &'static str {
    match access {
        Some(Access::Read) => " reading ",
        Some(Access::Write) => " writing ",
        Some(Access::Jump) => " jumping to ",
        None => " at ",
    }
}
