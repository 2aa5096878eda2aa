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
    /// Evaluating it might change the program. `expansion` is given if a macro is at fault.
    Harmful {
        text: String,
        expansion: Option<String>,
        hazard: Hazard,
    },
}

/// How an expression might change the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    Assigns,
    /// It allocates, frees, or calls a function of the compiler or the debugger.
    Calls,
    /// It has statements or directives, which can do anything.
    NoExpression,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub name: String,
    pub address: Address,
}

impl std::error::Error for OperandError {}
