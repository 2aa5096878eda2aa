//! Why what the user typed names no object. `render` has the words for each.

use super::Address;

/// Each variant holds the text as it was typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OperandError {
    /// Several addresses, or arithmetic on one.
    NotOneAddress(String),
    /// It starts with `0x`, but the rest is no 64-bit number.
    BadHexadecimal(String),
    /// Bare digits, where the memory map favours neither base.
    AmbiguousBase {
        text: String,
        hexadecimal: Address,
        decimal: Address,
    },
    /// `globals` lists the first few.
    AmbiguousGlobal {
        name: String,
        globals: Vec<Global>,
    },
    /// The path of a file, which was probably meant for an option.
    IsFile(String),
    NotFound(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub name: String,
    pub address: Address,
}

impl std::error::Error for OperandError {}
