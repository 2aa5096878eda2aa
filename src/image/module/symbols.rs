//! A module's symbols, at their run-time addresses. A module without a file has none.

use super::Module;
use crate::image::symbols::{Symbol, SymbolKind, SymbolTable};

impl Module {
    /// Every name of exactly this address.
    pub fn symbols_at(&self, address: u64) -> Vec<Symbol<'_>> {
        self.look_up(|table| table.at(self.to_file(address)))
    }

    /// The symbols whose extent covers this address.
    pub fn symbols_containing(&self, address: u64) -> Vec<Symbol<'_>> {
        self.look_up(|table| table.containing(self.to_file(address)))
    }

    pub fn symbols_named(&self, name: &str, kind: SymbolKind) -> Vec<Symbol<'_>> {
        self.look_up(|table| table.named(name, kind))
    }

    /// All symbols of one kind whose mangled name passes, in address order.
    pub fn symbols_where(
        &self,
        kind: SymbolKind,
        passes: impl Fn(&str) -> bool,
    ) -> Vec<Symbol<'_>> {
        let mut symbols =
            self.look_up(|table| table.all(kind).filter(|symbol| passes(symbol.name)).collect());
        symbols.sort_by_key(|symbol| (symbol.address, symbol.name));
        symbols.dedup_by_key(|symbol| (symbol.address, symbol.name));
        symbols
    }

    /// The symbol whose address the loader stores in this word.
    pub fn import_at(&self, address: u64) -> Option<&str> {
        self.image()?.format.import_at(self.to_file(address))
    }

    /// Asks the file's table, and moves what it finds to where the module is loaded.
    fn look_up<'a>(
        &'a self,
        query: impl FnOnce(&'a SymbolTable) -> Vec<Symbol<'a>>,
    ) -> Vec<Symbol<'a>> {
        let Some(image) = self.image() else { return Vec::new() };
        let mut symbols = query(image.symbols());
        for symbol in &mut symbols {
            symbol.address = self.to_runtime(symbol.address);
        }
        symbols
    }
}
