//! Which subobjects have a vptr.
//!
//! The ABI calls a class *dynamic* if it has virtual functions or virtual bases. RTTI does not
//! record that, and an empty base can share its address with a vptr that is not its own.

use super::address_points::doubtful_tables;
use super::catalog::vtable_of;
use super::index::{Rank, tables_of};
use super::split::{has_all_symbols, may_be_from_llvm};
use crate::abi::{Class, ClassLayout, Program};

/// How often what is known is passed on. It spreads to a derived class, to a base or to a twin in
/// each round, and what is left after these stays unknown.
const INFERENCE_ROUNDS: usize = 3;

/// For each subobject, whether it has a vptr. `declarers` are known to declare virtual functions.
pub(super) fn dynamic_subobjects(
    program: &Program,
    layout: &ClassLayout,
    declarers: &[usize],
) -> Vec<Option<bool>> {
    let mut known: Vec<Option<bool>> =
        layout.indices().map(|index| by_own_evidence(program, layout, declarers, index)).collect();

    pass_on(program, layout, &mut known);

    // This may search a whole module, so it is kept for what is left.
    let mut has_learnt = false;
    for index in layout.indices() {
        if known[index].is_none() && has_own_vtable(program, &layout.subobjects[index].class) {
            known[index] = Some(true);
            has_learnt = true;
        }
    }
    if has_learnt {
        pass_on(program, layout, &mut known);
    }
    known
}

fn pass_on(program: &Program, layout: &ClassLayout, known: &mut [Option<bool>]) {
    for _ in 0..INFERENCE_ROUNDS {
        for index in layout.indices().rev() {
            if known[index].is_none() {
                known[index] = by_other_subobjects(program, layout, known, index);
            }
        }
    }
}

/// Whether a vtable of the class is at hand, or must be in another file. Each unit has its own
/// copy of a plain class's typeinfo, so only a dynamic class's is ever imported.
fn has_own_vtable(program: &Program, class: &Class) -> bool {
    let Some(typeinfo) = class.typeinfo else { return false };
    let Some(module) = program.space.module_at(typeinfo) else {
        return program.space.import_containing(typeinfo).is_some();
    };
    if vtable_of(program, class).is_some() {
        return true;
    }
    let may_be_nameless = !has_all_symbols(module) || may_be_from_llvm(module);
    may_be_nameless && !tables_of(program, module, typeinfo, Rank::Primary).is_empty()
}

/// Whether an object may have a vptr at an offset for which the group shows no table.
fn may_lack_table(program: &Program, layout: &ClassLayout, offset: i64) -> bool {
    // A construction group leaves out the tables that are the same as in the base's own group.
    if layout.construction.is_some() || layout.may_be_construction.is_some() {
        return true;
    }
    !layout.prefix.has_rtti()
        && doubtful_tables(program, &layout.prefix).iter().any(|table| table.offset == offset)
}

fn by_own_evidence(
    program: &Program,
    layout: &ClassLayout,
    declarers: &[usize],
    index: usize,
) -> Option<bool> {
    if index == 0 || declarers.contains(&index) || layout.has_virtual_bases(index) {
        return Some(true);
    }

    let offset = layout.subobjects[index].offset;
    let has_table = layout.vptr_at(offset).is_some();
    if !has_table && !may_lack_table(program, layout, offset) {
        return Some(false);
    }

    // The vptr is somebody's, and whatever else is here is part of this subobject.
    let is_outermost = layout.at(offset).all(|other| layout.contains(index, other));
    if has_table && is_outermost && layout.is_whole {
        return Some(true);
    }

    let class = &program.definition(layout, index)?.class;
    if class.declares_vptr {
        Some(true)
    } else if class.bases.is_empty() {
        Some(false)
    } else {
        None
    }
}

fn by_other_subobjects(
    program: &Program,
    layout: &ClassLayout,
    known: &[Option<bool>],
    index: usize,
) -> Option<bool> {
    let subobject = &layout.subobjects[index];
    let is_dynamic = |other: usize| known[other] == Some(true);
    let is_plain = |other: usize| known[other] == Some(false);

    // A class with a dynamic base is dynamic, so the bases of a plain class are plain.
    if subobject.parts.iter().any(|&part| is_dynamic(part)) {
        return Some(true);
    }
    if layout.indices().any(|derived| is_plain(derived) && layout.contains(derived, index)) {
        return Some(false);
    }

    // Two classes share a vptr only if one derives from the other.
    let is_unrelated = |other| !layout.contains(other, index) && !layout.contains(index, other);
    if layout.at(subobject.offset).any(|other| is_dynamic(other) && is_unrelated(other)) {
        return Some(false);
    }

    // Debug info has shown no vptr of its own, and it inherits none.
    if subobject.bases.iter().all(|&base| is_plain(base))
        && program
            .definition(layout, index)
            .is_some_and(|definition| definition.class.bases.len() == subobject.bases.len())
    {
        return Some(false);
    }

    // Another subobject of the same class may have given itself away.
    let mut twins =
        layout.indices().filter(|&other| layout.subobjects[other].class.is(&subobject.class));
    twins.find_map(|twin| known[twin])
}
