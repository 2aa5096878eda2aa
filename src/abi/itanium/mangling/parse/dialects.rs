//! Where compilers disagree on mangling, and how a name is read without knowing whose it is.
//!
//! They do not count the same parts of a name as candidates for substitution, so after such a part
//! `S3_` is one type to g++ and another to clang. We read the name in each way. Usually all the
//! readings that make sense agree, and if they do not, the name stays mangled.

use super::Parser;
use crate::abi::itanium::mangling::tree::{Refusal, Result, Tree};

const MAX_MANGLED: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// The scope of `T::A::x` in an expression is a type, so each of its prefixes is a candidate.
    Gcc,
    /// Like that, but the variable in whose initializer a closure stands is no candidate. This is
    /// so in g++ 12.
    OlderGcc,
    /// As the ABI says: of `T::A::x`, only `T` is a candidate.
    Clang,
}

/// The two ways to mangle `A::x` in an expression. Only the rest of a name tells them apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scopes {
    /// `sr1AE1x`
    AsNames,
    /// `sr1A1x`, which only g++ writes.
    AsTypes,
}

/// Reads the whole of `text` as one production, such as [`Parser::symbol`], and gives what `finish`
/// makes of the tree.
pub(in crate::abi::itanium::mangling) fn read<'a, Root, T: PartialEq>(
    text: &'a str,
    production: fn(&mut Parser<'a>) -> Result<Root>,
    finish: impl Fn(&Tree<'a>, Root) -> Result<T>,
) -> Result<T> {
    if text.len() > MAX_MANGLED {
        return Err(Refusal::TooLong);
    }

    let mut is_disputed = false;
    let mut agreed = Err(Refusal::Ambiguous);
    for dialect in [Dialect::Gcc, Dialect::OlderGcc, Dialect::Clang] {
        let mut parser = Parser::new(text, dialect, Scopes::AsNames);
        let mut root = parser.read_all(production);
        if root.is_err() && dialect != Dialect::Clang && text.contains("sr") {
            is_disputed |= parser.is_disputed;
            parser = Parser::new(text, dialect, Scopes::AsTypes);
            root = parser.read_all(production);
        }
        is_disputed |= parser.is_disputed;

        match (root.and_then(|root| finish(&parser.tree, root)), &agreed) {
            // A reading that is beyond our limits may still be the right one.
            (Err(limit @ (Refusal::TooDeep | Refusal::TooLong)), _) => return Err(limit),
            (Ok(reading), Ok(earlier)) if reading != *earlier => return Err(Refusal::Ambiguous),
            (_, Ok(_)) => {}
            (reading, Err(_)) => agreed = reading,
        }
        if !is_disputed {
            break;
        }
    }
    agreed
}
