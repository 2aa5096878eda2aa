//! What one word of a variable holds, for one that the optimiser has taken apart.

use super::die::Die;
use super::members::{self, BITS_PER_BYTE};
use super::units::is_class;
use super::{classes, types};
use crate::debuginfo::Reach;

/// How many bases and members are looked into. Damaged debug info can have a class hold itself.
const MAX_STEPS: usize = 256;

/// The type of the innermost member or element that is exactly the word at this offset.
/// `None` in a union, and in a class that is only declared: its definition could be in any unit.
pub(super) fn type_of_word<'a>(whole: &Die<'a>, bit_offset: u64) -> Option<Die<'a>> {
    // Empty bases and members overlap others, so there may be several parts to try.
    let mut candidates = vec![Part { of_type: whole.clone(), bit_offset }];
    for _ in 0..MAX_STEPS {
        let Part { of_type, bit_offset } = candidates.pop()?;
        let Some(bit_size) = bit_size(&of_type).filter(|size| bit_offset < *size) else { continue };
        let Some(underlying) = types::underlying(&of_type) else { continue };

        if is_class(underlying.tag()) {
            candidates.extend(parts_of_class(&underlying, bit_offset));
        } else if underlying.tag() == gimli::DW_TAG_array_type {
            candidates.extend(element_of_array(&underlying, bit_offset));
        } else if bit_offset == 0 && bit_size == whole.dwarf.word_size * BITS_PER_BYTE {
            return Some(of_type);
        }
    }
    None
}

/// A base, a member or an element that may hold the word.
struct Part<'a> {
    of_type: Die<'a>,
    /// That of the word, from the start of this part.
    bit_offset: u64,
}

/// `None` for a class that is only declared, which spares a search of all units.
pub(super) fn bit_size(of_type: &Die) -> Option<u64> {
    let element = types::element_type(of_type)?;
    if is_class(element.tag()) && !element.has(gimli::DW_AT_byte_size) {
        return None;
    }
    types::size_of(of_type, Reach::Quick)?.checked_mul(BITS_PER_BYTE)
}

fn element_of_array<'a>(array: &Die<'a>, bit_offset: u64) -> Option<Part<'a>> {
    let of_type = types::element_type(array)?;
    Some(Part { bit_offset: bit_offset.checked_rem(bit_size(&of_type)?)?, of_type })
}

fn parts_of_class<'a>(class: &Die<'a>, bit_offset: u64) -> Vec<Part<'a>> {
    let children = class.children();
    if class.tag() == gimli::DW_TAG_union_type && members::fields(&children).count() > 1 {
        return Vec::new();
    }
    let bases =
        children.tagged(gimli::DW_TAG_inheritance).filter(|base| !classes::is_virtual(base));
    let fields = members::fields(&children).filter(|field| !field.has(gimli::DW_AT_bit_size));

    let part = |child: &Die<'a>| {
        let Ok(start) = members::bit_offset(child) else { return None };
        Some(Part { bit_offset: bit_offset.checked_sub(start)?, of_type: types::type_of(child)? })
    };
    bases.chain(fields).filter_map(part).collect()
}
