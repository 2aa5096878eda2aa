//! What the symbols say about the code that a slot points at.

use std::sync::Arc;

use super::Program;
use crate::abi::itanium::mangling::ThunkName;
use crate::abi::itanium::mangling::member_name;
use crate::cpu;
use crate::image::SymbolKind;
use crate::image::without_clone_suffix;
use crate::names::{MemberName, Special};
use crate::runtime::library::{DELETED_CALL_HANDLER, Handler, PURE_CALL_HANDLER};

pub struct Code {
    /// Past any PLT stub, where the function can be found.
    pub address: u64,
    /// Every name of it. There are several where functions were folded.
    pub symbols: Vec<String>,
    /// Those of the names that can be in a vtable.
    pub callees: Vec<Callee>,
}

pub struct Callee {
    pub symbol: String,
    /// For a thunk, the function that it leads to.
    pub name: MemberName,
    pub thunk: Option<ThunkName>,
}

impl Callee {
    pub fn parse(symbol: &str) -> Option<Self> {
        let thunk = ThunkName::parse(symbol);
        let name = member_name(thunk.as_ref().map_or(symbol, |thunk| &thunk.target))?;
        (name.special != Some(Special::Constructor)).then(|| Self {
            symbol: symbol.into(),
            name,
            thunk,
        })
    }
}

impl Program {
    pub(super) fn code_at(&self, pointer: u64) -> Arc<Code> {
        let address = self.space.arch().code_address(pointer);
        self.callees.get(address, || {
            let (address, names) = self.names_at(address);
            let mut symbols: Vec<_> =
                names.iter().map(|it| without_clone_suffix(it).to_owned()).collect();
            symbols.dedup();
            let callees = symbols.iter().filter_map(|symbol| Callee::parse(symbol)).collect();
            Arc::new(Code { address, symbols, callees })
        })
    }

    fn names_at(&self, address: u64) -> (u64, Vec<&str>) {
        let space = &self.space;
        let symbols = space.symbols_at(address);
        let import = match symbols.iter().find(|it| it.kind == SymbolKind::Import) {
            Some(import) => Some(import.name),
            None if symbols.is_empty() => cpu::plt_slot(space, address)
                .and_then(|word| space.module_at(word)?.import_at(word)),
            None => None,
        };
        match import {
            Some(name) => {
                let defined = space.find_symbol(name, SymbolKind::Function);
                (defined.map_or(address, |it| it.address), vec![name])
            }
            None => (address, symbols.iter().map(|it| it.name).collect()),
        }
    }

    /// Whether the code is the runtime's function of this name, which prints this message.
    fn is_handler(&self, pointer: u64, handler: &Handler) -> bool {
        let (address, names) = self.names_at(self.space.arch().code_address(pointer));
        let is_message = |address: &u64| {
            let text = self.space.c_string(*address, 64).unwrap_or_default();
            handler.messages.iter().any(|message| text == message.as_bytes())
        };
        let may_be_nameless =
            || self.space.module_at(address).is_none_or(|module| !self.shares_runtime(module));
        names.contains(&handler.symbol)
            || (names.is_empty()
                && may_be_nameless()
                && cpu::constants_used(&self.space, address).iter().any(is_message))
    }

    /// Whether a module imports or exports the C++ runtime, and so has no nameless copy of that.
    fn shares_runtime(&self, module: &crate::image::Module) -> bool {
        self.runtime_sharers.get(module.base(), || {
            module.image().is_some_and(|image| image.links_name_containing("_ZTVN10__cxxabiv1"))
        })
    }

    pub fn is_pure_handler(&self, pointer: u64) -> bool {
        self.is_handler(pointer, &PURE_CALL_HANDLER)
    }

    pub(super) fn is_deleted_handler(&self, pointer: u64) -> bool {
        self.is_handler(pointer, &DELETED_CALL_HANDLER)
    }
}
