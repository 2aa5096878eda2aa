//! The view of `vtbl call`.

use super::notes::limits;
use super::object::source;
use super::text::{ADDRESS, CLASS, FUNCTION, Line, PLAIN, Text, WRONG, with_article};
use super::thunks;
use crate::report::call::{Call, Conversion};
use crate::report::object::SlotKind;

pub fn call(text: &mut Text, call: &Call) {
    let pointer = format!("{}*", text.name_within(&call.through, 36));
    let kind = if call.lookup.is_some() { "virtual" } else { "static" };
    let object = Some(&call.class)
        .filter(|it| **it != call.through)
        .map(|it| format!(", on {}", with_article(&text.name_within(it, 30))));
    text.line(
        Line::plain(format!("A {kind} call through "))
            .then(CLASS, pointer)
            .and(" ")
            .then(ADDRESS, call.address)
            .and(object.unwrap_or_default()),
    );
    text.gap();
    let mut steps: Vec<String> = call.conversions.iter().map(|it| conversion(text, it)).collect();
    let slot = call.lookup.as_ref().map(|it| &it.slot);
    match &call.lookup {
        Some(lookup) => {
            let (index, distance) = (lookup.slot.index, lookup.slot_address.0 - lookup.vptr.0);
            steps.push(format!("Load the vptr from {}: {}.", lookup.vptr_address, lookup.vptr));
            steps.push(format!(
                "Load slot {index} from vptr+{distance:#x} ({}): {}.",
                lookup.slot_address, lookup.slot.address
            ));
        }
        None => steps.push(match &call.hides {
            Some(hidden) => format!(
                "Read no vtable: the method only hides the virtual {}, so the pointer's type \
                 chooses it.",
                text.name(hidden)
            ),
            None => "Read no vtable: the method is not virtual, so the pointer's type chooses it."
                .into(),
        }),
    }
    let thunk = slot.and_then(|it| it.thunk.as_ref());
    steps.extend(thunk.map(|thunk| {
        match thunk.this_out.filter(|_| thunk.this_total != 0 || thunk.vcall.is_some()) {
            Some(out) => {
                format!("Run the thunk there. It {}: this becomes {out}.", thunks::steps(thunk))
            }
            None => "Run the thunk there. It leaves this as it is.".into(),
        }
    }));
    let number = |index: usize| Line::plain(format!("{}. ", index + 1));
    steps.iter().enumerate().for_each(|(index, step)| text.hanging(number(index), 3, PLAIN, step));
    let arrival = number(steps.len());
    let target = call
        .function
        .as_ref()
        .map(|it| Line::new(FUNCTION, text.name_within(it, 80)))
        .or(slot.map(|it| super::object::target(text, it, 60)))
        .unwrap_or_default();
    match slot.map(|it| it.kind) {
        Some(SlotKind::Pure) => {
            text.line(arrival.then(WRONG, "Abort").and(": the function is pure virtual."))
        }
        Some(SlotKind::Deleted) => {
            text.line(arrival.then(WRONG, "Abort").and(": the function is deleted."))
        }
        Some(SlotKind::Null) => text.line(
            arrival.then(WRONG, "Crash").and(": the slot is null. No valid call reaches it."),
        ),
        _ => {
            let line =
                call.source.iter().fold(arrival.and("Arrive in ").join(&target), |line, at| {
                    line.and(" at ").join(&source(text, at))
                });
            let this =
                call.this.map_or(Line::plain("which has no name and may be a thunk."), |it| {
                    Line::plain("with this = ").then(ADDRESS, it).and(".")
                });
            match line.width() + this.width() + 2 <= super::text::WIDTH {
                true => text.line(line.and(", ").join(&this)),
                false => [(0, line.and(",")), (3, this)]
                    .into_iter()
                    .for_each(|(indent, line)| text.indented(indent, line)),
            }
        }
    }
    if let Some(result) = thunk.and_then(|it| it.result.as_ref()) {
        text.hanging(
            number(steps.len() + 1),
            3,
            PLAIN,
            &format!(
                "Return to the thunk. Unless the result is null, it {}.",
                thunks::result_steps(result)
            ),
        );
    }
    text.gap();
    limits(text, &call.limits);
}

fn conversion(text: &Text, step: &Conversion) -> String {
    let (to, result) = (text.name(&step.to), step.result);
    let how = match (step.vbase_at, step.added) {
        (Some(at), added) => format!("add the vbase offset {added}, read at vptr{at}"),
        (None, 0) => "the address stays the same".into(),
        (None, added) => format!("{} {}", if added < 0 { "subtract" } else { "add" }, added.abs()),
    };
    let verb =
        if step.is_downcast { "The pointer's class lacks the method, so cast" } else { "Convert" };
    format!("{verb} to {to}*: {how}, giving {result}.")
}
