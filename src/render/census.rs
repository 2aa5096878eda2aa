//! The views of `vtbl census`, `find` and `refs`.

use indicatif::{HumanBytes, HumanCount};

use super::notes::limits;
use super::text::{
    ADDRESS, CLASS, FAINT, FUNCTION, Line, PLAIN, STRONG, Text, count, with_article,
};
use crate::report::census::{Census, ClassCount, Found, Holder, Reference, References};

fn signed(change: i64, magnitude: impl Fn(u64) -> String) -> String {
    format!("{}{}", if change < 0 { '-' } else { '+' }, magnitude(change.unsigned_abs()))
}

pub fn census(text: &mut Text, census: &Census) {
    let is_change = census.classes.iter().any(|it| it.live_change.is_some());
    let number =
        |number: u64| if number == 0 { "-".into() } else { HumanCount(number).to_string() };
    let figures = |class: &ClassCount| {
        let about = if class.bytes_estimated && class.live > 0 { "~" } else { "" };
        let stale = if class.may_include_stale { "*" } else { " " };
        let change = class.live_change.zip(class.bytes_change).map(|(live, bytes)| {
            [signed(bytes, |it| HumanBytes(it).to_string()), signed(live, number)]
        });
        let bytes = if class.live == 0 {
            "-".into()
        } else {
            format!("{about}{}", HumanBytes(class.bytes))
        };
        change
            .into_iter()
            .flatten()
            .chain([bytes, number(class.live) + stale, number(class.freed), number(class.stack)])
            .collect()
    };
    let titles = ["grew by", "objects", "bytes", "live ", "freed", "stack"];
    let titles: Vec<String> =
        titles[if is_change { 0 } else { 2 }..].iter().map(|it| (*it).into()).collect();
    let rows: Vec<Vec<String>> =
        [titles].into_iter().chain(census.classes.iter().map(figures)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    for (position, row) in rows.iter().enumerate().filter(|_| !census.classes.is_empty()) {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect();
        text.line(match position.checked_sub(1) {
            None => Line::new(STRONG, cells + "class"),
            Some(at) => Line::plain(&cells).then(
                CLASS,
                text.name_within(
                    &census.classes[at].class,
                    super::text::WIDTH.saturating_sub(cells.len()),
                ),
            ),
        });
    }
    if census.more > 0 {
        text.line(Line::new(
            FAINT,
            format!("and {}; --top N shows N", count(census.more, "more class")),
        ));
    }
    text.gap();
    let objects = count(census.total_live, "live object");
    let unchanged = if census.classes.is_empty() && census.total_live > 0 {
        "No count has changed. "
    } else {
        ""
    };
    text.line(Line::plain(format!("{unchanged}{objects}, {}.", HumanBytes(census.total_bytes))));
    if census.classes.iter().any(|it| it.bytes_estimated && it.live > 0) {
        text.paragraph(0, FAINT, "~ An estimate: the class has no debug info.");
    }
    if census.classes.iter().any(|it| it.may_include_stale) {
        text.paragraph(
            0,
            FAINT,
            "* May include destroyed objects that still have their vptr, as in a vector's spare \
             room.",
        );
    }
    limits(text, &census.limits);
}

pub fn found(text: &mut Text, found: &Found) {
    let row = |object: &crate::report::census::FoundObject| {
        let global = object
            .global
            .as_ref()
            .map(|it| format!("global {}", text.name_within(it, 40)))
            .unwrap_or_default();
        vec![
            Line::new(ADDRESS, object.address),
            Line::new(CLASS, text.name_within(&object.class, 80)),
            Line::plain(global),
        ]
    };
    let rows: Vec<_> = found.objects.iter().map(row).collect();
    text.table(0, &rows);
    if found.more > 0 {
        text.line(Line::new(
            FAINT,
            format!("and {} more; --limit N shows N", HumanCount(found.more)),
        ));
    }
    text.gap();
    let name = match &found.classes[..] {
        [one] => text.name(one),
        several => text.name_within(several.first().map_or("", String::as_str), 0),
    };
    let others = [(found.freed, "leftover", "in freed memory"), (found.stack, "hit", "on stacks")];
    let others: Vec<_> = others
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(number, noun, place)| format!("{} {place}", count(*number, noun)))
        .collect();
    let apart = match others.len() {
        0 => String::new(),
        _ => format!(" Not listed: {}.", others.join(" and ")),
    };
    let live = count(found.objects.len() as u64 + found.more, "live object");
    text.paragraph(0, PLAIN, &format!("{live} of {name} or a derived class.{apart}"));
    limits(text, &found.limits);
}

pub fn references(text: &mut Text, report: &References) {
    let name = report.class.as_ref().map_or("The memory".into(), |it| text.name(it));
    let size = format!(
        "{}{}",
        if report.size_estimated { "taken to be " } else { "" },
        count(report.size, "byte")
    );
    let total = count(report.references.len() as u64 + report.more, "reference");
    text.line(
        Line::new(CLASS, name)
            .and(" at ")
            .then(ADDRESS, report.address)
            .and(format!(", {size}, has {total}")),
    );
    let row = |it: &Reference| {
        let at = it.address.map(|it| Line::new(ADDRESS, it)).unwrap_or_default();
        vec![at, Line::plain(format!("-> +{}", it.offset)), holder(text, it)]
    };
    let rows: Vec<_> = report.references.iter().map(row).collect();
    text.table(2, &rows);
    if report.more > 0 {
        text.indented(
            2,
            Line::new(FAINT, format!("and {} more; --limit N shows N", HumanCount(report.more))),
        );
    }
    if report.stale > 0 {
        text.paragraph(
            0,
            FAINT,
            &format!(
                "Not listed: {} in freed memory or in unused parts of stacks.",
                count(report.stale, "stale pointer")
            ),
        );
    }
    limits(text, &report.limits);
}

fn holder(text: &Text, reference: &Reference) -> Line {
    let past = |start: u64| reference.address.map_or(0, |it| it.0 - start);
    match &reference.holder {
        Holder::Object { class, address, member } => {
            let part = member
                .as_ref()
                .map_or(format!("+{} in", past(address.0)), |it| format!("member {it} of"));
            Line::plain(format!("{part} {} at ", with_article(&text.name_within(class, 36))))
                .then(ADDRESS, address)
        }
        Holder::Global { name } => Line::plain(format!("global {}", text.name(name))),
        Holder::Stack { thread, function } => {
            let line = Line::plain(format!("stack of thread {thread}"));
            function.iter().fold(line, |line, name| {
                line.and(", in ").then(FUNCTION, text.name_within(name, 44))
            })
        }
        Holder::Register { thread, name } => {
            Line::plain(format!("register {name} of thread {thread}"))
        }
        Holder::Heap { address, size } => Line::plain(format!(
            "+{} in a heap block of {} at ",
            past(address.0),
            count(*size, "byte")
        ))
        .then(ADDRESS, address),
        Holder::Other => Line::plain("memory that is in no known object or block"),
    }
}
