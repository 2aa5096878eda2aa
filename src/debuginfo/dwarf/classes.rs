//! Reading a class's bases and methods (5.7).

use std::sync::Arc;

use gimli::AttributeValue;
use tracing::debug;

use super::die::{Children, Die, Unreadable};
use super::units::is_class;
use super::{members, types};
use crate::debuginfo::{BaseInfo, ClassInfo, Location, Method, Placement};

/// `DW_DEFAULTED_in_class`, which gimli gives as a plain number.
const DEFAULTED_IN_CLASS: u64 = gimli::DW_DEFAULTED_in_class.0 as u64;

/// `None` for a mere declaration, and for a class whose bases cannot be read.
pub(super) fn defined_by(die: &Die) -> Option<Arc<ClassInfo>> {
    let die = die.clone().through_signature();
    die.dwarf.classes.get_or_make(die.id(), || read_definition(&die).map(Arc::new))
}

fn read_definition(class: &Die) -> Option<ClassInfo> {
    if !is_class(class.tag()) || class.has(gimli::DW_AT_declaration) {
        return None;
    }
    let name = class.qualified_name();
    let Some(size) = class.number(gimli::DW_AT_byte_size) else {
        debug!(?name, unit = ?class.unit, "definition refused: it has no size");
        return None;
    };

    let children = class.children();
    let Ok(bases) = read_bases(class, &children) else {
        debug!(?name, unit = ?class.unit, "definition refused: its bases cannot all be read");
        return None;
    };
    let methods = read_methods(class, &children);
    let is_partly_read =
        children.is_cut_short || methods.has_unreadable || !members::can_place_all(&children);
    if is_partly_read {
        debug!(?name, unit = ?class.unit, "some methods or members cannot be read");
    }

    Some(ClassInfo {
        id: class.id(),
        name,
        size,
        is_union: class.tag() == gimli::DW_TAG_union_type,
        bases,
        declares_vptr: declares_vptr(class, &children),
        methods: methods.readable,
        is_partly_read,
    })
}

/// What a bare declaration tells. g++ lists the virtual functions that are not pure in one.
pub(super) fn declared_by(class: &Die) -> ClassInfo {
    let children = class.children();
    let mut methods = read_methods(class, &children);

    // They are not listed in the order of the source.
    methods.readable.sort_by_cached_key(|method| {
        let die = class.neighbour(gimli::UnitOffset(method.id.offset));
        (die.number(gimli::DW_AT_decl_line), die.number(gimli::DW_AT_decl_column))
    });
    ClassInfo {
        id: class.id(),
        name: class.qualified_name(),
        size: 0,
        is_union: class.tag() == gimli::DW_TAG_union_type,
        bases: Vec::new(),
        declares_vptr: false,
        methods: methods.readable,
        is_partly_read: children.is_cut_short || methods.has_unreadable,
    }
}

/// Where a class is declared. A bare declaration may tell only through its methods.
pub(super) fn location(class: &Die) -> Option<Location> {
    class
        .location()
        .or_else(|| class.children().tagged(gimli::DW_TAG_subprogram).find_map(Die::location))
}

/// Whether the class has `using Base::name` (3.2.3). Only g++ records that.
pub(super) fn has_using_declaration(class: &Die, name: &str) -> bool {
    class
        .children()
        .tagged(gimli::DW_TAG_imported_declaration)
        .filter_map(|using| using.reference(gimli::DW_AT_import)?.name())
        .any(|imported| imported == name)
}

fn declares_vptr(class: &Die, children: &Children) -> bool {
    if children.tagged(gimli::DW_TAG_member).any(members::is_vptr) {
        return true;
    }
    // The member may lie behind damage. Both compilers also name the class that holds the vptr.
    children.is_cut_short
        && class
            .reference(gimli::DW_AT_containing_type)
            .is_some_and(|holder| holder.id() == class.id())
}

