//! C++ names as text: taking them apart, shortening them and comparing their spellings.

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

/// Whether other units can have another class of the same name.
pub fn is_internal(class: &str) -> bool {
    // Of all functions, only `main` is spelt without parameters.
    let is_local = class.contains(")::") || class.starts_with("main::");
    is_local || class.contains(ANONYMOUS_NAMESPACE)
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}
