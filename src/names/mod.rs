//! C++ names as text: demangling them, taking them apart and comparing their spellings.

mod demangle;
mod member;
mod respell;
mod short;
pub mod spelling;
mod thunk;

pub use demangle::{construction_vtable, demangle, demangle_type, readable};
pub use member::{MemberName, Special, components, stem};
pub use short::shorten;
pub use thunk::{CallOffset, ThunkName};

/// Whether other units can have another class of the same name.
pub fn is_internal(class: &str) -> bool {
    class.contains("(anonymous namespace)") || class.contains(")::") || class.starts_with("main::")
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}
