//! What the symbols say about the code that a slot points at.

mod own_vtable;

use std::sync::Arc;

use super::entries::Entries;
use super::mangling::{RUNTIME_VTABLE_PREFIX, ThunkName, member_name};
use crate::abi::{ClassLayout, MAX_ENTRIES, Program};
use crate::cpu;
use crate::image::{AddressSpace, Module, SymbolKind, without_clone_suffix};
use crate::names::{MemberName, Special};
use crate::runtime::library::{DELETED_CALL_HANDLER, Handler, PURE_CALL_HANDLER};

/// Longer than any message of a [`Handler`].
const MAX_MESSAGE_LENGTH: usize = 64;

const CFI_SUFFIXES: [&str; 2] = [".cfi", ".cfi_jt"];

pub(in crate::abi) struct Code {
    /// Past any PLT stub, where the function can be found.
    pub address: u64,
    /// Every name of it. There are several where functions were folded.
    pub symbols: Vec<String>,
    /// Those of the names that can be in a vtable.
    pub callees: Vec<Callee>,
}

/// A symbol that names a member function, or a thunk to one.
pub(in crate::abi) struct Callee {
    pub symbol: String,
    /// For a thunk, the function that it leads to.
    pub name: MemberName,
    pub thunk: Option<ThunkName>,
}

impl Callee {
    fn parse(symbol: &str) -> Option<Self> {
        let thunk = ThunkName::parse(symbol);
        let name = member_name(thunk.as_ref().map_or(symbol, |thunk| &thunk.target))?;
        if name.special == Some(Special::Constructor) {
            return None;
        }
        Some(Self { symbol: symbol.into(), name, thunk })
    }
}

/// A function's name without what optimisers add to it. clang's control flow integrity gives a
/// function an entry in a jump table, and one of the two gets a suffix.
fn own_name(symbol: &str) -> &str {
    let name = without_clone_suffix(symbol);
    CFI_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// The code that a function pointer leads to.
pub(super) fn code_at(program: &Program, pointer: u64) -> Arc<Code> {
    let address = program.space.arch().code_address(pointer);
    program.itanium.code.get_or_make(address, || {
        let Destination { address, names } = destination(&program.space, address);
        let mut symbols: Vec<String> = names.iter().map(|name| own_name(name).to_owned()).collect();
        symbols.dedup();
        let callees = symbols.iter().filter_map(|symbol| Callee::parse(symbol)).collect();
        Arc::new(Code { address, symbols, callees })
    })
}

/// The code of the primary table's slots, as a lead to the class's debug info. The end of the
/// table is not worked out, so a few strangers may follow.
pub(in crate::abi) fn code_in_primary_table(
    program: &Program,
    layout: &ClassLayout,
) -> Vec<Arc<Code>> {
    let table = Entries::of(&program.space, &layout.prefix);
    let end = layout.prefix.symbol.as_ref().map_or(u64::MAX, |symbol| symbol.range.end);
    table
        .slots(table.count_until(end).min(MAX_ENTRIES))
        .filter(|&address| address != 0)
        .take_while(|&address| program.space.is_code(address))
        .map(|address| code_at(program, address))
        .collect()
}

/// Where a call ends up, and the symbols there.
struct Destination<'a> {
    address: u64,
    names: Vec<&'a str>,
}

/// Follows a PLT stub, which is what a position-dependent executable has in the slot of a
/// library's function.
fn destination(space: &AddressSpace, address: u64) -> Destination<'_> {
    let symbols = space.symbols_at(address);
    let import = if symbols.is_empty() {
        import_behind_stub(space, address)
    } else {
        symbols.iter().find(|symbol| symbol.kind == SymbolKind::Import).map(|symbol| symbol.name)
    };

    let Some(import) = import else {
        return Destination { address, names: symbols.iter().map(|symbol| symbol.name).collect() };
    };
    let defined = space.find_symbol(import, SymbolKind::Function);
    Destination { address: defined.map_or(address, |symbol| symbol.address), names: vec![import] }
}

fn import_behind_stub(space: &AddressSpace, stub: u64) -> Option<&str> {
    let got_entry = cpu::plt_slot(space, stub)?;
    space.module_at(got_entry)?.import_at(got_entry)
}

/// Whether this is `__cxa_pure_virtual`.
pub(in crate::abi) fn is_pure_handler(program: &Program, pointer: u64) -> bool {
    is_handler(program, pointer, &PURE_CALL_HANDLER)
}

/// Whether this is `__cxa_deleted_virtual`.
pub(super) fn is_deleted_handler(program: &Program, pointer: u64) -> bool {
    is_handler(program, pointer, &DELETED_CALL_HANDLER)
}

fn is_handler(program: &Program, pointer: u64, handler: &Handler) -> bool {
    let space = &program.space;
    let Destination { address, names } = destination(space, space.arch().code_address(pointer));
    if !names.is_empty() {
        return names.contains(&handler.symbol);
    }

    // A stripped copy of the runtime has no names, but the handler still prints its message.
    if space.module_at(address).is_some_and(|module| links_runtime(program, module)) {
        return false;
    }
    cpu::constants_used(space, address).into_iter().any(|constant| {
        let text = space.c_string(constant, MAX_MESSAGE_LENGTH);
        text.is_some_and(|text| handler.messages.iter().any(|message| text == message.as_bytes()))
    })
}

/// Whether a module imports or exports the C++ runtime, and so has no nameless copy of that.
fn links_runtime(program: &Program, module: &Module) -> bool {
    program.itanium.links_runtime.get_or_make(module.base(), || {
        module.image().is_some_and(|image| image.links_name_containing(RUNTIME_VTABLE_PREFIX))
    })
}
