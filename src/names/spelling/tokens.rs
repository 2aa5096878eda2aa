//! Splitting a name into words, character literals and signs.

use std::iter::Peekable;
use std::vec;

use crate::names::{character_literal_length, is_word_character, module_suffix_length};

pub(super) type Tokens<'a> = Peekable<vec::IntoIter<&'a str>>;

/// White space and the names of C++20 modules are left out. Each sign is a token of its own.
pub(super) fn tokens(text: &str) -> Tokens<'_> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        if let Some(length) = module_suffix_length(rest) {
            rest = &rest[length..];
            continue;
        }

        let word_length =
            rest.find(|character| !is_word_character(character)).unwrap_or(rest.len());
        let length = character_literal_length(rest).unwrap_or(word_length.max(first.len_utf8()));
        let (token, after) = rest.split_at(length);
        if !first.is_whitespace() {
            tokens.push(token);
        }
        rest = after;
    }
    tokens.into_iter().peekable()
}
