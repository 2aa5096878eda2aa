//! The object that the user asked about.

mod address;
mod global;

use std::path::Path;

pub use address::plain_address;

use super::lookup::not_found;
use crate::abi::Program;
use crate::report::operand::OperandError;
use crate::report::refusal::NameError;

#[derive(Clone, Debug, Default)]
pub struct Operand {
    /// As typed, unless it was an address.
    pub text: Option<String>,
    /// Where it is, or where it points.
    pub address: u64,
    /// The expression's type as the debugger spells it, such as `Writer *`.
    pub written_type: Option<String>,
    /// The expression points at the object; otherwise it is the object or a reference to it.
    pub is_pointer: bool,
    /// The class that the expression's type promises at `address`.
    pub class: Option<StaticClass>,
    /// The slot that a call on it uses.
    pub called_slot: Option<u64>,
    /// It came from a `weak_ptr` whose last owner is gone.
    pub is_expired: bool,
    /// The wrapper's type, if the expression is a `std::optional` that holds nothing, or a
    /// `std::variant` whose current alternative is not a polymorphic object at `address`.
    pub empty_wrapper: Option<String>,
}

#[derive(Clone, Debug)]
pub struct StaticClass {
    /// Qualified, with no typedef or cv-qualifier at the top level. `None` for any class.
    pub name: Option<String>,
    /// `None` if the debugger has only a declaration.
    pub has_vptr: Option<bool>,
}

impl Operand {
    pub fn at(address: u64) -> Self {
        Self { address, is_pointer: true, ..Self::default() }
    }

    /// The expression's class, if that is known to have no vptr.
    pub(super) fn plain_class(&self) -> Option<&StaticClass> {
        self.class.as_ref().filter(|class| class.has_vptr == Some(false))
    }
}

/// Reads an address as people paste it, or finds a global by name.
pub fn resolve(program: &Program, text: &str) -> Result<Operand, NameError<OperandError>> {
    let text = text.trim();
    if let Some(address) = address::pasted(text)? {
        return Ok(Operand::at(address));
    }
    if let Some(global) = global::find(program, text)? {
        return Ok(global);
    }
    // Digits without `0x` come last, since a word such as `face` is more likely a name.
    if let Some(address) = address::bare_number(&program.space, text)? {
        return Ok(Operand::at(address));
    }

    if Path::new(text).is_file() {
        Err(OperandError::IsFile(text.to_owned()).into())
    } else {
        Err(not_found(program, OperandError::NotFound(text.to_owned())))
    }
}
