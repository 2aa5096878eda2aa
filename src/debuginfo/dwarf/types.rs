//! What lies behind a type, and how large it is (chapter 5).

use std::iter::successors;

use gimli::DwTag;

use super::die::{Die, Unreadable};
use super::units::is_class;
use super::{MAX_DEPTH, search};
use crate::debuginfo::{Reach, Shape};

/// The type of a member or a parameter, the result of a function, or what a type is made from.
pub(super) fn type_of<'a>(die: &Die<'a>) -> Option<Die<'a>> {
    die.reference(gimli::DW_AT_type)
}

/// Like [`type_of`], for a variable or function that may leave its type to its declaration.
pub(super) fn of_declared<'a>(die: &Die<'a>) -> Option<Die<'a>> {
    type_of(&die.origins().find(|origin| origin.has(gimli::DW_AT_type))?)
}

/// `None` for what [`Shape`] has no name for.
pub(super) fn shape(of_type: &Die) -> Option<Shape> {
    let of_type = underlying(of_type)?;
    match of_type.tag() {
        gimli::DW_TAG_array_type => Some(Shape::Array {
            element: element_type(&of_type)?.id(),
            element_size: element_size(&of_type, Reach::Quick)?,
        }),
        tag if is_class(tag) => Some(Shape::Class(of_type.id())),
        tag if is_pointer_or_reference(tag) => {
            Some(Shape::Pointer(underlying_type_of(&of_type)?.id()))
        }
        _ => None,
    }
}

/// The type behind typedefs and qualifiers (5.3, 5.4).
pub(super) fn underlying<'a>(of_type: &Die<'a>) -> Option<Die<'a>> {
    let mut chain = successors(Some(of_type.clone()), type_of).take(MAX_DEPTH);
    let found = chain.find(|link| !is_typedef_or_qualifier(link.tag()))?;
    Some(found.through_signature())
}

pub(super) fn underlying_type_of<'a>(die: &Die<'a>) -> Option<Die<'a>> {
    underlying(&type_of(die)?)
}

fn is_typedef_or_qualifier(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
    )
}

fn is_pointer_or_reference(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
    )
}

/// The size of an array's innermost elements. `None` for any other type.
pub(super) fn element_size(of_type: &Die, reach: Reach) -> Option<u64> {
    if underlying(of_type)?.tag() != gimli::DW_TAG_array_type {
        return None;
    }
    size_of(&element_type(of_type)?, reach)
}

/// The underlying type, or that of an array's innermost elements.
pub(super) fn element_type<'a>(of_type: &Die<'a>) -> Option<Die<'a>> {
    let mut chain = successors(underlying(of_type), underlying_type_of).take(MAX_DEPTH);
    chain.find(|link| link.tag() != gimli::DW_TAG_array_type)
}

/// The length of each of an array's dimensions (5.5, 5.13). That of `int rest[]` is `None`.
pub(super) fn dimensions(array: &Die) -> Result<Vec<Option<u64>>, Unreadable> {
    let children = array.children();
    if children.is_cut_short {
        return Err(Unreadable);
    }
    // clang gives the count, and g++ the last index.
    let length = |subrange: &Die| {
        let count = subrange.number(gimli::DW_AT_count);
        count.or_else(|| subrange.number(gimli::DW_AT_upper_bound)?.checked_add(1))
    };
    Ok(children.tagged(gimli::DW_TAG_subrange_type).map(length).collect())
}

/// In bytes. `reach` is for a class that this unit only declares.
pub(super) fn size_of(of_type: &Die, reach: Reach) -> Option<u64> {
    size_at_depth(of_type, reach, 0)
}

fn size_at_depth(of_type: &Die, reach: Reach, depth: usize) -> Option<u64> {
    if depth >= MAX_DEPTH {
        return None;
    }
    let of_type = underlying(of_type)?;
    if let Some(stated) = of_type.number(gimli::DW_AT_byte_size) {
        return Some(stated);
    }

    let word = of_type.dwarf.word_size;
    match of_type.tag() {
        gimli::DW_TAG_array_type => array_size(&of_type, reach, depth),
        gimli::DW_TAG_ptr_to_member_type => {
            // One to a function also holds an adjustment of `this` (Itanium ABI 2.3).
            let is_to_function =
                underlying_type_of(&of_type)?.tag() == gimli::DW_TAG_subroutine_type;
            Some(if is_to_function { 2 * word } else { word })
        }
        // This is how `nullptr_t` is described (5.2).
        gimli::DW_TAG_unspecified_type => Some(word),
        tag if is_pointer_or_reference(tag) => Some(word),
        tag if is_class(tag) => Some(search::completed(&of_type, reach)?.size),
        _ => None,
    }
}

fn array_size(array: &Die, reach: Reach, depth: usize) -> Option<u64> {
    let mut size = size_at_depth(&type_of(array)?, reach, depth + 1)?;
    let Ok(lengths) = dimensions(array) else { return None };
    for length in lengths {
        // A flexible array member adds nothing to the size of its class.
        size = size.checked_mul(length.unwrap_or(0))?;
    }
    Some(size)
}
