//! References to earlier parts of a name (Itanium ABI 5.1.10), and C++20 modules, which can be one.

use super::Parser;
use crate::abi::itanium::mangling::tree::{Id, Node, Result};

/// What a substitution can refer to.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub id: Id,
    pub role: Role,
}

/// What a candidate is known to be. A substitution that is used as something else shows that the
/// name is being read in the wrong dialect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A type or a namespace, or a template that has not had arguments yet.
    Any,
    Template,
    /// One that has a closure in its initializer.
    Variable,
}

/// A standard name that has a code of its own.
#[derive(Clone, Copy)]
struct Abbreviation {
    /// What its constructors are called.
    class: &'static str,
    text: &'static str,
}

impl Abbreviation {
    fn of(code: u8) -> Option<Self> {
        let new = |class, text| Some(Self { class, text });
        match code {
            b'a' => new("allocator", "std::allocator"),
            b'b' => new("basic_string", "std::basic_string"),
            b's' => new(
                "basic_string",
                "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
            ),
            b'i' => new("basic_istream", "std::basic_istream<char, std::char_traits<char> >"),
            b'o' => new("basic_ostream", "std::basic_ostream<char, std::char_traits<char> >"),
            b'd' => new("basic_iostream", "std::basic_iostream<char, std::char_traits<char> >"),
            _ => None,
        }
    }
}

/// A `<seq-id>` has digits and capital letters.
const SEQUENCE_RADIX: u32 = 36;

impl Parser<'_> {
    /// Makes a node the next that a substitution can refer to.
    pub(super) fn remember(&mut self, id: Id) -> Id {
        self.remember_as(Role::Any, id)
    }

    pub(super) fn remember_as(&mut self, role: Role, id: Id) -> Id {
        self.substitutions.push(Candidate { id, role });
        id
    }

    pub(super) fn substitution(&mut self) -> Result<Candidate> {
        self.expect("S")?;
        if let Some(abbreviation) = self.rest().first().copied().and_then(Abbreviation::of) {
            self.position += 1;
            self.last_identifier = Some(abbreviation.class);
            let mut id = self.text(abbreviation.text);
            if self.is_at("B") {
                id = self.with_tags(id)?;
                self.remember(id);
            }
            return Ok(Candidate { id, role: Role::Any });
        }
        let index = self.sequence_index()?;
        self.substitutions.get(index).copied().ok_or(self.unexpected())
    }

    /// `_` is 0, `0_` is 1, and `A_` is 11.
    pub(super) fn sequence_index(&mut self) -> Result<usize> {
        let digits = self.take_while(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'Z'));
        self.expect("_")?;
        if digits.is_empty() {
            return Ok(0);
        }
        match u16::from_str_radix(digits, SEQUENCE_RADIX) {
            Ok(number) => Ok(usize::from(number) + 1),
            Err(_) => Err(self.unexpected()),
        }
    }

    /// Whether a module's name comes next, spelt out or as a substitution.
    pub(super) fn is_at_module(&mut self) -> bool {
        let start = self.position;
        let is_module = if self.skip("S") {
            let earlier = self.sequence_index().map(|index| self.substitutions.get(index));
            matches!(earlier, Ok(Some(Candidate { id, .. })) if matches!(self.tree.node(*id), Node::Module { .. }))
        } else {
            self.is_at("W")
        };
        self.position = start;
        is_module
    }

    /// Each part of `geo.shapes:round` has a `W` before it, and a partition has `WP`.
    pub(super) fn module_name(&mut self) -> Result<Id> {
        let mut module = if self.is_at("S") { Some(self.substitution()?.id) } else { None };
        while self.skip("W") {
            let is_partition = self.skip("P");
            let name = self.identifier()?;
            let longer = self.add(Node::Module { parent: module, name, is_partition });
            module = Some(self.remember(longer));
        }
        module.ok_or(self.unexpected())
    }
}
