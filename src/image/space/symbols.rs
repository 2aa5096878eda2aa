//! Symbols of any module, and of the imports of a file that has not run.

use super::AddressSpace;
use crate::image::{Symbol, SymbolKind};

impl AddressSpace {
    /// Every name of exactly this address.
    pub fn symbols_at(&self, address: u64) -> Vec<Symbol<'_>> {
        if let Some(module) = self.module_at(address) {
            return module.symbols_at(address);
        }
        match self.import_containing(address) {
            Some(import) if import.address == address => vec![import],
            _ => Vec::new(),
        }
    }

    /// The symbols whose extent covers this address.
    pub fn symbols_containing(&self, address: u64) -> Vec<Symbol<'_>> {
        match self.module_at(address) {
            Some(module) => module.symbols_containing(address),
            None => Vec::from_iter(self.import_containing(address)),
        }
    }

    /// The first definition of a name in any module. This opens modules until one has it.
    pub fn find_symbol(&self, name: &str, kind: SymbolKind) -> Option<Symbol<'_>> {
        self.search_order().find_map(|module| module.symbols_named(name, kind).first().copied())
    }

    /// The symbol of another file that a made-up address stands for.
    pub fn import_containing(&self, address: u64) -> Option<Symbol<'_>> {
        self.imports.as_ref()?.containing(address)
    }
}
