//! What thunks do, in words and with the object's own numbers.

use super::text::{PLAIN, Text};
use crate::report::object::{Object, ReturnAdjustment, Thunk, Vtable};

fn assignment(name: &str, amount: i64) -> String {
    format!("{name} {}= {}", if amount < 0 { '-' } else { '+' }, amount.unsigned_abs())
}

/// "adds 16", "subtracts 16"
pub fn change(amount: i64) -> String {
    format!("{} {}", if amount < 0 { "subtracts" } else { "adds" }, amount.unsigned_abs())
}

/// For a slot's row.
pub fn summary(thunk: &Thunk) -> String {
    let via = thunk.vcall.as_ref().map(|vcall| format!(" (vptr{})", vcall.at)).unwrap_or_default();
    let this = (thunk.this_total != 0 || thunk.vcall.is_some())
        .then(|| assignment("this", thunk.this_total) + &via);
    let result = thunk.result.as_ref().map(|result| match result.vbase_at {
        Some(_) => "result += vbase".into(),
        None => assignment("result", result.fixed),
    });
    format!("thunk: {}", this.into_iter().chain(result).collect::<Vec<_>>().join(", "))
}

/// Explains each distinct adjustment once.
pub fn explain(text: &mut Text, object: &Object) {
    let (mut moves, mut results) = (Vec::new(), Vec::new());
    for table in &object.vtables {
        for (slot, thunk) in
            table.slots.iter().filter_map(|slot| Some((slot, slot.thunk.as_ref()?)))
        {
            let key = (table.offset, thunk.this_total, thunk.this_fixed, thunk.vcall.is_some());
            if (thunk.this_total != 0 || thunk.vcall.is_some()) && !moves.contains(&key) {
                moves.push(key);
                text.gap();
                text.paragraph(0, PLAIN, &arrival(text, table, thunk));
                let rest =
                    if thunk.vcall.is_none() { " and continues in the function" } else { "" };
                text.paragraph(0, PLAIN, &format!("The thunk {}{rest}.", steps(thunk)));
            }
            if let Some(result) = thunk.result.as_ref().filter(|result| !results.contains(result)) {
                results.push(result);
                let function =
                    slot.function.as_ref().map_or("The function".into(), |it| text.name(it));
                let caller = caller(text, table);
                text.gap();
                text.paragraph(
                    0,
                    PLAIN,
                    &format!(
                        "{function} returns a pointer to a more derived class than a call through \
                         {caller} expects."
                    ),
                );
                text.paragraph(
                    0,
                    PLAIN,
                    &format!("Unless the result is null, the thunk {}.", result_steps(result)),
                );
            }
        }
    }
}

fn caller(text: &Text, table: &Vtable) -> String {
    match &table.classes[..] {
        [class, ..] if table.offset != 0 => format!("{}*", text.name_within(class, 40)),
        [] => format!("the base at {:+}", table.offset),
        _ => "a base".into(),
    }
}

fn arrival(text: &Text, table: &Vtable, thunk: &Thunk) -> String {
    let caller = caller(text, table);
    let code = thunk
        .arrives_in
        .as_ref()
        .map_or("the function".into(), |it| format!("{}'s code", text.name_within(it, 40)));
    let (from, to) = match (thunk.this_in, thunk.this_out) {
        (Some(from), Some(to)) => (from.to_string(), to.to_string()),
        _ => (
            format!("object{:+}", table.offset),
            format!("object{:+}", table.offset + thunk.this_total),
        ),
    };
    match thunk.this_total {
        0 => format!(
            "A call through {caller} passes this = {from}, which {code} expects here; in a class \
             derived from this one it may not."
        ),
        _ => format!("A call through {caller} passes this = {from}, but {code} expects {to}."),
    }
}

/// What is done to `this`, such as "subtracts 16".
pub fn steps(thunk: &Thunk) -> String {
    let Some(vcall) = &thunk.vcall else { return change(thunk.this_fixed) };
    let first = match thunk.this_fixed {
        0 => String::new(),
        fixed => format!("{} to reach the virtual base, ", change(fixed)),
    };
    format!(
        "{first}reads the vcall offset {} at vptr{} ({}) and adds it",
        vcall.value, vcall.at, vcall.address
    )
}

pub fn result_steps(result: &ReturnAdjustment) -> String {
    match (result.vbase_at, result.fixed) {
        (None, fixed) => format!("{} to it", change(fixed)),
        (Some(at), 0) => format!("adds the vbase offset at vptr{at} of the returned object"),
        (Some(at), fixed) => {
            format!("adds the vbase offset at vptr{at} of the returned object, and then {fixed}")
        }
    }
}
