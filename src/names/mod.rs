//! C++ names as text: taking them apart, shortening them and comparing their spellings.

mod defaults;
mod member;
mod path;
mod short;
pub mod spelling;

pub use member::{MemberName, Special};
pub use path::{components, stem};
pub use short::shorten;

const OPERATOR: &str = "operator";
/// The characters of an operator's name that could be taken for angle brackets, or lead to one.
const OPERATOR_SIGNS: [char; 4] = ['<', '>', '-', '='];
const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";
/// How views shorten that. People may type it back.
const SHORT_ANONYMOUS_NAMESPACE: &str = "{anon}";
/// The standard libraries' inline namespaces, which nobody writes.
const INLINE_NAMESPACES: [&str; 4] = ["__cxx11", "__1", "__ndk1", "_V2"];
/// The longest character literal that tools write is g++'s `'\37777777777'`.
const MAX_CHARACTER_LITERAL: usize = 14;

/// Whether other units can have another class of the same name.
pub fn is_internal(class: &str) -> bool {
    const ENDS_OF_FUNCTIONS: [&str; 4] = [")::", " const::", " volatile::", "&::"];
    // Of all functions, only `main` is spelt without parameters.
    let is_in_main = class.starts_with("main::") || class.contains("<main::");
    let is_local = is_in_main || ENDS_OF_FUNCTIONS.iter().any(|end| class.contains(end));
    // clang numbers the unnamed types of each unit: `$_0`.
    is_local || class.contains(ANONYMOUS_NAMESPACE) || class.contains("$_")
}

/// The length of the `@geo.shapes` or `@geo:part` that the text starts with. The demangler writes
/// that after a name that is attached to a C++20 module, and no other tool does.
fn module_suffix_length(text: &str) -> Option<usize> {
    let mut rest = text.strip_prefix('@')?.trim_start_matches(is_word_character);
    while let Some(after) = rest.strip_prefix(['.', ':'])
        && after.starts_with(is_word_character)
    {
        rest = after.trim_start_matches(is_word_character);
    }
    Some(text.len() - rest.len())
}

/// The length of the literal such as `'>'` that the text starts with.
fn character_literal_length(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('\'')?;
    let first_length = if inside.starts_with('\\') { 2 } else { 1 };
    let mut rest = inside.bytes().take(MAX_CHARACTER_LITERAL).skip(first_length);
    Some(first_length + rest.position(|byte| byte == b'\'')? + "''".len())
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}
