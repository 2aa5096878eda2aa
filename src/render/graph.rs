//! The views of `why` and `leaks`.

use std::fmt;

use indicatif::HumanBytes;

use super::notes::limits;
use super::text::{ADDRESS, CLASS, FAINT, FUNCTION, Line, PLAIN, STRONG, Text, WRONG, count};
use crate::report::graph::{Group, GroupKind, Leaks, NoGraph, Root, RootKind, Step, Why};

const INDENT: usize = 2;

const CAVEAT: &str = "The scan is conservative: any word that points into a block keeps it alive, \
                      so more may be lost. A pointer that the program has encoded is not seen.";

pub fn why(text: &mut Text, why: &Why) {
    match &why.root {
        Some(root) if root.is_the_object => {
            let object = why.path.last().map(|step| named_step(text, step)).unwrap_or_default();
            let start = object.and(" is not in the heap. It lies in ");
            text.line(start.join(&self::root(text, root)));
        }
        Some(root) => {
            text.line(self::root(text, root));
            path(text, &why.path);
        }
        None => lost(text, why),
    }
    text.gap();
    limits(text, &why.limits);
}

fn lost(text: &mut Text, why: &Why) {
    let verdict = if why.partial {
        Line::plain("No root was found, but not all memory could be read.")
    } else {
        Line::new(WRONG, "Lost:").and(" no global, thread or register leads to it.")
    };
    text.line(verdict);
    if let Some(first) = why.cycle.first() {
        text.line(Line::plain("This cycle keeps itself alive:"));
        let back = Step { member: None, ..first.clone() };
        path(text, &[&why.cycle[..], &[back]].concat());
    }
    match &why.path[..] {
        [_] if why.cycle.is_empty() => text.line(Line::plain("No other lost block owns it.")),
        [_] => {}
        _ if why.cycle.iter().any(|step| step.address == why.address) => {}
        steps => {
            let start = if why.cycle.is_empty() { "another lost block" } else { "that cycle" };
            text.line(Line::plain(format!("It hangs from {start}:")));
            path(text, steps);
        }
    }
}

fn root(text: &Text, root: &Root) -> Line {
    let variable = root.name.iter().map(|name| text.name(name)).chain(root.member.clone());
    let variable = variable.collect::<Vec<_>>().join(".");
    let place = root.address.map(|address| address.to_string()).unwrap_or_default();
    let mut line = Line::plain(match (root.kind, &root.name, &root.register) {
        (RootKind::Global, ..) => format!("global {variable}"),
        (RootKind::ThreadLocal, ..) => format!("thread-local data at {place}"),
        (RootKind::Other, ..) => format!("memory outside the heap, at {place}"),
        (_, Some(_), _) => format!("local {variable}"),
        (_, None, Some(register)) => format!("register {register}"),
        (_, None, None) => format!("the stack at {place}"),
    });
    if let Some(function) = &root.function {
        line = line.and(" in ").then(FUNCTION, text.name(function));
    }
    match root.thread {
        Some(thread) => line.and(format!(", in thread {thread}")),
        None => line,
    }
}

fn path(text: &mut Text, steps: &[Step]) {
    let Some((last, before)) = steps.split_last() else { return };
    for step in before {
        let line = match step.class {
            Some(_) => named_step(text, step),
            None => Line::new(FAINT, format!("through {}", count(step.blocks, "block"))),
        };
        text.indented(INDENT, Line::plain("-> ").join(&line));
    }
    text.indented(INDENT, Line::plain("-> ").join(&named_step(text, last)));
}

fn named_step(text: &Text, step: &Step) -> Line {
    class_and_member(text, step).and(" at ").then(ADDRESS, step.address)
}

fn class_and_member(text: &Text, step: &Step) -> Line {
    let Some(class) = &step.class else { return Line::plain("plain data") };
    let member = step.member.as_ref().map(|member| format!(".{member}")).unwrap_or_default();
    Line::new(CLASS, text.name(class)).and(member)
}

pub fn leaks(text: &mut Text, leaks: &Leaks) {
    let sizes: Vec<_> =
        leaks.groups.iter().map(|group| HumanBytes(group.bytes).to_string()).collect();
    let width = sizes.iter().map(String::len).max().unwrap_or(0);
    let rows = leaks.groups.iter().zip(sizes).map(|(group, size)| {
        let noun = match group.kind {
            GroupKind::Object => "object",
            GroupKind::Cycle => "cycle",
            GroupKind::Block => "block",
        };
        vec![
            Line::plain(format!("{size:>width$}")),
            Line::plain(count(group.count, noun)),
            Line::new(ADDRESS, group.example),
            owner(text, group),
        ]
    });
    let heading = [&format!("{:>width$}", "keeps"), "lost", "example", "owner"];
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        let heading = heading.iter().map(|title| Line::new(FAINT, title)).collect();
        text.table(0, &[vec![heading], rows].concat());
    }
    if leaks.more > 0 {
        text.line(Line::plain(format!("{} more; --limit 0 lists all.", leaks.more)));
    }
    text.gap();

    text.paragraph(0, PLAIN, &summary(leaks));
    text.paragraph(0, FAINT, CAVEAT);
    if let Some(largest) = leaks.groups.first() {
        let command = format!("vtbl why {}{}", largest.example, text.source);
        text.labelled_verbatim(STRONG, "Next", &command);
    }
    limits(text, &leaks.limits);
}

fn owner(text: &Text, group: &Group) -> Line {
    match (group.kind, &group.class) {
        (GroupKind::Cycle, _) => {
            let mut named = group.cycle.iter().filter(|step| step.class.is_some()).peekable();
            let first = named.peek().and_then(|step| step.class.as_ref()).or(group.class.as_ref());
            let back = Line::new(CLASS, first.map(|class| text.name(class)).unwrap_or_default());
            let add = |line: Line, step| line.join(&class_and_member(text, step)).and(" -> ");
            named.fold(Line::default(), add).join(&back)
        }
        (GroupKind::Object, Some(class)) => Line::new(CLASS, text.name(class)),
        (_, Some(class)) => Line::plain("plain data that leads to ").then(CLASS, text.name(class)),
        (_, None) => {
            Line::plain(format!("plain data of {}", count(group.example_block_size, "byte")))
        }
    }
}

fn summary(leaks: &Leaks) -> String {
    let all =
        format!("{} in {}", HumanBytes(leaks.total_bytes), count(leaks.total_blocks, "block"));
    if leaks.lost_blocks == 0 {
        return format!("Nothing is lost, of {all}.");
    }
    let objects: u64 = leaks.classes.iter().map(|class| class.objects).sum();
    format!(
        "{}: {} in {}, with {}. The heap has {all}.",
        if leaks.partial { "Lost, or held by memory that could not be read" } else { "Lost" },
        HumanBytes(leaks.lost_bytes),
        count(leaks.lost_blocks, "block"),
        count(objects, "polymorphic object"),
    )
}

impl fmt::Display for NoGraph {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BlocksUnknown(reason) => write!(
                out,
                "the heap's blocks cannot be listed, since {reason}; `vtbl refs` and `vtbl census` \
                 do without them"
            ),
            Self::TooLarge => write!(out, "the heap has over 4 billion pointers; use `vtbl refs`"),
            Self::NotInBlock(address) => {
                write!(
                    out,
                    "{address} is in no block that malloc has handed out; try `vtbl {address}`"
                )
            }
        }
    }
}

impl std::error::Error for NoGraph {}
