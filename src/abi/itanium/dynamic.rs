//! Which subobjects have a vptr.
//!
//! The ABI calls a class *dynamic* if it has virtual functions or virtual bases. RTTI does not
//! record that, and an empty base can share its address with a vptr that is not its own.

use crate::abi::{ClassLayout, Program};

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

    for _ in 0..INFERENCE_ROUNDS {
        for index in layout.indices().rev() {
            if known[index].is_none() {
                known[index] = by_other_subobjects(program, layout, &known, index);
            }
        }
    }
    known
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

    // A construction group leaves out the tables that are the same as in the base's own group.
    let offset = layout.subobjects[index].offset;
    let has_table = layout.vptr_at(offset).is_some();
    if !has_table && layout.construction.is_none() {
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
        && program.definition(layout, index).is_some()
    {
        return Some(false);
    }

    // Another subobject of the same class may have given itself away.
    let mut twins =
        layout.indices().filter(|&other| layout.subobjects[other].class.is(&subobject.class));
    twins.find_map(|twin| known[twin])
}
