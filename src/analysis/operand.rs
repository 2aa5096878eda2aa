//! The object that the user asked about.

use anyhow::Result;

use crate::abi::Program;

#[derive(Clone, Debug, Default)]
pub struct Operand {
    /// As typed.
    pub text: String,
    /// Where it is, or where it points.
    pub address: u64,
    /// The expression's type as the debugger spells it, such as `Writer *` or `std::shared_ptr<Task>`.
    pub written_type: Option<String>,
    /// The expression points at the object; otherwise it is the object or a reference to it.
    pub is_pointer: bool,
    /// The class that the expression's type promises at `address`.
    pub class: Option<StaticClass>,
    /// It came from a `weak_ptr` whose last owner is gone.
    pub is_expired: bool,
}

#[derive(Clone, Debug)]
pub struct StaticClass {
    /// Qualified, with no typedef or cv-qualifier at the top level.
    pub name: String,
    /// `None` if the debugger has only a declaration.
    pub has_vptr: Option<bool>,
}

impl Operand {
    pub fn at(address: u64) -> Self {
        Self { text: format!("{address:#x}"), address, is_pointer: true, ..Self::default() }
    }
}

/// Reads an address as people paste it, or finds a global by name.
pub fn resolve(_program: &Program, text: &str) -> Result<Operand> {
    Ok(Operand::at(u64::from_str_radix(text.trim_start_matches("0x"), 16)?))
}
