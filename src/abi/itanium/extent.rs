//! Where a table's slots end.
//!
//! Null slots at the end of a table look like zero offsets of the next table, or like padding.
//! They are left out here, unless a symbol's size tells of them; `offsets` puts back those that it
//! can prove.

use super::code::is_pure_handler;
use super::entries::{Entries, OFFSET_TO_TOP};
use super::split::module_if_splittable;
use crate::abi::{AddressPoint, ClassLayout, MAX_ENTRIES, Program};
use crate::image::Module;

/// What the slots hold in the table at a position in the group.
pub(super) fn slot_addresses(program: &Program, layout: &ClassLayout, position: usize) -> Vec<u64> {
    let table =
        Entries::of(&program.space, &layout.prefix).at(layout.address_points[position].vptr);
    if let Some(&next) = layout.address_points.get(position + 1)
        && !layout.is_split
    {
        without_trailing_nulls(slots_before_next_table(layout, table, next))
    } else if let Some(symbol) = &layout.prefix.symbol {
        entries_until(table, symbol.range.end).collect()
    } else {
        without_trailing_nulls(slots_before_next_constant(program, layout, table))
    }
}

fn entries_until(table: Entries, end: u64) -> impl Iterator<Item = u64> {
    table.slots(table.count_until(end).min(MAX_ENTRIES))
}

fn without_trailing_nulls(mut addresses: Vec<u64>) -> Vec<u64> {
    while addresses.last() == Some(&0) {
        addresses.pop();
    }
    addresses
}

/// Between this address point and the next prefix lie slots, and then the next table's offsets.
fn slots_before_next_table(layout: &ClassLayout, table: Entries, next: AddressPoint) -> Vec<u64> {
    // In a relative table, or at a low address, an offset can read as a pointer to code too. What
    // gives it away is that it leads from the next table's subobject to another.
    let leads_to_subobject = |index: usize| {
        let number = table.number(index as i64);
        number.is_ok_and(|number| layout.at(next.offset.wrapping_add(number)).next().is_some())
    };

    let next_prefix = table.at(next.vptr).address_of(OFFSET_TO_TOP);
    let mut addresses: Vec<u64> = entries_until(table, next_prefix).collect();
    while let Some(&last) = addresses.last() {
        if table.space.is_code(last) && !leads_to_subobject(addresses.len() - 1) {
            break;
        }
        addresses.pop();
    }
    addresses
}

/// The last table of a group with no symbol goes on while its entries are code or null. An array
/// of function pointers may follow it, but something refers to the start of that.
fn slots_before_next_constant(program: &Program, layout: &ClassLayout, table: Entries) -> Vec<u64> {
    let space = &program.space;
    let mut addresses: Vec<u64> = entries_until(table, u64::MAX)
        .take_while(|&address| address == 0 || space.is_code(address))
        .collect();

    // Where no slot can be null, a zero after a slot is the padding before another constant.
    if let Some(first_zero) = addresses.iter().position(|&address| address == 0)
        && !may_have_null_slots(program, layout, &addresses)
        && first_zero > 0
    {
        addresses.truncate(first_zero);
    }

    if !addresses.is_empty()
        && let Some(module) = space.module_at(table.vptr)
    {
        addresses.truncate(table.count_until(module.end_of_constant(table.vptr)) as usize);
    }
    addresses
}

/// Compilers leave slots null in abstract classes, and in classes with virtual bases. LLVM empties
/// those that nothing calls, and what follows a table of its is told by the code that uses it.
fn may_have_null_slots(program: &Program, layout: &ClassLayout, addresses: &[u64]) -> bool {
    !layout.is_whole
        || layout.is_split
        || module_if_splittable(program, &layout.prefix).is_some_and(Module::are_users_known)
        || layout.has_virtual_bases(0)
        || addresses.iter().any(|&address| is_pure_handler(program, address))
}
