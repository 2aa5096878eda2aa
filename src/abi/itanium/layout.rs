//! Placing the bases of a class (Itanium ABI 2.4).
//!
//! Nothing is computed from sizes. RTTI gives the offset of each non-virtual base, and for a
//! virtual one the entry of the derived class's table in which its offset is stored.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use tracing::debug;

use super::address_points::{address_points, primary_table, witnessed_tables};
use super::construction::{Purpose, purpose_of};
use super::entries::{is_plausible_offset, stored_offset};
use super::split::{gather, module_if_splittable, witnessed_instead};
use super::typeinfo::read_class;
use crate::abi::hierarchy::class_from_debug_info;
use crate::abi::program::LayoutKey;
use crate::abi::refusal::{NoClass, Refusal};
use crate::abi::{
    AddressPoint, Base, Class, ClassLayout, MAX_ENTRIES, MAX_SUBOBJECTS, Program, Subobject,
    VtablePrefix,
};
use crate::debuginfo::{Placement, Reach};
use crate::image::AddressSpace;

/// The layout that any table of a group leads to. `top` is where an object that uses it starts.
pub(in crate::abi) fn layout_of(
    program: &Program,
    prefix: &VtablePrefix,
    top: Option<u64>,
) -> Result<Arc<ClassLayout>, Refusal> {
    let primary = primary_table(program, prefix, top).ok_or(Refusal::NoPrimaryTable)?;
    let Some(top) = top else { return remembered_layout(program, &primary, Vec::new()) };

    let layout = remembered_layout(program, &primary, witnessed_tables(program, &primary, top))?;
    if layout.is_split {
        return remembered_layout(program, &primary, witnessed_instead(program, &layout, top));
    }
    Ok(layout)
}

fn remembered_layout(
    program: &Program,
    primary: &VtablePrefix,
    witnessed: Vec<AddressPoint>,
) -> Result<Arc<ClassLayout>, Refusal> {
    let key = LayoutKey {
        primary_vptr: primary.vptr,
        is_named: primary.class.name.is_some(),
        witnessed: witnessed.clone(),
        searches_everywhere: program.reach == Reach::Everywhere,
    };
    program.layouts.get_or_make(key, || read_layout(program, primary, &witnessed).map(Arc::new))
}

fn read_layout(
    program: &Program,
    primary: &VtablePrefix,
    witnessed: &[AddressPoint],
) -> Result<ClassLayout, Refusal> {
    let space = &program.space;
    if let Some(symbol) = &primary.symbol
        && (symbol.range.end - symbol.range.start) / primary.format.entry_size(space) > MAX_ENTRIES
    {
        return Err(Refusal::TooManyEntries);
    }

    // The catalog names such a class, but does not read its bases.
    if primary.class.bases.is_none()
        && let Some(typeinfo) = primary.class.typeinfo
        && let Err(reason @ NoClass::PastLimit(_)) = read_class(program, typeinfo)
    {
        return Err(Refusal::Typeinfo(reason));
    }

    let mut layout = layout_by_rtti(program, primary, witnessed)?;
    if primary.class.bases.is_none()
        && let Some(class) = class_from_debug_info(program, &layout)
    {
        match place_bases(space, primary, &class, layout.address_points.clone()) {
            Ok(with_bases) => layout = ClassLayout { is_split: layout.is_split, ..with_bases },
            Err(refusal) => {
                debug!(class = ?class.label(), ?refusal, "the bases in debug info do not fit");
            }
        }
    }

    match purpose_of(program, &layout) {
        Purpose::CompleteObject => {}
        Purpose::Construction(construction) => layout.construction = Some(construction),
        Purpose::Either(construction) => layout.may_be_construction = Some(construction),
    }
    Ok(layout)
}

/// A neighbouring group's layout by RTTI alone, without asking what its tables are for. `None` if
/// it is no sound group.
pub(super) fn probe_layout(program: &Program, primary: &VtablePrefix) -> Option<ClassLayout> {
    layout_by_rtti(program, primary, &[]).ok()
}

