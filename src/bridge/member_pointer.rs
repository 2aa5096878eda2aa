//! Reading a variable that is a pointer to a member function.

use super::serve::Debugger;
use crate::image::AddressSpace;

impl Debugger {
    /// The class that it is a member of, and its two words. `None` for any other expression.
    pub fn member_pointer(&self, space: &AddressSpace, text: &str) -> Option<(String, [u64; 2])> {
        let value = self.value_of(text).ok()?;
        let class = class_in(value.of_type.name())?;
        let (start, word) = (value.address?, space.arch().word);
        let read = |offset| space.unsigned(start.wrapping_add(offset), word).ok();
        let is_two_words = value.of_type.size == 2 * word;
        is_two_words.then_some((class.to_owned(), [read(0)?, read(word)?]))
    }
}

/// Both debuggers spell the type as C++ does: `int (Writer::*)(char)`.
fn class_in(type_name: &str) -> Option<&str> {
    let (before, _) = type_name.split_once("::*)(")?;
    // The class can have parentheses of its own, as `(anonymous namespace)` has.
    let mut depth = 0_usize;
    for (index, character) in before.char_indices().rev() {
        match character {
            ')' => depth += 1,
            '(' if depth == 0 => return Some(&before[index + 1..]),
            '(' => depth -= 1,
            _ => {}
        }
    }
    None
}
