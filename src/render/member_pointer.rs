//! The view of a pointer to a member function.

use super::notes::limits;
use super::text::{CLASS, FUNCTION, Line, Text};
use crate::report::call::MemberPointer;

pub fn member_pointer(text: &mut Text, pointer: &MemberPointer) {
    let kind = match pointer.slot {
        _ if pointer.is_null => "A null pointer to a member of ",
        Some(_) => "A pointer to a virtual member of ",
        None => "A pointer to a plain member of ",
    };
    let mut line = Line::plain(kind).then(CLASS, text.name(&pointer.class));
    let function = pointer.function.as_ref().map(|name| Line::new(FUNCTION, text.name(name)));
    line = match (pointer.slot, function) {
        (Some(slot), Some(function)) => line.and(format!(": slot {slot}, ")).join(&function),
        (Some(slot), None) => line.and(format!(": slot {slot}")),
        (None, Some(function)) => line.and(": ").join(&function),
        (None, None) => line,
    };
    text.line(line);

    let first = match pointer.adjustment {
        0 => String::new(),
        added => format!(" adds {added} to this, and then"),
    };
    match pointer.slot {
        _ if pointer.is_null => {}
        Some(slot) => text.line(Line::plain(format!(
            "A call{first} runs what the object's own table has in slot {slot}."
        ))),
        None => text
            .line(Line::plain(format!("A call{first} runs that function, and reads no vtable."))),
    }
    text.gap();
    limits(text, &pointer.limits);
}
