//! Telling a construction group from a class's own (Itanium ABI 2.6.4).
//!
//! While a base with virtual bases is built or destroyed, its vptrs point into a construction
//! group. That has the base's typeinfo and functions, but the offsets of the complete object.
//! Without a symbol, only those offsets and the complete class's VTT give it away.

use tracing::debug;

use super::entries::{Entries, TYPEINFO, module_of_table};
use super::host::{host_without_vtt, listed_in_vtt};
use super::layout::probe_layout;
use super::merged::may_hold_own_group;
use super::prefix::probe;
use super::vtt::{constants_holding, may_have_vtt};
use crate::abi::{ClassLayout, Construction, Program};
use crate::image::{Module, SymbolKind};

/// Why a group is taken for a construction group.
#[derive(Clone, Copy, Debug)]
enum Evidence {
    Symbol,
    /// A class's own layout has no virtual base before its start.
    BaseBeforeStart,
    /// A class's own layout is its tightest, since a derived class can only push its virtual bases
    /// further off.
    TighterGroupExists,
    /// A construction group leaves out the tables that do not depend on the complete class.
    FullerGroupExists,
    /// A virtual base reaches past the size that debug info gives the class.
    LargerThanClass,
    /// A class's own group is emitted together with its typeinfo.
    TypeinfoIsImported,
    /// A derived class has the same offsets, and another base's vptr before the virtual bases.
    OtherBaseInBetween,
    ListedInVtt,
}

/// Which objects point at a group.
pub(super) enum Purpose {
    CompleteObject,
    Construction(Construction),
    /// The two would hold the same, and nothing tells which this is. It may be both.
    Either(Construction),
}

pub(super) fn purpose_of(program: &Program, layout: &ClassLayout) -> Purpose {
    let Some(symbol) = &layout.prefix.symbol else { return infer(program, layout) };
    let Some(construction) = symbol.construction.clone() else { return Purpose::CompleteObject };
    if may_hold_own_group(program, layout) && misfit(program, layout).is_none() {
        return either(layout, construction);
    }
    accept(layout, construction, Evidence::Symbol)
}

fn accept(layout: &ClassLayout, construction: Construction, evidence: Evidence) -> Purpose {
    debug!(
        class = ?layout.class().label(),
        complete = ?construction.complete,
        ?evidence,
        "the group at {:#x} is a construction group",
        layout.prefix.vptr
    );
    Purpose::Construction(construction)
}

fn either(layout: &ClassLayout, construction: Construction) -> Purpose {
    debug!(
        class = ?layout.class().label(),
        complete = ?construction.complete,
        "the group at {:#x} may be the class's own, or a construction group",
        layout.prefix.vptr
    );
    Purpose::Either(construction)
}

fn infer(program: &Program, layout: &ClassLayout) -> Purpose {
    let vptr = layout.prefix.vptr;
    let Some(module) = module_of_table(&program.space, vptr) else {
        return Purpose::CompleteObject;
    };
    if !may_have_vtt(&program.space, layout) {
        return Purpose::CompleteObject;
    }

    let mentions = constants_holding(&program.space, layout, vptr);
    let listed = listed_in_vtt(program, layout, &mentions);
    let rivals = rivals_as_tight(program, layout);
    let evidence = misfit(program, layout)
        .or_else(|| by_rivals(layout, &rivals))
        .or_else(|| by_typeinfo(program, module, layout));
    if let Some(evidence) = evidence {
        let host = listed.or_else(|| host_without_vtt(program, module, layout));
        return accept(layout, host.map(|host| host.construction).unwrap_or_default(), evidence);
    }

    // With no rival, it may have been folded with the class's own group. Constructors name that
    // one in their code, whereas they get a construction group from the VTT unless inlined.
    let host = match listed {
        Some(host) if !rivals.is_empty() || !module.is_used_by_code(vptr) => {
            return accept(layout, host.construction, Evidence::ListedInVtt);
        }
        Some(host) => Some(host),
        None if mentions.is_empty() && !has_emptier_rival(layout, &rivals) => {
            host_without_vtt(program, module, layout)
        }
        None => None,
    };
    match host {
        Some(host) if host.has_base_in_between => {
            accept(layout, host.construction, Evidence::OtherBaseInBetween)
        }
        Some(host) => either(layout, host.construction),
        None => Purpose::CompleteObject,
    }
}

/// What shows that no complete object of the class is laid out like this.
fn misfit(program: &Program, layout: &ClassLayout) -> Option<Evidence> {
    if layout.subobjects.iter().any(|part| part.offset < 0) {
        return Some(Evidence::BaseBeforeStart);
    }

    let size_of = |index| Some(program.definition(layout, index)?.class.size);
    let size = size_of(0)?;
    let mut virtual_bases = layout.indices().filter(|&index| layout.subobjects[index].is_virtual());
    let reaches_past = virtual_bases.any(|base| {
        // The size of a base counts its own virtual bases, which may be elsewhere here.
        let is_in_one_piece = !layout.subobjects[base].class.may_have_virtual_bases();
        let least_size = if is_in_one_piece { size_of(base).unwrap_or(0) } else { 0 };
        (layout.subobjects[base].offset as u64).saturating_add(least_size) > size
    });
    reaches_past.then_some(Evidence::LargerThanClass)
}

fn by_rivals(layout: &ClassLayout, rivals: &[ClassLayout]) -> Option<Evidence> {
    let offsets = subobject_offsets(layout);
    let has_more_tables = |rival: &ClassLayout| {
        !rival.is_split && rival.address_points.len() > layout.address_points.len()
    };
    if rivals.iter().any(|rival| subobject_offsets(rival) != offsets) {
        Some(Evidence::TighterGroupExists)
    } else if rivals.iter().any(has_more_tables) {
        Some(Evidence::FullerGroupExists)
    } else {
        None
    }
}

/// Whether an otherwise equal group lacks some of these tables, which are then the class's own.
fn has_emptier_rival(layout: &ClassLayout, rivals: &[ClassLayout]) -> bool {
    rivals.iter().any(|rival| rival.address_points.len() < layout.address_points.len())
}

fn by_typeinfo(program: &Program, module: &Module, layout: &ClassLayout) -> Option<Evidence> {
    let entry = Entries::of(&program.space, &layout.prefix).address_of(TYPEINFO);
    let name = module.import_at(entry)?;
    module.symbols_named(name, SymbolKind::Data).is_empty().then_some(Evidence::TypeinfoIsImported)
}

fn subobject_offsets(layout: &ClassLayout) -> Vec<i64> {
    layout.subobjects.iter().map(|subobject| subobject.offset).collect()
}

/// Each other group of this class that puts none of its subobjects further off.
fn rivals_as_tight(program: &Program, layout: &ClassLayout) -> Vec<ClassLayout> {
    let space = &program.space;
    let offsets = subobject_offsets(layout);
    let mut rivals = Vec::new();
    for typeinfo_entry in constants_holding(space, layout, layout.prefix.typeinfo) {
        if let Some(prefix) = probe(program, typeinfo_entry + space.arch().word)
            && prefix.is_primary()
            && prefix.vptr != layout.prefix.vptr
            && let Some(rival) = probe_layout(program, &prefix)
        {
            let theirs = subobject_offsets(&rival);
            if theirs.iter().zip(&offsets).all(|(theirs, &ours)| (0..=ours).contains(theirs)) {
                rivals.push(rival);
            }
        }
    }
    rivals
}
