//! The views of `vtbl census`, `find` and `refs`.

mod gaps;

use indicatif::{HumanBytes, HumanCount};

use super::notes::limits;
use super::text::{
    ADDRESS, CLASS, FAINT, FUNCTION, Line, PLAIN, STRONG, Text, WIDTH, count, with_article,
};
use crate::report::Address;
use crate::report::census::{
    Census, ClassCount, Found, FoundObject, Holder, Reference, References,
};
use crate::report::show::Verdict;

/// The titles of a census's figures. That of `live` leaves room for a mark after each.
const CHANGE_TITLES: [&str; 2] = ["grew by", "objects"];
const COUNT_TITLES: [&str; 4] = ["bytes", "live ", "freed", "stack"];

/// The room that a name gets in a row of `find` or `refs`.
const FOUND_CLASS_WIDTH: usize = 80;
const FOUND_GLOBAL_WIDTH: usize = 40;
const HOLDER_CLASS_WIDTH: usize = 36;
const HOLDER_FUNCTION_WIDTH: usize = 44;

const REFERENCE_INDENT: usize = 2;

/// Follows what may be stale.
const STALE_MARK: &str = "*";

pub fn census(text: &mut Text, census: &Census) {
    let (folded, listed): (Vec<_>, Vec<_>) =
        census.classes.iter().cloned().partition(|class| class.is_foldable && !text.verbose);
    if !listed.is_empty() {
        class_table(text, &listed);
    }
    if !folded.is_empty() {
        text.line(runtime_globals(&folded));
    }
    if census.more > 0 {
        let more = count(census.more, "more class");
        text.line(Line::new(FAINT, format!("and {more}; --top N shows N")));
    }
    text.gap();

    let is_unchanged = census.classes.is_empty() && census.total_live > 0;
    let unchanged = if is_unchanged { "No count has changed. " } else { "" };
    let mut objects = count(census.total_live, "live object");
    if census.partial {
        objects += " found";
    }
    text.line(Line::plain(format!("{unchanged}{objects}, {}.", HumanBytes(census.total_bytes))));
    if let (Some(explained), Some(in_use @ 1..)) = (census.heap_bytes_explained, census.heap_bytes)
    {
        text.line(share_of_heap(explained, in_use));
    }

    footnotes(text, &listed);
    limits(text, &census.limits);
}

fn runtime_globals(classes: &[ClassCount]) -> Line {
    let globals = count(classes.iter().map(|class| class.live).sum::<u64>(), "global");
    let bytes = HumanBytes(classes.iter().map(|class| class.bytes).fold(0, u64::saturating_add));
    let mark = if classes.iter().any(|class| class.bytes_estimated) { "about " } else { "" };
    Line::new(
        FAINT,
        format!("and {globals} of the C++ runtime, {mark}{bytes}; --verbose shows them"),
    )
}

fn share_of_heap(explained: u64, in_use: u64) -> Line {
    let percent = match u128::from(explained) * 100 / u128::from(in_use) {
        0 if explained > 0 => "under 1".into(),
        whole => whole.to_string(),
    };
    let (explained, in_use) = (HumanBytes(explained), HumanBytes(in_use));
    Line::plain(format!(
        "They explain {explained} of the {in_use} in use in the heap ({percent}%)."
    ))
}

fn class_table(text: &mut Text, classes: &[ClassCount]) {
    let mut titles = Vec::new();
    if classes.iter().any(|class| class.live_change.is_some()) {
        titles.extend(CHANGE_TITLES.map(String::from));
    }
    if classes.iter().any(|class| class.retained.is_some()) {
        titles.push("retained".into());
    }
    titles.extend(COUNT_TITLES.map(String::from));
    let rows: Vec<_> = classes.iter().map(figures).collect();

    let mut widths: Vec<_> = titles.iter().map(String::len).collect();
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.len().max(*width);
        }
    }

    text.line(Line::new(STRONG, right_aligned(&titles, &widths) + "class"));
    for (class, row) in classes.iter().zip(&rows) {
        let cells = right_aligned(row, &widths);
        let name = text.name_within(&class.class, WIDTH.saturating_sub(cells.len()));
        text.line(Line::plain(cells).then(CLASS, name));
    }
}

