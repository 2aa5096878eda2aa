//! The view of `vtbl crash`.

use super::object::source;
use super::show;
use super::text::{ADDRESS, CLASS, FUNCTION, Line, PLAIN, STRONG, Text, WRONG};
use crate::report::crash::{Cause, Crash, Role, Site, Stage};
use crate::report::show::NextCommand;

pub fn crash(text: &mut Text, crash: &Crash) {
    let thread = crash.thread.map(|id| format!(" in thread {id}")).unwrap_or_default();
    let signal = crash.signal.as_ref().map_or("A fault".into(), String::clone) + &thread;
    match (crash.cause, crash.stage) {
        (Cause::PureVirtualCall, _) => text
            .line(Line::new(WRONG, "A pure virtual function was called").and(format!("{thread}."))),
        (Cause::VirtualCall, stage) => {
            let when = match stage {
                Some(Stage::FindingBase) => "while it read the vptr to find a virtual base",
                Some(Stage::LoadingVptr) => "while it loaded the vptr",
                Some(Stage::LoadingSlot) => "while it loaded the slot",
                _ => "when it jumped to what the slot holds",
            };
            text.line(
                Line::new(WRONG, "A virtual call crashed").and(format!(" {when}: {signal}.")),
            );
        }
        (Cause::Other, _) if crash.thread.is_none() => text.line(Line::plain(
            "No thread has a fatal signal, and none is in a failed virtual call.",
        )),
        (Cause::Other, _) => text.line(
            Line::new(STRONG, "No virtual call was found to blame")
                .and(format!(" for the {signal}.")),
        ),
    }
    let mut rows = Vec::new();
    let mut row = |label: &str, line: Line| rows.push(vec![Line::plain(label), line]);
    crash.stopped_at.iter().for_each(|at| row("stopped in", site(text, at)));
    if crash.cause != Cause::Other {
        row(
            "call site",
            crash
                .call_site
                .as_ref()
                .map_or(Line::plain("unknown: the stack cannot be followed to it"), |it| {
                    site(text, it)
                }),
        );
        let class = crash.report.as_ref().and_then(|it| it.transition.as_ref()?.in_charge.as_ref());
        let this = crash.this.map_or(
            Line::plain("cannot be recovered: no register or stack slot still holds it"),
            |it| Line::new(ADDRESS, it),
        );
        row(
            "this",
            class.iter().fold(this, |line, class| {
                line.and(", for now of class ").then(CLASS, text.name(class))
            }),
        );
        let slot = crash.slot.map_or(Line::plain("unknown"), Line::plain);
        row(
            "slot",
            crash
                .method
                .iter()
                .fold(slot, |line, name| line.and(", ").then(FUNCTION, text.name(name))),
        );
    }
    if let Some(running) = &crash.running {
        let role = match running.role {
            Some(Role::Constructor) => "constructor",
            Some(Role::Destructor) => "destructor",
            None => "vptr set by",
        };
        row(role, site(text, &running.site));
        let whose = if Some(running.thread) == crash.thread { "the same" } else { "another" };
        let doubt = if running.certain { "" } else { "probably " };
        row("", Line::plain(format!("{doubt}running on it in {whose} thread, {}", running.thread)));
    } else if crash.cause == Cause::PureVirtualCall && crash.this.is_some() {
        row("", Line::new(PLAIN, "no constructor or destructor was found running on it"));
    }
    text.table(2, &rows);
    text.gap();
    if let Some(report) = &crash.report {
        let mut report = report.clone();
        report
            .explanation
            .iter_mut()
            .filter(|it| it.next_command == Some(NextCommand::Crash))
            .for_each(|it| {
                it.next_command = Some(NextCommand::Show(report.address));
            });
        if report.explanation.is_none() || text.verbose {
            return show::show(text, &report);
        }
        show::verdict(text, &report);
    }
    super::notes::limits(text, &crash.limits);
}

fn site(text: &Text, site: &Site) -> Line {
    let line = match (&site.function, &site.place) {
        (Some(function), _) => Line::new(FUNCTION, text.name_within(function, 48)),
        (None, Some(place)) => Line::new(ADDRESS, place),
        (None, None) => return Line::new(ADDRESS, site.address).and(", which is in no module"),
    };
    let line = match (&site.source, site.place.as_ref().filter(|_| site.function.is_some())) {
        (Some(at), _) => line.and(" at ").join(&source(text, at)),
        (None, Some(place)) => line.and(" at ").then(ADDRESS, place),
        (None, None) => line,
    };
    site.inlined_in.iter().fold(line, |line, outer| {
        line.and(", inlined in ").then(FUNCTION, text.name_within(outer, 30))
    })
}
