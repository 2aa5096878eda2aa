//! The parts of the view of `vtbl crash` that tell of an abort.

use super::site::site;
use super::{Row, row};
use crate::render::text::{ADDRESS, CLASS, Line, STRONG, Text, WRONG, count, with_article};
use crate::report::abort::{BadFree, BadFreeKind, Exception};
use crate::report::crash::Crash;
use crate::report::show::Show;

pub(super) fn rows(text: &Text, crash: &Crash) -> Vec<Row> {
    crash.exception.iter().flat_map(|exception| exception_rows(text, exception)).collect()
}

pub fn exception_rows(text: &Text, exception: &Exception) -> Vec<Row> {
    let type_name = match &exception.type_name {
        Some(name) => Line::new(CLASS, text.name(name)),
        None => Line::plain("of an unknown type"),
    };
    let mut rows = vec![row("exception", type_name.and(" at ").then(ADDRESS, exception.address))];
    if let Some(message) = &exception.message {
        rows.push(row("message", Line::plain(format!("\"{message}\""))));
    }
    if let Some(thrown_at) = &exception.thrown_at {
        let label = if exception.is_rethrown { "rethrown in" } else { "thrown in" };
        rows.push(row(label, site(text, thrown_at)));
    }
    rows
}

/// Whether the object's own view adds to the account of an abort. That an `int` has no vptr does
/// not, nor does it that a second base is inside an object.
pub(super) fn is_worth_showing(crash: &Crash, object: &Show) -> bool {
    match &crash.bad_free {
        Some(bad_free) if bad_free.kind == BadFreeKind::AlreadyFreed => true,
        // The destructor has run, so the vptr is no longer that of its class.
        Some(bad_free) if matches!(bad_free.kind, BadFreeKind::Local | BadFreeKind::Global) => {
            false
        }
        Some(_) => object.explanation.is_none(),
        None => crash.exception.is_none() || object.object.is_some(),
    }
}

pub(super) fn bad_free(text: &mut Text, bad_free: &BadFree) {
    let pointer = bad_free.pointer;
    let name = |class: &Option<String>| text.name(class.as_deref().unwrap_or("object"));
    let class = name(&bad_free.class);
    let (block, depth) = match bad_free.block {
        Some(block) => (format!(" at {block}"), pointer.0.wrapping_sub(block.0)),
        None => (String::new(), 0),
    };
    let depth = count(depth, "byte");
    let object = with_article(&class);

    let (evidence, cause) = match bad_free.kind {
        BadFreeKind::SecondBase => (
            format!("is the base {}, {depth} into {object}{block}", name(&bad_free.base)),
            "it was deleted through a base that has no virtual destructor.",
        ),
        BadFreeKind::Member => (
            format!("is {depth} into {object}{block}"),
            "a member was deleted, though only its owner was allocated.",
        ),
        BadFreeKind::ArrayElement => (
            format!("is number {} in a row of {class} objects{block}", bad_free.index.unwrap_or(0)),
            "an array's element or a member was deleted, though only the whole was allocated.",
        ),
        BadFreeKind::ArrayCookie => (
            format!(
                "starts an array of {} {class}, {depth} into its block{block}",
                bad_free.count.unwrap_or(0)
            ),
            "it came from new[], and so needs delete[].",
        ),
        BadFreeKind::AlreadyFreed => {
            ("had been freed already".to_owned(), "two owners each deleted it.")
        }
        BadFreeKind::Local => (
            match &bad_free.owner {
                Some(function) => {
                    format!("is on the stack, in the frame of {}", text.name(function))
                }
                None => "is on a stack".to_owned(),
            },
            "a local variable was handed to an owner, such as a parent or a smart pointer, that \
             deleted it.",
        ),
        BadFreeKind::Global => (
            format!("is in the global {}", name(&bad_free.owner)),
            "a global was handed to an owner, such as a parent or a smart pointer, that deleted it.",
        ),
        BadFreeKind::InsideBlock => (
            format!("is {depth} into the live block{block}"),
            "delete was used on an array from new[], on an element or a member, or on a base that \
             has no virtual destructor.",
        ),
    };
    text.labelled_verbatim(WRONG, "Bad free", &format!("{pointer} {evidence}."));
    text.labelled_verbatim(STRONG, "Likely", cause);
    text.gap();
}