fn right_aligned(cells: &[String], widths: &[usize]) -> String {
    cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect()
}

fn figures(class: &ClassCount) -> Vec<String> {
    let mut cells = Vec::new();
    if let (Some(bytes), Some(live)) = (class.bytes_change, class.live_change) {
        cells.push(format!("{}{}", sign(bytes), HumanBytes(bytes.unsigned_abs())));
        cells.push(format!("{}{}", sign(live), number_or_dash(live.unsigned_abs())));
    }

    if let Some(bytes) = class.retained {
        cells.push(if bytes == 0 { "-".into() } else { HumanBytes(bytes).to_string() });
    }

    if class.live == 0 {
        cells.push("-".into());
    } else {
        let estimate_mark = if class.bytes_estimated { "~" } else { "" };
        cells.push(format!("{estimate_mark}{}", HumanBytes(class.bytes)));
    }
    let stale_mark = if class.may_include_stale { STALE_MARK } else { " " };
    cells.push(number_or_dash(class.live) + stale_mark);
    cells.push(number_or_dash(class.freed));
    cells.push(number_or_dash(class.stack));
    cells
}

fn sign(change: i64) -> char {
    if change < 0 { '-' } else { '+' }
}

fn number_or_dash(number: u64) -> String {
    if number == 0 { "-".into() } else { HumanCount(number).to_string() }
}

/// Explains the marks that [`figures`] has used.
fn footnotes(text: &mut Text, classes: &[ClassCount]) {
    if classes.iter().any(|class| class.bytes_estimated && class.live > 0) {
        text.paragraph(0, FAINT, "~ An estimate: the class has no debug info.");
    }
    if classes.iter().any(|class| class.may_include_stale) {
        stale_objects_footnote(text);
    }
}

fn stale_objects_footnote(text: &mut Text) {
    let footnote =
        "* May include destroyed objects that still have their vptr, as in a vector's spare room.";
    text.paragraph(0, FAINT, footnote);
}

fn marked_address(address: Address, mark: Option<&str>) -> Line {
    Line::new(ADDRESS, address).and(mark.unwrap_or_default())
}

pub fn found(text: &mut Text, found: &Found) {
    let rows: Vec<_> = found.objects.iter().map(|object| found_row(text, object)).collect();
    text.table(0, &rows);
    if found.more > 0 {
        text.line(beyond_limit(found.more));
    }
    text.gap();

    // Several classes are instances of one template, whose name is what the shortest form leaves.
    let name = match found.classes.as_slice() {
        [only] => text.name(only),
        several => text.name_within(several.first().map_or("", String::as_str), 0),
    };
    let noun = if found.may_include_stale { "object" } else { "live object" };
    let objects = count(found.objects.len() as u64 + found.more, noun);
    let mark = if found.may_include_stale { STALE_MARK } else { "" };
    let hedge = if found.partial { " found" } else { "" };
    let summary = format!("{objects}{mark} of {name} or a derived class{hedge}.");
    text.paragraph(0, PLAIN, &(summary + &not_listed(found)));
    if found.may_include_stale {
        stale_objects_footnote(text);
    }
    limits(text, &found.limits);
}

fn found_row(text: &Text, object: &FoundObject) -> Vec<Line> {
    let global = match &object.global {
        Some(name) => format!("global {}", text.name_within(name, FOUND_GLOBAL_WIDTH)),
        None => String::new(),
    };
    vec![
        marked_address(object.address, object.may_be_stale.then_some(STALE_MARK)),
        Line::new(CLASS, text.name_within(&object.class, FOUND_CLASS_WIDTH)),
        Line::plain(global),
    ]
}

