//! A pointer as a debugger prints it, which arrives as several words unless it is quoted.

use std::ffi::OsString;

use super::typed::Place;
use crate::analysis::operand::plain_address;

/// The most words that a type or a symbol is looked for in.
const MAX_WORDS: usize = 64;
/// Before `=`, these make a comparison or an assignment of it.
const OPERATORS: [char; 11] = ['!', '<', '>', '+', '-', '*', '/', '%', '&', '|', '^'];

/// Makes one word of each pointer, in the form `(Writer*)0x4010`, which is also an expression.
pub fn join_pointers(words: &[OsString], place: Place) -> Vec<OsString> {
    let mut joined = Vec::new();
    let mut rest = words;
    while let Some(first) = rest.first() {
        // The longest reading comes first, so that the symbol after an address goes with it.
        let mut counts = (1..=rest.len().min(MAX_WORDS)).rev();
        let pointer = counts.find_map(|count| {
            let text = rest[..count].join(" ".as_ref());
            Some((pointer(text.to_str()?)?.into(), count))
        });
        let (word, count) = pointer.unwrap_or((first.clone(), 1));
        joined.push(word);
        rest = &rest[count..];
        // In a debugger, later words may be the rest of an expression.
        if place == Place::Debugger {
            joined.extend_from_slice(rest);
            break;
        }
    }
    joined
}

/// Reads gdb's `$1 = (Writer *) 0x4010 <global>` and lldb's `(Writer *) $0 = 0x4010`.
fn pointer(text: &str) -> Option<String> {
    let text = text.trim();
    let (cast, value) = match split_cast(without_history_name(text)) {
        Some((cast, value)) => (Some(cast), without_variable_name(value)),
        None => (None, without_history_name(text)),
    };
    let (digits, symbol) = value.split_once(' ').unwrap_or((value, ""));
    let symbol = symbol.trim();
    if digits.starts_with(['(', '[']) || !(symbol.is_empty() || is_symbol(symbol)) {
        return None;
    }
    let address = plain_address(digits)?;

    let Some(cast) = cast else { return Some(format!("{address:#x}")) };
    // gdb prints a reference as `(Writer &) @0x4010`.
    let cast = match cast.strip_suffix('&') {
        Some(class) if digits.starts_with('@') => format!("{class}*"),
        _ => cast.to_owned(),
    };
    Some(format!("({}){address:#x}", cast.replace(" *", "*")))
}

/// Takes off `$1 =`, of which a shell may have left only the `=`.
fn without_history_name(text: &str) -> &str {
    let Some((name, value)) = text.split_once('=') else { return text };
    let is_number = |digits: &str| digits.parse::<u32>().is_ok();
    let is_history = name.is_empty() || name.trim_end().strip_prefix('$').is_some_and(is_number);
    if is_history { value.trim_start() } else { text }
}

/// Takes off the `$0 =` or `writer =` that lldb puts after the type.
fn without_variable_name(text: &str) -> &str {
    let is_variable =
        |name: &str| !name.is_empty() && !name.contains([' ', '=']) && !name.ends_with(OPERATORS);
    match text.split_once("= ") {
        Some((name, value)) if is_variable(name.trim()) => value.trim_start(),
        _ => text,
    }
}

/// What is in the brackets that the text starts with, and what follows them.
fn split_cast(text: &str) -> Option<(&str, &str)> {
    let end = closing_bracket(text, '(', ')')?;
    Some((text[1..end].trim(), text[end + 1..].trim_start()))
}

/// Whether it is one comment such as `<vtable for Box<int>+16>`.
fn is_symbol(text: &str) -> bool {
    closing_bracket(text, '<', '>') == Some(text.len() - 1)
}

/// Where the bracket that the text starts with is closed.
fn closing_bracket(text: &str, opening: char, closing: char) -> Option<usize> {
    if !text.starts_with(opening) {
        return None;
    }
    let mut depth = 0_usize;
    for (position, character) in text.char_indices() {
        if character == opening {
            depth += 1;
        } else if character == closing {
            depth -= 1;
            if depth == 0 {
                return Some(position);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(line: &str, place: Place) -> Vec<OsString> {
        join_pointers(&line.split(' ').map(OsString::from).collect::<Vec<_>>(), place)
    }

    #[test]
    fn each_pointer_keeps_its_own_type_and_symbol() {
        let line = "$1 = (Box<int, char> *) 0x10 <box<int>+8> (B *) $0 = 0x0020 0x30 <c> run";
        assert_eq!(
            joined(line, Place::Shell),
            ["(Box<int, char>*)0x10", "(B*)0x20", "0x30", "run"]
        );
    }

    #[test]
    fn an_expression_stays_as_it_is() {
        for line in [
            "p = 0x10",
            "$rax = 0x10",
            "p + 0x10",
            "(A *) p",
            "(a) == 0x10",
            "(a) (0x10)",
            "(*p) = 0x10",
        ] {
            assert_eq!(joined(line, Place::Debugger).join(" ".as_ref()), line);
        }
    }
}
