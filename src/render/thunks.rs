//! What thunks do, in words and with the object's own numbers.

use super::text::{PLAIN, Text};
use crate::report::object::{Object, ReturnAdjustment, Slot, Thunk, Vtable};

/// A sentence on a thunk names two classes, and should not run far past a line.
const CLASS_WIDTH: usize = 40;

/// What makes one explanation of `this` differ from another. Virtual thunks that read different
/// vcall offsets of the same value are alike enough.
#[derive(PartialEq, Eq)]
struct ThisAdjustment {
    table_offset: i64,
    total: i64,
    fixed: i64,
    is_virtual: bool,
}

impl ThisAdjustment {
    fn new(table: &Vtable, thunk: &Thunk) -> Self {
        Self {
            table_offset: table.offset,
            total: thunk.this_total,
            fixed: thunk.this_fixed,
            is_virtual: thunk.vcall.is_some(),
        }
    }
}

/// False for a covariant thunk that only adjusts the result.
fn adjusts_this(thunk: &Thunk) -> bool {
    thunk.this_total != 0 || thunk.vcall.is_some()
}

/// "this -= 16"
fn assignment(name: &str, amount: i64) -> String {
    let operator = if amount < 0 { "-=" } else { "+=" };
    format!("{name} {operator} {}", amount.unsigned_abs())
}

/// "adds 16", "subtracts 16"
fn change(amount: i64) -> String {
    let verb = if amount < 0 { "subtracts" } else { "adds" };
    format!("{verb} {}", amount.unsigned_abs())
}

/// For a slot's row: "thunk: this -= 16, result += 8"
pub fn summary(thunk: &Thunk) -> String {
    let mut adjustments = Vec::new();
    if adjusts_this(thunk) {
        let this = assignment("this", thunk.this_total);
        adjustments.push(match &thunk.vcall {
            Some(vcall) => format!("{this} (vptr{})", vcall.at),
            None => this,
        });
    }
    if let Some(result) = &thunk.result {
        adjustments.push(match result.vbase_at {
            Some(_) => "result += vbase".to_owned(),
            None => assignment("result", result.fixed),
        });
    }
    format!("thunk: {}", adjustments.join(", "))
}

/// Explains each distinct adjustment once.
pub fn explain(text: &mut Text, object: &Object) {
    let mut explained_this = Vec::new();
    let mut explained_results = Vec::new();
    for table in &object.vtables {
        for slot in &table.slots {
            let Some(thunk) = &slot.thunk else { continue };

            let adjustment = ThisAdjustment::new(table, thunk);
            if adjusts_this(thunk) && !explained_this.contains(&adjustment) {
                explained_this.push(adjustment);
                explain_this(text, table, thunk);
            }
            if let Some(result) = &thunk.result
                && !explained_results.contains(&result)
            {
                explained_results.push(result);
                explain_result(text, table, slot, result);
            }
        }
    }
}

fn explain_this(text: &mut Text, table: &Vtable, thunk: &Thunk) {
    let ending = if thunk.vcall.is_none() { " and continues in the function" } else { "" };
    text.gap();
    text.paragraph(0, PLAIN, &arrival(text, table, thunk));
    text.paragraph(0, PLAIN, &format!("The thunk {}{ending}.", steps(thunk)));
}

fn explain_result(text: &mut Text, table: &Vtable, slot: &Slot, result: &ReturnAdjustment) {
    let function = match &slot.function {
        Some(function) => text.name(function),
        None => "The function".to_owned(),
    };
    let need = format!(
        "{function} returns a pointer to a more derived class than a call through {} expects.",
        caller(text, table)
    );
    let remedy = format!("Unless the result is null, the thunk {}.", result_steps(result));
    text.gap();
    text.paragraph(0, PLAIN, &need);
    text.paragraph(0, PLAIN, &remedy);
}

/// What a call that uses this table goes through.
fn caller(text: &Text, table: &Vtable) -> String {
    match table.classes.first() {
        None => format!("the base at {:+}", table.offset),
        // The first class there is the object's own, whose calls need no thunk.
        Some(_) if table.offset == 0 => "a base".to_owned(),
        Some(class) => format!("{}*", text.name_within(class, CLASS_WIDTH)),
    }
}

/// The `this` that a caller passes, against the one that the function needs.
fn arrival(text: &Text, table: &Vtable, thunk: &Thunk) -> String {
    let caller = caller(text, table);
    let code = match &thunk.arrives_in {
        Some(class) => format!("{}'s code", text.name_within(class, CLASS_WIDTH)),
        None => "the function".to_owned(),
    };
    // A class without an instance has only offsets to show.
    let (passed, expected) = match (thunk.this_in, thunk.this_out) {
        (Some(passed), Some(expected)) => (passed.to_string(), expected.to_string()),
        _ => (
            format!("object{:+}", table.offset),
            format!("object{:+}", table.offset + thunk.this_total),
        ),
    };

    if thunk.this_total == 0 {
        format!(
            "A call through {caller} passes this = {passed}, which {code} expects here; in a class \
             derived from this one it may not."
        )
    } else {
        format!("A call through {caller} passes this = {passed}, but {code} expects {expected}.")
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

/// What is done to a returned pointer, such as "adds 16 to it".
pub fn result_steps(result: &ReturnAdjustment) -> String {
    match (result.vbase_at, result.fixed) {
        (None, fixed) => format!("{} to it", change(fixed)),
        (Some(at), 0) => format!("adds the vbase offset at vptr{at} of the returned object"),
        (Some(at), fixed) => {
            format!("adds the vbase offset at vptr{at} of the returned object, and then {fixed}")
        }
    }
}