fn layout_by_rtti(
    program: &Program,
    primary: &VtablePrefix,
    witnessed: &[AddressPoint],
) -> Result<ClassLayout, Refusal> {
    let points = address_points(program, primary, witnessed);
    let in_a_row = place_bases(&program.space, primary, &primary.class, points);
    match module_if_splittable(program, primary) {
        Some(module) => gather(program, module, primary, witnessed, in_a_row),
        None => in_a_row,
    }
}

pub(super) fn place_bases(
    space: &AddressSpace,
    primary: &VtablePrefix,
    class: &Arc<Class>,
    address_points: Vec<AddressPoint>,
) -> Result<ClassLayout, Refusal> {
    if address_points.len() > MAX_SUBOBJECTS {
        return Err(Refusal::TooManyTables);
    }
    let mut layout = ClassLayout {
        prefix: primary.clone(),
        address_points,
        subobjects: Vec::new(),
        is_whole: true,
        construction: None,
        may_be_construction: None,
        is_split: false,
    };
    add_subobject(space, &mut layout, class, 0, None)?;

    // Every vptr starts some subobject, so a table at any other offset was a chance match.
    if layout.is_whole {
        let offsets: BTreeSet<i64> = layout.subobjects.iter().map(|part| part.offset).collect();
        layout.address_points.retain(|point| offsets.contains(&point.offset));
    }
    Ok(layout)
}

/// Adds a subobject with all its bases, and returns its index.
fn add_subobject(
    space: &AddressSpace,
    layout: &mut ClassLayout,
    class: &Arc<Class>,
    offset: i64,
    parent: Option<(usize, Placement)>,
) -> Result<usize, Refusal> {
    let index = layout.subobjects.len();
    if index == MAX_SUBOBJECTS {
        return Err(Refusal::TooManySubobjects);
    }
    layout.is_whole &= class.bases.is_some();
    layout.subobjects.push(Subobject {
        class: class.clone(),
        offset,
        parent,
        bases: Vec::new(),
        parts: BTreeSet::from([index]),
        definition: OnceLock::new(),
    });

    for base in class.direct_bases() {
        let base_index = add_base(space, layout, index, base)?;
        let inherited = layout.subobjects[base_index].parts.clone();
        let subobject = &mut layout.subobjects[index];
        subobject.bases.push(base_index);
        subobject.parts.extend(inherited);
    }
    Ok(index)
}

/// The subobject of one direct base of `derived`. A virtual base may be there already.
fn add_base(
    space: &AddressSpace,
    layout: &mut ClassLayout,
    derived: usize,
    base: &Base,
) -> Result<usize, Refusal> {
    let offset = offset_of_base(space, layout, derived, base)?;
    let is_same = |other: &Subobject| other.is_virtual() && other.class.is(&base.class);

    if base.is_virtual()
        && let Some(shared) = layout.subobjects.iter().position(is_same)
    {
        if layout.subobjects[shared].offset != offset {
            return Err(Refusal::VirtualBaseInTwoPlaces);
        }
        if layout.path_to(derived).contains(&shared) {
            return Err(Refusal::OwnBase);
        }
        return Ok(shared);
    }
    add_subobject(space, layout, &base.class, offset, Some((derived, base.placement)))
}

fn offset_of_base(
    space: &AddressSpace,
    layout: &ClassLayout,
    derived: usize,
    base: &Base,
) -> Result<i64, Refusal> {
    let derived_offset = layout.subobjects[derived].offset;
    let distance = match base.placement {
        Placement::Fixed { offset } => offset,
        Placement::Virtual { stored_at } => {
            layout.vptr_at(derived_offset).ok_or(Refusal::NoTableAt(derived_offset))?;
            let stored = stored_offset(space, layout, derived_offset, stored_at);
            stored.ok_or(Refusal::VbaseOffsetUnreadable)?.value
        }
    };
    match derived_offset.checked_add(distance) {
        Some(offset) if is_plausible_offset(offset) => Ok(offset),
        _ => Err(Refusal::BaseOffsetTooLarge),
    }
}
