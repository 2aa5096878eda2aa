//! C++ names as text: taking them apart, shortening them and comparing their spellings.

mod member;

mod short;
pub mod spelling;

pub use member::{MemberName, Special, components, stem};
pub use short::shorten;

/// Whether other units can have another class of the same name.
pub fn is_internal(class: &str) -> bool {
    class.contains("(anonymous namespace)") || class.contains(")::") || class.starts_with("main::")
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}
