//! DWARF

#[derive(Clone, Default)]
pub struct DwarfCache {}
