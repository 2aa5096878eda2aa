//! Finding vtable groups without an object that points at them.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::address_points::primary_in_symbol;
use super::entries::{Entries, Format, PREFIX_ENTRIES, module_of_table};
use super::group_symbol::GroupSymbol;
use super::mangling::{is_vtable_group, vtable_symbol_of};
use super::prefix::read_prefix;
use super::split::{has_all_symbols, may_be_from_llvm};
use super::typeinfo::class_by_name_field;
use crate::abi::refusal::{NoClass, Refusal};
use crate::abi::{Class, MAX_ENTRIES, Program, VtablePrefix};
use crate::image::{Module, Symbol, SymbolKind};

/// The primary table of each group in a module, construction groups too, in address order.
pub fn vtables_in(program: &Program, module: &Module) -> Vec<VtablePrefix> {
    let mut primaries: Vec<VtablePrefix> = module
        .symbols_where(SymbolKind::Data, is_vtable_group)
        .par_iter()
        .filter_map(|symbol| primary_of(program, symbol))
        .map(as_named_by_symbol)
        .collect();

    // The tables that LLVM splits off their groups never have symbols.
    if !has_all_symbols(module) || may_be_from_llvm(module) {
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
    let range = symbol.address..symbol.end();
    if let Some(primary) = primary_in_symbol(program, symbol.name, range.clone()) {
        return Some(primary);
    }
    let vptrs = range.step_by(program.space.arch().word as usize).take(MAX_ENTRIES as usize);
    vptrs.filter_map(|vptr| probe_even_past_limit(program, vptr)).find(VtablePrefix::is_primary)
}

/// A class that is too large to be read still exists. Its prefix has a name, and no bases.
fn probe_even_past_limit(program: &Program, vptr: u64) -> Option<VtablePrefix> {
    match read_prefix(program, vptr) {
        Ok(prefix) => return Some(prefix),
        Err(Refusal::Typeinfo(NoClass::PastLimit(_))) => {}
        Err(_) => return None,
    }

    let space = &program.space;
    let table = Entries { space, format: Format::Absolute, vptr };
    let typeinfo = table.typeinfo().ok()?;
    let class = Class { typeinfo: Some(typeinfo), ..class_by_name_field(space, typeinfo).ok()? };
    let symbol = GroupSymbol::around(program, module_of_table(space, vptr)?, vptr).ok()?;
    if symbol.is_none() && !table.points_at_code(0) {
        return None;
    }
    Some(VtablePrefix {
        vptr,
        format: table.format,
        offset_to_top: table.offset_to_top().ok()?,
        typeinfo,
        symbol: symbol.map(|symbol| symbol.describe(typeinfo, &class)),
        class: Arc::new(class),
    })
}

/// Other classes may share a group, but it is certainly that of the class that its symbol names.
fn as_named_by_symbol(prefix: VtablePrefix) -> VtablePrefix {
    match prefix.symbol.as_ref().and_then(|symbol| symbol.one_of_several.clone()) {
        Some(class) => VtablePrefix { class, ..prefix },
        None => prefix,
    }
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
        .filter_map(|vptr| probe_even_past_limit(program, vptr))
        .filter(|prefix| prefix.symbol.is_none())
        .collect()
}
