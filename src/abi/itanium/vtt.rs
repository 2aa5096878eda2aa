//! VTTs: the lists of vptrs that the constructors of a class with virtual bases hand to its bases.
//!
//! A VTT starts with the class's own primary vptr. After that come the vptrs of its construction
//! groups and of its own secondary tables (Itanium ABI 2.6.2). Nothing marks its end.

use std::ops::Range;

use super::entries::{Entries, index_of_place, module_of_table};
use super::layout::layout_of;
use super::mangling::vtt_symbol_of;
use super::prefix::{is_offset, probe_word_at};
use crate::abi::{ClassLayout, MAX_ENTRIES, Program, VtablePrefix, VtableSymbol};
use crate::image::{AddressSpace, SymbolKind};

/// The most places in one section at which a pointer is followed up.
const MAX_MENTIONS: usize = 256;

/// The entries of the class's VTT; none if it has no virtual bases, or the VTT was dropped.
pub(in crate::abi) fn read_vtt(program: &Program, layout: &ClassLayout) -> Vec<VtablePrefix> {
    let space = &program.space;
    if let Some(symbol) = &layout.prefix.symbol
        && let Some(vtt) = vtt_symbol(space, &symbol.name, symbol.range.start)
    {
        return word_addresses(space, vtt).map_while(|at| probe_word_at(program, at)).collect();
    }

    // The primary vptr can come up again inside the VTT, or in a constant object. The longest run
    // is the one that starts where the VTT does.
    constants_holding(space, layout, layout.prefix.vptr)
        .into_iter()
        .map(|start| own_vptrs_from(program, layout, start))
        .max_by_key(Vec::len)
        .unwrap_or_default()
}

/// The consecutive words from `start` on that can be in this class's VTT.
fn own_vptrs_from(program: &Program, layout: &ClassLayout, start: u64) -> Vec<VtablePrefix> {
    let is_own = |prefix: &VtablePrefix| {
        layout.address_points.iter().any(|point| point.vptr == prefix.vptr)
            || class_being_built(program, prefix)
                .is_some_and(|built| Some(built) == layout.class().name)
    };
    word_addresses(&program.space, start..u64::MAX)
        .map_while(|at| probe_word_at(program, at))
        .take_while(is_own)
        .collect()
}

/// The complete class, if this is known to be one of its construction tables.
fn class_being_built(program: &Program, prefix: &VtablePrefix) -> Option<String> {
    let layout = layout_of(program, prefix, None).ok()?;
    layout.construction.as_ref().or(layout.may_be_construction.as_ref())?.complete.clone()
}

/// The consecutive vptrs that are stored before an address, nearest first.
pub(super) fn vptrs_before(program: &Program, address: u64) -> impl Iterator<Item = VtablePrefix> {
    let word = program.space.arch().word;
    (1..MAX_ENTRIES)
        .map_while(move |back| probe_word_at(program, address.wrapping_sub(back * word)))
}

/// The VTT that goes with the symbol of a group. Internal classes of different units can share a
/// name, and then it is the nearest.
pub(super) fn vtt_symbol(space: &AddressSpace, group_name: &str, near: u64) -> Option<Range<u64>> {
    let name = vtt_symbol_of(group_name)?;
    let symbols = space.module_at(near)?.symbols_named(&name, SymbolKind::Data);
    let nearest = symbols.iter().min_by_key(|symbol| symbol.address.abs_diff(near))?;
    Some(nearest.address..nearest.end())
}

/// What a group's VTT holds, unchecked; nothing if that has no symbol.
pub(super) fn words_of_named_vtt(space: &AddressSpace, group: &VtableSymbol) -> Vec<u64> {
    let Some(vtt) = vtt_symbol(space, &group.name, group.range.start) else {
        return Vec::new();
    };
    word_addresses(space, vtt).map_while(|at| space.pointer(at).ok()).collect()
}

fn word_addresses(space: &AddressSpace, range: Range<u64>) -> impl Iterator<Item = u64> {
    range.step_by(space.arch().word as usize).take(MAX_ENTRIES as usize)
}

/// Whether the class has virtual bases. Where not all bases are known, it takes an offset before
/// the prefix to suggest so.
pub(super) fn may_have_vtt(space: &AddressSpace, layout: &ClassLayout) -> bool {
    let nearest_offset = || Entries::of(space, &layout.prefix).number(index_of_place(0));
    layout.has_virtual_bases(0)
        || (!layout.is_whole
            && layout.prefix.has_rtti()
            && nearest_offset().is_ok_and(|number| is_offset(space, number)))
}

/// The words that hold a value, among the constants of the layout's module. Only a class with
/// virtual bases has a VTT or construction groups, so any other is spared the search.
pub(super) fn constants_holding(
    space: &AddressSpace,
    layout: &ClassLayout,
    value: u64,
) -> Vec<u64> {
    if !may_have_vtt(space, layout) {
        return Vec::new();
    }
    let Some(module) = module_of_table(space, layout.prefix.vptr) else {
        return Vec::new();
    };

    let arch = space.arch();
    let mut buffer = [0; size_of::<u64>()];
    let encoded = &mut buffer[..arch.word as usize];
    arch.store(value, encoded);

    let mut addresses = Vec::new();
    for range in module.vtable_ranges() {
        let bytes = space.bytes(range.clone());
        let aligned = memchr::memmem::find_iter(&bytes, encoded)
            .map(|position| range.start + position as u64)
            .filter(|address| address.is_multiple_of(arch.word));
        addresses.extend(aligned.take(MAX_MENTIONS));
    }
    addresses
}
