//! Telling a construction group from a class's own (Itanium ABI 2.6.4).
//!
//! While a base with virtual bases is built or destroyed, its vptrs point into a construction
//! group. That has the base's typeinfo and functions, but the offsets of the complete object.
//! Without a symbol, only those offsets and the complete class's VTT give it away.

use tracing::debug;

use super::entries::module_of_table;
use super::layout::probe_layout;
use super::prefix::probe;
use super::vtt::{constants_holding, vptrs_before};
use crate::abi::{ClassLayout, Construction, Program, VtablePrefix};

/// Why a group is taken for a construction group.
#[derive(Clone, Copy, Debug)]
enum Evidence {
    Symbol,
    /// A class's own layout has no virtual base before its start.
    BaseBeforeStart,
    /// A class's own layout is its tightest, since a derived class can only push its virtual bases
    /// further off.
    TighterGroupExists,
    ListedInVtt,
}

/// `None` if the tables are those of a complete object.
pub(super) fn construction_of(program: &Program, layout: &ClassLayout) -> Option<Construction> {
    let (construction, evidence) = match &layout.prefix.symbol {
        Some(symbol) => (symbol.construction.clone()?, Evidence::Symbol),
        None => infer(program, layout)?,
    };
    debug!(
        class = ?layout.class().label(),
        complete = ?construction.complete,
        ?evidence,
        "the group at {:#x} is a construction group",
        layout.prefix.vptr
    );
    Some(construction)
}

fn infer(program: &Program, layout: &ClassLayout) -> Option<(Construction, Evidence)> {
    let listed = listed_in_vtt(program, layout);
    let offsets = subobject_offsets(layout);
    if offsets.iter().any(|&offset| offset < 0) {
        return Some((listed.unwrap_or_default(), Evidence::BaseBeforeStart));
    }
    let rivals = rivals_as_tight(program, layout, &offsets);
    if rivals.iter().any(|rival| *rival != offsets) {
        return Some((listed.unwrap_or_default(), Evidence::TighterGroupExists));
    }

    // With no rival, it may have been folded with the class's own group. Constructors name that
    // one in their code, whereas they get a construction group from the VTT.
    let listed = listed?;
    let vptr = layout.prefix.vptr;
    let module = module_of_table(&program.space, vptr);
    if rivals.is_empty() && module.is_some_and(|module| module.is_used_by_code(vptr)) {
        debug!("the group at {vptr:#x} is in a derived class's VTT, but code uses it directly");
        return None;
    }
    Some((listed, Evidence::ListedInVtt))
}

fn subobject_offsets(layout: &ClassLayout) -> Vec<i64> {
    layout.subobjects.iter().map(|subobject| subobject.offset).collect()
}

/// The subobjects' offsets in each other group of this class that puts none of them further off.
fn rivals_as_tight(program: &Program, layout: &ClassLayout, offsets: &[i64]) -> Vec<Vec<i64>> {
    let space = &program.space;
    let mut rivals = Vec::new();
    for typeinfo_entry in constants_holding(space, layout, layout.prefix.typeinfo) {
        if let Some(prefix) = probe(program, typeinfo_entry + space.arch().word)
            && prefix.is_primary()
            && prefix.vptr != layout.prefix.vptr
            && let Some(rival) = probe_layout(program, &prefix)
        {
            let rival = subobject_offsets(&rival);
            if rival.iter().zip(offsets).all(|(theirs, &ours)| (0..=ours).contains(theirs)) {
                rivals.push(rival);
            }
        }
    }
    rivals
}

/// Looks for the group's primary vptr in the VTT of a derived class.
fn listed_in_vtt(program: &Program, layout: &ClassLayout) -> Option<Construction> {
    for entry in constants_holding(&program.space, layout, layout.prefix.vptr) {
        let primaries: Vec<VtablePrefix> =
            vptrs_before(program, entry).filter(VtablePrefix::is_primary).collect();

        // Any of these may start the VTT. The nearer ones may also be the construction groups of
        // classes in between, so the furthest is tried first.
        for (position, complete) in primaries.iter().enumerate().rev() {
            let between = &primaries[..position];
            if let Some(construction) = as_base_of(program, layout, complete, between) {
                return Some(construction);
            }
        }
    }
    None
}

/// Holds the group against a VTT that starts with `complete`. `between` are the primary vptrs
/// between that start and the group's own entry.
fn as_base_of(
    program: &Program,
    base: &ClassLayout,
    complete: &VtablePrefix,
    between: &[VtablePrefix],
) -> Option<Construction> {
    if !complete.class.all_bases().iter().any(|inherited| inherited.class.is(base.class())) {
        return None;
    }
    let whole = probe_layout(program, complete)?;

    // A VTT has one group for each subobject of a class. One more belongs to the VTT that follows.
    let mut earlier_groups: Vec<u64> = between
        .iter()
        .filter(|prefix| prefix.class.is(base.class()) && prefix.vptr != base.prefix.vptr)
        .map(|prefix| prefix.vptr)
        .collect();
    earlier_groups.dedup();
    let instances = whole.subobjects.iter().filter(|part| part.class.is(base.class())).count();
    if earlier_groups.len() >= instances {
        return None;
    }

    let fitting_offsets: Vec<i64> = whole.subobjects[1..]
        .iter()
        .filter(|part| part.class.is(base.class()) && virtual_bases_fit(base, &whole, part.offset))
        .map(|part| part.offset)
        .collect();
    let offset = match fitting_offsets[..] {
        [] => return None,
        [only] => Some(only),
        _ => None,
    };
    Some(Construction { complete: whole.class().name.clone(), offset })
}

/// Whether `base`, put at an offset in `whole`, has its virtual bases where `whole` has them.
fn virtual_bases_fit(base: &ClassLayout, whole: &ClassLayout, offset: i64) -> bool {
    base.subobjects.iter().filter(|part| part.is_virtual()).all(|shared| {
        let mut there = whole.at(offset + shared.offset);
        there.any(|index| whole.subobjects[index].class.is(&shared.class))
    })
}
