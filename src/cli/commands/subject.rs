//! What OBJECT may be besides an object: the name of a class, or a pointer to a member.

use anyhow::{Error, Result};

use crate::abi::Program;
use crate::analysis::call::class_and_method;
use crate::analysis::member_pointer;
use crate::cli::args::Source;
use crate::cli::session::Session;
use crate::names::is_word_character;
use crate::report::call::MemberPointer;
use crate::report::refusal::{ClassRefusal, NameError};

/// Looks for a class of this name, once the text has turned out to be no object. If there is none,
/// the `complaint` about the object stands.
pub(super) fn or_class<T>(
    program: &Program,
    text: &str,
    complaint: Error,
    look_up: impl FnOnce(&Program, &str) -> Result<T>,
) -> Result<T> {
    let name = ["class ", "struct "].iter().find_map(|key| text.strip_prefix(key)).unwrap_or(text);
    let path = name.split('<').next().unwrap_or(name);
    let is_name = path.starts_with(|first: char| !first.is_ascii_digit())
        && path.chars().all(|character| is_word_character(character) || character == ':');
    if !is_name {
        return Err(complaint);
    }
    look_up(program, name).map_err(|error| match error.downcast_ref::<NameError<ClassRefusal>>() {
        Some(NameError { refusal: ClassRefusal::Unknown { .. }, .. }) => complaint,
        _ => error,
    })
}

/// What `&Class::method` stands for. `None` also for `&Class::object`, which is spelt alike.
pub(super) fn member_by_name(program: &Program, text: &str) -> Option<MemberPointer> {
    let (class, method) = class_and_method(text.strip_prefix('&')?.trim_start())?;
    member_pointer::by_name(program, &class, &method).ok()
}

/// What a debugger's variable stands for, if it is a pointer to a member function.
pub(super) fn member_by_value(
    session: &Session,
    program: &Program,
    source: &Source,
    text: &str,
) -> Option<MemberPointer> {
    let debugger = session.debugger.filter(|_| !source.is_given())?;
    let (class, words) = debugger.member_pointer(&program.space, text)?;
    Some(member_pointer::by_value(program, &class, words))
}
