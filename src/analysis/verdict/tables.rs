//! Words that point into or at a table of functions, and yet are no vptr.

use super::finding::Refused;
use crate::abi::Program;
use crate::abi::symbol::is_vtable;
use crate::analysis::describe;
use crate::image::AddressSpace;
use crate::report::Address;
use crate::report::evidence::Reading;
use crate::report::show::CodePointer;

/// The size of the smallest vtable entries: those of 32-bit targets and of relative vtables.
pub(super) const VPTR_ALIGNMENT: u64 = 4;

/// How far past its address point a displaced vptr is recognised: 512 slots of 8 bytes.
const MAX_PAST_ADDRESS_POINT: u64 = 4096;
/// How far before it. Only the prefix and a few offsets lie on that side.
const MAX_BEFORE_ADDRESS_POINT: u64 = 64;

/// The offset to top and the typeinfo pointer precede every address point (Itanium ABI 2.5.2).
const PREFIX_ENTRIES: i64 = 2;

/// How many entries are listed of a table that belongs to no class, and so has no known end.
const MAX_LISTED_ENTRIES: u64 = 64;
/// A table may start with unused entries, but one of the first this many must be filled.
const LEADING_ENTRIES: usize = 3;

/// A pointer into a class's virtual table that misses the address point. The nearest one counts.
pub(super) fn off_address_point(program: &Program, pointer: u64) -> Result<Reading, Refused> {
    if program.space.module_at(pointer).is_none() {
        return Err(Refused("it points into no module"));
    }
    for distance in (0..=MAX_PAST_ADDRESS_POINT).step_by(VPTR_ALIGNMENT as usize) {
        if let Some(reading) = in_table_of(program, pointer.wrapping_sub(distance), pointer) {
            return Ok(reading);
        }
        if distance <= MAX_BEFORE_ADDRESS_POINT
            && let Some(reading) = in_table_of(program, pointer.wrapping_add(distance), pointer)
        {
            return Ok(reading);
        }
    }
    Err(Refused("no virtual table nearby covers where it points"))
}

/// Probes for an address point at `guess` whose table covers `pointer`. Most guesses are none.
fn in_table_of(program: &Program, guess: u64, pointer: u64) -> Option<Reading> {
    let prefix = program.prefix(guess - guess % VPTR_ALIGNMENT).ok()?;
    let group = program.group(&program.layout(&prefix, None).ok()?);
    let table = group.table_at(-prefix.offset_to_top)?;

    let entry_size = prefix.format.entry_size(&program.space) as i64;
    let start = -(table.offsets.len() as i64 + PREFIX_ENTRIES) * entry_size;
    let end = table.slots.len() as i64 * entry_size;
    let distance = pointer.wrapping_sub(prefix.vptr) as i64;
    if distance == 0 || !(start..end).contains(&distance) {
        return None;
    }
    Some(Reading::OffAddressPoint {
        class: prefix.class.label(),
        address_point: Address(prefix.vptr),
        distance,
    })
}

/// A pointer into what a symbol calls a vtable, though no sound table was found there.
pub(super) fn damaged_vtable(space: &AddressSpace, pointer: u64) -> Result<Reading, Refused> {
    if !space.symbols_containing(pointer).iter().any(|symbol| is_vtable(symbol.name)) {
        return Err(Refused("no vtable's symbol covers where it points"));
    }
    Ok(Reading::DamagedVtable { place: describe::label(space, pointer) })
}

/// A pointer to function pointers, such as a C library's table of operations or a hook's copy.
pub(super) fn foreign_table(space: &AddressSpace, pointer: u64) -> Result<Reading, Refused> {
    let entries = code_pointers(space, pointer);
    if entries.iter().take(LEADING_ENTRIES).all(|entry| entry.address == Address(0)) {
        return Err(Refused("it points at no code pointers"));
    }
    if space.is_code(pointer) {
        return Err(Refused("it points at code"));
    }
    let place = space.module_at(pointer).map(|_| describe::label(space, pointer));
    Ok(Reading::ForeignTable { place, entries })
}

/// The code pointers at `table`, with the nulls between them, up to the end of its symbol.
pub(super) fn code_pointers(space: &AddressSpace, table: u64) -> Vec<CodePointer> {
    let end = space.symbols_containing(table).first().map_or(u64::MAX, |symbol| symbol.end());

    let mut entries = Vec::new();
    for index in 0..MAX_LISTED_ENTRIES {
        let address = table.wrapping_add(index * space.arch().word);
        if address >= end {
            break;
        }
        match space.pointer(address) {
            Ok(entry) if entry == 0 || space.is_code(entry) => entries.push(entry),
            // The list claims no more than what it shows, so any fault simply ends it.
            _ => break,
        }
    }
    while entries.last() == Some(&0) {
        entries.pop();
    }
    entries.into_iter().map(|entry| describe::code_pointer(space, entry)).collect()
}
