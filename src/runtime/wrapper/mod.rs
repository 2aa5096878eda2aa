//! The layouts of `std::optional` and `std::variant`, as debug info or a debugger describes them.
//!
//! Each is a union beside a flag or an index, somewhere among its bases. The bytes of what it held
//! before stay in the union, so only that number says what is there now.

pub mod container;
pub mod iterator;

use super::library::is_standard_class;
use crate::names::stem;

// Each list has libstdc++'s names, and then libc++'s.

/// The members that lead on to the others, as bases and anonymous unions do.
const INNER_PARTS: [&str; 3] = ["_M_payload", "__impl", "__impl_"];
pub const ENGAGED_FLAG: [&str; 2] = ["_M_engaged", "__engaged_"];
const OPTIONAL_VALUE: [&str; 2] = ["_M_value", "__val_"];
pub const INDEX: [&str; 2] = ["_M_index", "__index"];
/// A variant's union has its first alternative, and another union with the rest.
pub const ALTERNATIVES: [&str; 2] = ["_M_u", "__data"];
pub const FIRST_ALTERNATIVE: [&str; 2] = ["_M_first", "__head"];
pub const OTHER_ALTERNATIVES: [&str; 2] = ["_M_rest", "__tail"];
const LIBCXX_ALTERNATIVE_VALUE: [&str; 1] = ["__value"];

/// The real layouts have a dozen parts. Damaged debug info may make a class its own base.
const MAX_PARTS: usize = 64;
/// Clang's limit on the depth of templates, which bounds the number of alternatives.
pub const MAX_ALTERNATIVES: u64 = 1024;
/// A variant whose assignment threw holds nothing. Its index is then -1, in 1, 2 or 4 bytes.
const VALUELESS_INDICES: [u64; 3] = [u8::MAX as u64, u16::MAX as u64, u32::MAX as u64];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    Optional,
    Variant,
}

/// A value that a debugger can take apart.
pub trait Parts: Sized {
    type Error;

    /// That of a member. `None` for a base class or an anonymous union.
    fn name(&self) -> Option<&str>;

    /// Its direct bases and members.
    fn members(&self) -> Result<Vec<Self>, Self::Error>;

    /// Its value, if it is an integer or a `bool`.
    fn number(&self) -> Result<Option<u64>, Self::Error>;

    /// The same memory, as the type that is its class's first template argument.
    fn as_template_argument(&self) -> Result<Self, Self::Error>;
}

pub enum Contents<Part> {
    Nothing,
    Value(Part),
    /// The debug info lacks the members, or the layout is not one of those above.
    Unknown,
}

impl Wrapper {
    pub fn of_class(class: &str) -> Option<Self> {
        if !is_standard_class(class) {
            return None;
        }
        match stem(class) {
            "optional" => Some(Self::Optional),
            "variant" => Some(Self::Variant),
            _ => None,
        }
    }

    pub fn contents<Part: Parts>(self, wrapper: &Part) -> Result<Contents<Part>, Part::Error> {
        let selector = match self {
            Self::Optional => find(wrapper, &ENGAGED_FLAG)?,
            Self::Variant => find(wrapper, &INDEX)?,
        };
        let Some(selector) = selector else { return Ok(Contents::Unknown) };
        match (self, selector.number()?) {
            (_, None) => Ok(Contents::Unknown),
            (Self::Optional, Some(0)) => Ok(Contents::Nothing),
            (Self::Optional, Some(_)) => {
                Ok(find(wrapper, &OPTIONAL_VALUE)?.map_or(Contents::Unknown, Contents::Value))
            }
            (Self::Variant, Some(index)) => alternative(wrapper, index),
        }
    }
}

fn alternative<Part: Parts>(variant: &Part, index: u64) -> Result<Contents<Part>, Part::Error> {
    let mut rest = find(variant, &ALTERNATIVES)?;
    for position in 0..MAX_ALTERNATIVES {
        let Some(union) = rest else { break };
        let Some(first) = find(&union, &FIRST_ALTERNATIVE)? else { break };
        if position == index {
            // libstdc++ may store it as plain bytes, and then only its holder's type names it.
            return Ok(Contents::Value(match find(&first, &LIBCXX_ALTERNATIVE_VALUE)? {
                Some(value) => value,
                None => first.as_template_argument()?,
            }));
        }
        rest = find(&union, &OTHER_ALTERNATIVES)?;
    }
    Ok(if VALUELESS_INDICES.contains(&index) { Contents::Nothing } else { Contents::Unknown })
}

/// A member of the wrapper's own. What it holds is never entered, as that may be a wrapper too.
fn find<Part: Parts>(outer: &Part, names: &[&str]) -> Result<Option<Part>, Part::Error> {
    let mut pending = outer.members()?;
    for _ in 0..MAX_PARTS {
        let Some(part) = pending.pop() else { break };
        match part.name() {
            Some(name) if names.contains(&name) => return Ok(Some(part)),
            Some(name) if !INNER_PARTS.contains(&name) => {}
            Some(_) | None => pending.extend(part.members()?),
        }
    }
    Ok(None)
}
