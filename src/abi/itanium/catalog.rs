//! Finding vtable groups without an object that points at them.

use std::ops::Range;

use rayon::prelude::*;

use super::address_points::primary_in_symbol;
use super::entries::PREFIX_ENTRIES;
use super::mangling::{is_vtable_group, vtable_symbol_of};
use super::prefix::probe;
use crate::abi::{Class, Program, VtablePrefix};
use crate::image::{Module, Symbol, SymbolKind};

/// The primary table of each group in a module, construction groups too, in address order.
pub fn vtables_in(program: &Program, module: &Module) -> Vec<VtablePrefix> {
    let mut primaries: Vec<VtablePrefix> = module
        .symbols_where(SymbolKind::Data, is_vtable_group)
        .par_iter()
        .filter_map(|symbol| primary_of(program, symbol))
        .collect();

    let has_all_symbols = module.image().is_some_and(|image| image.has_all_symbols());
    if !has_all_symbols {
        for range in module.vtable_ranges() {
            primaries.extend(nameless_primaries(program, module, range));
        }
    }

    primaries.sort_by_key(|prefix| prefix.vptr);
    primaries.dedup_by_key(|prefix| prefix.vptr);
    primaries
}

/// The primary table of a complete object of this class, by its symbol.
pub(in crate::abi) fn vtable_of(program: &Program, class: &Class) -> Option<VtablePrefix> {
    let name = vtable_symbol_of(class.mangled.as_ref()?);
    let module = program.space.module_at(class.typeinfo?)?;
    module
        .symbols_named(&name, SymbolKind::Data)
        .iter()
        .filter_map(|symbol| primary_of(program, symbol))
        .find(|prefix| prefix.class.is(class))
}

fn primary_of(program: &Program, symbol: &Symbol) -> Option<VtablePrefix> {
    primary_in_symbol(program, symbol.name, symbol.address..symbol.end())
}

/// Tries each zero that a pointer follows: a primary table's offset to top, and its typeinfo.
fn nameless_primaries(program: &Program, module: &Module, range: Range<u64>) -> Vec<VtablePrefix> {
    let arch = program.space.arch();
    let start = range.start.next_multiple_of(arch.word);
    let words: Vec<u64> = arch.words(&program.space.bytes(start..range.end)).collect();

    words
        .par_windows(PREFIX_ENTRIES as usize)
        .enumerate()
        .filter(|(_, prefix)| prefix[0] == 0 && prefix[1] != 0)
        .map(|(index, _)| start + (index as u64 + PREFIX_ENTRIES) * arch.word)
        .filter(|vptr| module.symbols_containing(vptr - 1).is_empty())
        .filter_map(|vptr| probe(program, vptr))
        .collect()
}