/// All the direct bases or none, since a hierarchy that lacks one would be a wrong answer.
fn read_bases(class: &Die, children: &Children) -> Result<Vec<BaseInfo>, Unreadable> {
    // g++ and clang write the bases before any member or method.
    let is_past_bases =
        children.has(gimli::DW_TAG_member) || children.has(gimli::DW_TAG_subprogram);
    if children.is_cut_short && !is_past_bases {
        return Err(Unreadable);
    }
    children.tagged(gimli::DW_TAG_inheritance).map(|base| read_base(class, base)).collect()
}

/// 5.7.3
fn read_base(derived: &Die, inheritance: &Die) -> Result<BaseInfo, Unreadable> {
    let base = types::underlying_type_of(inheritance).ok_or(Unreadable)?;
    let distance = inheritance.constant(gimli::DW_AT_data_member_location)?.unwrap_or(0);
    let distance =
        i64::try_from(distance).map_err(|_| inheritance.malformed("a base is out of range"))?;

    let placement = if is_virtual(inheritance) {
        // Its expression loads the vptr, subtracts the constant, and loads the offset from there.
        Placement::Virtual { stored_at: -distance }
    } else {
        Placement::Fixed { offset: distance }
    };
    Ok(BaseInfo {
        name: base.qualified_name(),
        id: base.id(),
        placement,
        is_public: is_public(derived, inheritance),
    })
}

#[derive(Default)]
struct Methods {
    readable: Vec<Method>,
    has_unreadable: bool,
}

fn read_methods(class: &Die, children: &Children) -> Methods {
    let mut methods = Methods::default();
    for function in children.tagged(gimli::DW_TAG_subprogram) {
        match read_method(class, function) {
            Ok(Some(method)) => methods.readable.push(method),
            Ok(None) => {}
            Err(Unreadable) => methods.has_unreadable = true,
        }
    }
    methods
}

/// 5.7.8. `None` for an entry without a name, which only completes another.
fn read_method(class: &Die, function: &Die) -> Result<Option<Method>, Unreadable> {
    let Some(name) = function.name() else {
        return if function.has(gimli::DW_AT_name) { Err(Unreadable) } else { Ok(None) };
    };
    let children = function.children();
    if children.is_cut_short {
        return Err(Unreadable);
    }
    let parameters: Vec<_> = children.tagged(gimli::DW_TAG_formal_parameter).collect();
    let has_this = parameters.first().is_some_and(|first| first.has(gimli::DW_AT_artificial));

    let is_destructor = name.starts_with('~');
    let slot =
        if is_destructor { None } else { function.constant(gimli::DW_AT_vtable_elem_location)? };
    let pure_virtual = AttributeValue::Virtuality(gimli::DW_VIRTUALITY_pure_virtual);
    Ok(Some(Method {
        id: function.id(),
        name,
        is_virtual: is_virtual(function),
        slot,
        is_public: is_public(class, function),
        is_pure: function.value(gimli::DW_AT_virtuality) == Some(pure_virtual),
        is_implicit: function.has(gimli::DW_AT_artificial),
        is_defaulted: function.number(gimli::DW_AT_defaulted) == Some(DEFAULTED_IN_CLASS),
        is_deleted: function.has(gimli::DW_AT_deleted),
        is_static: !has_this,
        parameter_count: parameters.len() - usize::from(has_this),
    }))
}

/// Of a base or a method (2.10).
pub(super) fn is_virtual(die: &Die) -> bool {
    let not_virtual = u64::from(gimli::DW_VIRTUALITY_none.0);
    die.number(gimli::DW_AT_virtuality).is_some_and(|virtuality| virtuality != not_virtual)
}

/// Of a base or a method (2.8). As in C++, the default is private in a `class` and nowhere else.
fn is_public(class: &Die, child: &Die) -> bool {
    match child.value(gimli::DW_AT_accessibility) {
        Some(access) => access == AttributeValue::Accessibility(gimli::DW_ACCESS_public),
        None => class.tag() != gimli::DW_TAG_class_type,
    }
}
