//! Keeping text from the target from driving a terminal.

use serde::Serialize;

/// Control characters, and those that reorder text or break lines.
fn is_unsafe(character: char) -> bool {
    let is_direction_mark = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let is_separator = matches!(character, '\u{2028}' | '\u{2029}');
    let is_embedding = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_direction_mark || is_separator || is_embedding
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
    }
    escaped
}

/// Like [`escape`], for a message that has line breaks of its own.
pub fn escape_lines(text: &str) -> String {
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}

/// One line of JSON. JSON itself would let DEL, C1 and reordering characters through.
pub fn json_line(report: &impl Serialize) -> serde_json::Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(report)?.chars() {
        if is_unsafe(character) {
            line += &format!("\\u{:04x}", u32::from(character))
        } else {
            line.push(character)
        }
    }
    Ok(line + "\n")
}