fn beyond_limit(more: u64) -> Line {
    Line::new(FAINT, format!("and {} more; --limit N shows N", HumanCount(more)))
}

/// A sentence that starts with a space, or nothing.
fn not_listed(found: &Found) -> String {
    let mut parts = Vec::new();
    if found.freed > 0 {
        parts.push(count(found.freed, "leftover"));
    }
    if found.stack > 0 {
        parts.push(format!("{} on stacks", count(found.stack, "hit")));
    }
    if parts.is_empty() { String::new() } else { format!(" Not listed: {}.", parts.join(" and ")) }
}

pub fn references(text: &mut Text, report: &References) {
    text.line(references_heading(text, report));

    let rows: Vec<_> =
        report.references.iter().map(|reference| reference_row(text, reference)).collect();
    text.table(REFERENCE_INDENT, &rows);
    if report.more > 0 {
        text.indented(REFERENCE_INDENT, beyond_limit(report.more));
    }

    if report.references.iter().any(|reference| reference.may_be_stale) {
        text.paragraph(0, FAINT, "* May be stale: what holds it is not known to be alive.");
    }
    if report.stale > 0 {
        let stale = count(report.stale, "stale pointer");
        let note = format!("Not listed: {stale} in freed memory or in unused parts of stacks.");
        text.paragraph(0, FAINT, &note);
    }
    limits(text, &report.limits);
}

fn references_heading(text: &Text, report: &References) -> Line {
    let name = match &report.class {
        Some(class) => text.name(class),
        None => "The memory".into(),
    };
    let hedge = if report.size_estimated { "taken to be " } else { "" };
    let size = count(report.size, "byte");
    let total = count(report.references.len() as u64 + report.more, "reference");

    let state = match report.verdict {
        Verdict::Freed => ", freed",
        Verdict::InTransition => ", in transition",
        _ => "",
    };
    let found = if report.partial { " that could be found" } else { "" };

    Line::new(CLASS, name)
        .and(" at ")
        .then(ADDRESS, report.address)
        .and(format!("{state}, {hedge}{size}, has {total}{found}"))
}

fn reference_row(text: &Text, reference: &Reference) -> Vec<Line> {
    let place = match reference.address {
        Some(address) => marked_address(address, reference.may_be_stale.then_some(STALE_MARK)),
        None => Line::default(),
    };
    let target = match reference.offset {
        0 => " points at its start".into(),
        offset => format!(" points {} into it", count(offset, "byte")),
    };
    vec![place, holder(text, reference).and(target)]
}

fn holder(text: &Text, reference: &Reference) -> Line {
    let word_of = |start: &Address| match reference.address.map_or(0, |place| place.0 - start.0) {
        0 => "the first word of".into(),
        offset => format!("byte {offset} of"),
    };
    match &reference.holder {
        Holder::Object { class, address, member } => {
            let part = match member {
                Some(member) => format!("member {member} of"),
                None => word_of(address),
            };
            let object = with_article(&text.name_within(class, HOLDER_CLASS_WIDTH));
            Line::plain(format!("{part} {object} at ")).then(ADDRESS, address)
        }
        Holder::Global { name } => Line::plain(format!("the global {}", text.name(name))),
        Holder::Stack { thread, function } => {
            let stack = Line::plain(format!("the stack of thread {thread}"));
            let Some(function) = function else { return stack };
            let function = text.name_within(function, HOLDER_FUNCTION_WIDTH);
            stack.and(", in ").then(FUNCTION, function).and(",")
        }
        Holder::Register { thread, name } => {
            Line::plain(format!("register {name} of thread {thread}"))
        }
        Holder::Heap { address, size } => {
            let word = word_of(address);
            let size = count(*size, "byte");
            Line::plain(format!("{word} a heap block of {size} at ")).then(ADDRESS, address)
        }
        Holder::Other => Line::plain("a word in no known object or block"),
    }
}
