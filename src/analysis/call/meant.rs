//! METHOD, where there is no object to look it up in.

use super::lookup::is_named;
use super::wanted::Wanted;
use crate::names::spelling::canonical;
use crate::names::{MemberName, shorten};

/// The class in `Class::method(int)`, and the rest. `None` if the text names no class.
pub fn class_and_method(text: &str) -> Option<(String, String)> {
    let Ok(Wanted::Name(wanted)) = Wanted::parse(text) else { return None };
    Some((wanted.class?, format!("{}{}", wanted.name, wanted.parameters.unwrap_or_default())))
}

/// A name with no parameters means each overload, and qualifiers may be left out.
pub fn is_method_meant(function: &MemberName, method: &str) -> bool {
    let Ok(Wanted::Name(wanted)) = Wanted::parse(method) else { return false };
    let typed = canonical(&wanted.parameters.unwrap_or_default().replace("(void)", "()"));
    let own = function.parameters();
    is_named(function.name(), wanted.name)
        && [own, &shorten(own, usize::MAX)].iter().any(|own| canonical(own).starts_with(&typed))
}
