//! Reading a class's data members (5.7.6).

use super::die::{Children, Die, Unreadable};
use super::units::is_class;
use super::{UNREADABLE_NAME, type_names, types};
use crate::debuginfo::{Member, Reach};

pub(super) const BITS_PER_BYTE: u64 = 8;

/// The members that can be placed. [`can_place_all`] tells whether there are others.
pub(super) fn of_class(class: &Die, reach: Reach) -> Vec<Member> {
    let mut members = Vec::new();
    for field in fields(&class.children()) {
        if let Ok(bit_offset) = bit_offset(field) {
            members.push(read_member(field, bit_offset, reach));
        }
    }
    members
}

pub(super) fn can_place_all(children: &Children) -> bool {
    fields(children).all(|field| bit_offset(field).is_ok())
}

/// g++ calls it `_vptr.Class`, and clang `_vptr$Class`.
pub(super) fn is_vptr(member: &Die) -> bool {
    member.has(gimli::DW_AT_artificial)
        && member.name().is_some_and(|name| name.starts_with("_vptr"))
}

/// Leaves out the vptr, and static members, which before DWARF 5 are declarations among the rest.
pub(super) fn fields<'list, 'a>(
    children: &'list Children<'a>,
) -> impl Iterator<Item = &'list Die<'a>> {
    let members = children.tagged(gimli::DW_TAG_member);
    members.filter(|member| !member.has(gimli::DW_AT_declaration) && !is_vptr(member))
}

fn read_member(field: &Die, bit_offset: u64, reach: Reach) -> Member {
    let width = field.number(gimli::DW_AT_bit_size);
    let mut member = Member {
        name: field.name(),
        type_name: UNREADABLE_NAME.to_owned(),
        of_type: None,
        bit_offset,
        bit_size: width,
        is_bit_field: width.is_some(),
        element_size: None,
        class: None,
    };
    // A member whose type is lost still takes up room, so it stays in the list.
    let Some(of_type) = types::type_of(field) else { return member };

    member.of_type = Some(of_type.id());
    member.type_name = type_names::as_written(&of_type);
    if width.is_none() {
        let size = types::size_of(&of_type, reach);
        member.bit_size = size.and_then(|bytes| bytes.checked_mul(BITS_PER_BYTE));
    }

    member.element_size = types::element_size(&of_type, reach);
    if let Some(element) = types::element_type(&of_type)
        && is_class(element.tag())
    {
        member.class = Some(element.id());
    }
    member
}

/// From the start of the class. A union's members have no location, and start at 0.
pub(super) fn bit_offset(field: &Die) -> Result<u64, Unreadable> {
    let byte_offset = field.constant(gimli::DW_AT_data_member_location)?.unwrap_or(0);
    let start = byte_offset
        .checked_mul(BITS_PER_BYTE)
        .ok_or_else(|| field.malformed("a member is out of range"))?;

    let Some(from_top) = field.attribute(gimli::DW_AT_bit_offset) else {
        return Ok(field.number(gimli::DW_AT_data_bit_offset).unwrap_or(start));
    };

    // The older way to place a bit-field gives a storage unit, and counts from the most significant
    // bit of that. The count is negative where a packed field sticks out, so the sums wrap.
    let from_top =
        from_top.udata_value().unwrap_or_else(|| from_top.sdata_value().unwrap_or(0) as u64);
    if field.dwarf.is_big_endian {
        return Ok(start.wrapping_add(from_top));
    }
    let (Some(unit_size), Some(width)) =
        (storage_unit_size(field), field.number(gimli::DW_AT_bit_size))
    else {
        return Err(field.malformed("a bit-field has no size"));
    };
    let unit_end = start.wrapping_add(unit_size.wrapping_mul(BITS_PER_BYTE));
    Ok(unit_end.wrapping_sub(from_top).wrapping_sub(width))
}

/// In bytes. A bit-field's type is an integer or an enumeration, which states its own size.
fn storage_unit_size(field: &Die) -> Option<u64> {
    let stated = field.number(gimli::DW_AT_byte_size);
    stated.or_else(|| types::underlying_type_of(field)?.number(gimli::DW_AT_byte_size))
}
