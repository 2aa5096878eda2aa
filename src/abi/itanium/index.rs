//! Finding a module's tables by their typeinfo pointer, wherever they are stored.
//!
//! Each index takes one pass over the module's constants, and is made on first use. Relative
//! tables are not in it.

use std::sync::Arc;

use super::entries::{PREFIX_ENTRIES, RELATIVE_ENTRY_SIZE, is_plausible_offset};
use super::prefix::probe;
use crate::abi::{Program, VtablePrefix};
use crate::image::{AddressSpace, Module};

/// The most tables of one class and rank that are looked at. Each derived class can add a
/// construction group.
const MAX_TABLES: usize = 1024;

/// Nothing is mapped in the first page, so a smaller number is no typeinfo pointer.
const LOWEST_ADDRESS: u64 = 4096;

/// Whether a table is the first of its group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Rank {
    Primary,
    Secondary,
}

/// Two words that may be a prefix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    typeinfo: u64,
    vptr: u64,
}

/// A class's tables of one rank, with those of its construction groups, in address order.
pub(super) fn tables_of(
    program: &Program,
    module: &Module,
    typeinfo: u64,
    rank: Rank,
) -> Vec<VtablePrefix> {
    let index = index_of(program, module, rank);
    let start = index.partition_point(|candidate| candidate.typeinfo < typeinfo);
    let of_class = index[start..].iter().take_while(|candidate| candidate.typeinfo == typeinfo);
    let tables = of_class.take(MAX_TABLES).filter_map(|candidate| probe(program, candidate.vptr));
    tables.filter(|table| table.typeinfo == typeinfo).collect()
}

/// The primary tables of the module's classes that have virtual bases.
pub(super) fn primaries_with_virtual_bases(
    program: &Program,
    module: &Module,
) -> Arc<[VtablePrefix]> {
    program.itanium.primaries_with_virtual_bases.get_or_make(module.base(), || {
        let index = index_of(program, module, Rank::Primary);
        let tables = index.iter().filter_map(|candidate| probe(program, candidate.vptr));
        tables.filter(|table| table.has_rtti() && table.class.may_have_virtual_bases()).collect()
    })
}

fn index_of(program: &Program, module: &Module, rank: Rank) -> Arc<[Candidate]> {
    program.itanium.table_indexes.get_or_make((module.base(), rank), || {
        let mut candidates = scan(&program.space, module, rank);
        candidates.sort_unstable();
        candidates.into()
    })
}

fn scan(space: &AddressSpace, module: &Module, rank: Rank) -> Vec<Candidate> {
    let arch = space.arch();
    let word = arch.word as usize;
    let has_rank = |offset_to_top: i64| match rank {
        Rank::Primary => offset_to_top == 0,
        Rank::Secondary => {
            offset_to_top != 0
                && offset_to_top.unsigned_abs().is_multiple_of(RELATIVE_ENTRY_SIZE)
                && is_plausible_offset(offset_to_top)
                && space.module_at(arch.offset(0, offset_to_top)).is_none()
        }
    };

    let mut candidates = Vec::new();
    for range in module.vtable_ranges() {
        let start = range.start.next_multiple_of(arch.word);
        let bytes = space.bytes(start..range.end);
        let prefixes = bytes.windows(PREFIX_ENTRIES as usize * word).step_by(word);
        for (prefix, index) in prefixes.zip(0..) {
            if !has_rank(arch.signed(&prefix[..word])) {
                continue;
            }
            let typeinfo = arch.unsigned(&prefix[word..]);
            if typeinfo >= LOWEST_ADDRESS && typeinfo.is_multiple_of(arch.word) {
                let vptr = start + (index + PREFIX_ENTRIES) * arch.word;
                candidates.push(Candidate { typeinfo, vptr });
            }
        }
    }
    candidates
}
