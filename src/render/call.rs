//! The view of `vtbl call`: a numbered list of what the processor does.

use std::fmt;

use super::notes::limits;
use super::text::{ADDRESS, CLASS, FUNCTION, Line, PLAIN, Text, WIDTH, WRONG, with_article};
use super::{object, thunks};
use crate::report::call::{Call, Conversion, Lookup, Through};
use crate::report::object::{SlotKind, Thunk};

/// The room for the two class names that share the title's line.
const THROUGH_WIDTH: usize = 36;
const CLASS_WIDTH: usize = 30;
const FUNCTION_WIDTH: usize = 80;
const NAMELESS_WIDTH: usize = 60;
/// That of "1. ", under which a step's text goes on.
const STEP_INDENT: usize = 3;

impl fmt::Display for Through {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Class(name) => write!(out, "{name}"),
            Self::UnknownBase { offset } => write!(out, "the base at {offset:+}"),
        }
    }
}

pub fn call(text: &mut Text, call: &Call) {
    text.line(title(text, call));
    text.gap();

    let thunk = call.lookup.as_ref().and_then(|lookup| lookup.slot.thunk.as_ref());
    let mut steps: Vec<_> = call.conversions.iter().map(|step| conversion(text, step)).collect();
    match &call.lookup {
        Some(lookup) => steps.extend(loads(lookup)),
        None => steps.push(static_choice(text, call)),
    }
    steps.extend(thunk.map(thunk_entry));
    for (index, step) in steps.iter().enumerate() {
        text.hanging(step_number(index), STEP_INDENT, PLAIN, step);
    }

    arrival(text, call, step_number(steps.len()));
    if let Some(result) = thunk.and_then(|thunk| thunk.result.as_ref()) {
        let adjustment = thunks::result_steps(result);
        let step = format!("Return to the thunk. Unless the result is null, it {adjustment}.");
        text.hanging(step_number(steps.len() + 1), STEP_INDENT, PLAIN, &step);
    }
    text.gap();
    limits(text, &call.limits);
}

fn title(text: &Text, call: &Call) -> Line {
    let through = call.through.to_string();
    let kind = if call.lookup.is_some() { "virtual" } else { "static" };
    let line = Line::plain(format!("A {kind} call through "))
        .then(CLASS, format!("{}*", text.name_within(&through, THROUGH_WIDTH)))
        .and(" ")
        .then(ADDRESS, call.address);
    if call.class == through {
        return line;
    }
    line.and(format!(", on {}", with_article(&text.name_within(&call.class, CLASS_WIDTH))))
}

fn step_number(index: usize) -> Line {
    Line::plain(format!("{}. ", index + 1))
}

fn conversion(text: &Text, step: &Conversion) -> String {
    let how = match (step.vbase_at, step.added) {
        (Some(at), added) => format!("add the vbase offset {added}, read at vptr{at}"),
        (None, 0) => "the address stays the same".into(),
        (None, added @ ..0) => format!("subtract {}", added.unsigned_abs()),
        (None, added) => format!("add {added}"),
    };
    let verb =
        if step.is_downcast { "The pointer's class lacks the method, so cast" } else { "Convert" };
    format!("{verb} to {}*: {how}, giving {}.", text.name(&step.to), step.result)
}

fn loads(lookup: &Lookup) -> [String; 2] {
    let Lookup { vptr_address, vptr, slot_address, slot } = lookup;
    let distance = slot_address.0 - vptr.0;
    [
        format!("Load the vptr from {vptr_address}: {vptr}."),
        format!(
            "Load slot {} from vptr+{distance:#x} ({slot_address}): {}.",
            slot.index, slot.address
        ),
    ]
}

fn static_choice(text: &Text, call: &Call) -> String {
    let reason = match &call.hides {
        Some(hidden) => format!("only hides the virtual {}", text.name(hidden)),
        None => "is not virtual".into(),
    };
    format!("Read no vtable: the method {reason}, so the pointer's type chooses it.")
}

fn thunk_entry(thunk: &Thunk) -> String {
    match thunk.this_out {
        Some(adjusted) if thunk.this_total != 0 || thunk.vcall.is_some() => {
            format!("Run the thunk there. It {}: this becomes {adjusted}.", thunks::steps(thunk))
        }
        _ => "Run the thunk there. It leaves this as it is.".into(),
    }
}

fn arrival(text: &mut Text, call: &Call, number: Line) {
    let (outcome, reason) = match call.lookup.as_ref().map(|lookup| lookup.slot.kind) {
        Some(SlotKind::Pure) => ("Abort", "the function is pure virtual."),
        Some(SlotKind::Deleted) => ("Abort", "the function is deleted."),
        Some(SlotKind::Null) => ("Crash", "the slot is null. No valid call reaches it."),
        _ => return arrival_in_function(text, call, number),
    };
    text.line(number.then(WRONG, outcome).and(format!(": {reason}")));
}

fn arrival_in_function(text: &mut Text, call: &Call, number: Line) {
    let function = match (&call.function, &call.lookup) {
        (Some(name), _) => Line::new(FUNCTION, text.name_within(name, FUNCTION_WIDTH)),
        (None, Some(lookup)) => object::target(text, &lookup.slot, NAMELESS_WIDTH),
        (None, None) => Line::default(),
    };
    let mut line = number.and("Arrive in ").join(&function);
    if let Some(source) = &call.source {
        line = line.and(" at ").join(&object::source(text, source));
    }
    line = line.and(",");

    let this = match call.this {
        Some(this) => Line::plain("with this = ").then(ADDRESS, this).and("."),
        None => Line::plain("which has no name and may be a thunk."),
    };
    if line.width() + 1 + this.width() <= WIDTH {
        text.line(line.and(" ").join(&this));
    } else {
        text.line(line);
        text.indented(STEP_INDENT, this);
    }
}
