//! Finding all the tables of a group from one of them.
//!
//! The tables of a group are stored in a row, the primary one first, and all have the same
//! typeinfo pointer (Itanium ABI 2.5.2). Without RTTI that pointer is null, like many other
//! entries, and a table needs other evidence.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::entries::{
    Entries, OFFSET_TO_TOP, PREFIX_ENTRIES, RELATIVE_ENTRY_SIZE, is_plausible_offset,
};
use super::prefix::{probe, probe_word_at};
use super::typeinfo::read_class;
use super::vtt::{vtt_symbol, words_of_named_vtt};
use crate::abi::{AddressPoint, MAX_ENTRIES, Program, VtablePrefix};

/// How many seeming prefixes among a group's leading offsets are passed over for one with RTTI.
const MAX_FALSE_PREFIXES: usize = 64;

/// The primary table of the group. `top` is where an object that uses it starts.
pub(super) fn primary_table(
    program: &Program,
    prefix: &VtablePrefix,
    top: Option<u64>,
) -> Option<VtablePrefix> {
    if prefix.is_primary() {
        return Some(prefix.clone());
    }
    if prefix.has_rtti() {
        let vptr = primary_by_rtti(program, Entries::of(&program.space, prefix), prefix.typeinfo)?;
        return probe(program, vptr);
    }

    let symbol = prefix.symbol.as_ref()?;
    if let Some(top) = top
        && let Some(in_object) = probe_word_at(program, top)
        && in_object.is_primary()
        && in_object.class.is(&prefix.class)
    {
        return Some(in_object);
    }
    primary_in_symbol(program, &symbol.name, symbol.range.clone())
}

/// Goes back from a table to the nearest primary one. If that is another class's, this was no
/// table of a group.
pub(super) fn primary_by_rtti(program: &Program, table: Entries, typeinfo: u64) -> Option<u64> {
    for distance in 0..MAX_ENTRIES as i64 {
        let earlier = table.moved(-distance);
        let Ok(offset_to_top) = earlier.offset_to_top() else { break };
        if offset_to_top == 0
            && let Some(found) = class_typeinfo(program, earlier)
        {
            return (found == typeinfo).then_some(earlier.vptr);
        }
    }
    None
}

/// The table's typeinfo pointer, if it leads to a class.
fn class_typeinfo(program: &Program, table: Entries) -> Option<u64> {
    table.typeinfo().ok().filter(|&typeinfo| read_class(program, typeinfo).is_ok())
}

/// The primary table of the group that has this symbol.
pub(super) fn primary_in_symbol(
    program: &Program,
    name: &str,
    range: Range<u64>,
) -> Option<VtablePrefix> {
    let earliest = range.start.checked_add(PREFIX_ENTRIES * RELATIVE_ENTRY_SIZE)?;
    let mut prefixes = (earliest..=range.end)
        .step_by(RELATIVE_ENTRY_SIZE as usize)
        .take(MAX_ENTRIES as usize)
        .filter_map(|vptr| probe(program, vptr));

    let first = prefixes.next().filter(VtablePrefix::is_primary);
    if first.as_ref().is_some_and(VtablePrefix::has_rtti) {
        return first;
    }

    // Two zero offsets look like a prefix without RTTI, and come before the real one. A class with
    // offsets has a VTT, whose first entry is the primary table (Itanium ABI 2.6.2).
    if let Some(vtt) = vtt_symbol(&program.space, name, range.start)
        && let Some(listed) = probe_word_at(program, vtt.start)
    {
        return Some(listed);
    }
    let mut later = prefixes.take(MAX_FALSE_PREFIXES);
    later.find(|prefix| prefix.has_rtti() && prefix.is_primary()).or(first)
}

/// Every table of the group, in the order in which they are stored. `witnessed` is from
/// [`witnessed_tables`].
pub(super) fn address_points(
    program: &Program,
    primary: &VtablePrefix,
    witnessed: &[AddressPoint],
) -> Vec<AddressPoint> {
    let secondary = if !primary.has_rtti() {
        tables_without_rtti(program, primary)
            .into_iter()
            .filter(|table| table.is_certain || witnessed.contains(&table.point))
            .map(|table| table.point)
            .collect()
    } else if primary.symbol.is_some() {
        tables_within_symbol(program, primary)
    } else {
        tables_until_next_constant(program, primary)
    };

    let mut points = vec![AddressPoint { offset: 0, vptr: primary.vptr }];
    points.extend(secondary);

    // An object has one vptr at an offset.
    let mut offsets = FxHashSet::default();
    points.retain(|point| offsets.insert(point.offset));
    points
}

/// The tables that the group alone leaves in doubt, and that the object at `top` points at.
pub(super) fn witnessed_tables(
    program: &Program,
    primary: &VtablePrefix,
    top: u64,
) -> Vec<AddressPoint> {
    if primary.has_rtti() {
        return Vec::new();
    }
    let doubtful: Arc<[AddressPoint]> =
        program.itanium.doubtful_tables.get_or_make(primary.vptr, || {
            let tables = tables_without_rtti(program, primary).into_iter();
            tables.filter(|table| !table.is_certain).map(|table| table.point).collect()
        });

    let is_in_object = |point: &AddressPoint| {
        program.space.pointer(top.wrapping_add_signed(point.offset)) == Ok(point.vptr)
    };
    doubtful.iter().copied().filter(is_in_object).collect()
}

/// A place where a secondary table might have its address point.
struct Position<'a> {
    table: Entries<'a>,
    offset_to_top: i64,
}

impl Position<'_> {
    fn has_prefix_with(&self, typeinfo: u64) -> bool {
        self.offset_to_top != 0
            && is_plausible_offset(self.offset_to_top)
            && self.table.typeinfo() == Ok(typeinfo)
    }

    fn point(&self) -> AddressPoint {
        AddressPoint { offset: self.offset_to_top.wrapping_neg(), vptr: self.table.vptr }
    }
}

/// Each entry after the primary table's address point, as far as the symbol or memory goes.
fn positions_after<'a>(
    program: &'a Program,
    primary: &VtablePrefix,
) -> impl Iterator<Item = Position<'a>> {
    let first = Entries::of(&program.space, primary);
    let count = match &primary.symbol {
        Some(symbol) => first.count_until(symbol.range.end).min(MAX_ENTRIES),
        None => MAX_ENTRIES,
    };
    (PREFIX_ENTRIES..=count).map_while(move |index| {
        let table = first.moved(index as i64);
        Some(Position { table, offset_to_top: table.offset_to_top().ok()? })
    })
}

fn tables_within_symbol(program: &Program, primary: &VtablePrefix) -> Vec<AddressPoint> {
    positions_after(program, primary)
        .filter(|position| position.has_prefix_with(primary.typeinfo))
        .map(|position| position.point())
        .collect()
}

/// With no symbol, the group ends at the next group, or at a word that no table could hold.
fn tables_until_next_constant(program: &Program, primary: &VtablePrefix) -> Vec<AddressPoint> {
    let mut points = Vec::new();
    for position in positions_after(program, primary) {
        let entry = position.offset_to_top;
        let starts_group = entry == 0 && class_typeinfo(program, position.table).is_some();
        let can_be_in_table = is_plausible_offset(entry)
            || position.table.points_at_code(OFFSET_TO_TOP)
            || entry as u64 == primary.typeinfo;
        if starts_group || !can_be_in_table {
            break;
        }

        // A derived class's typeinfo may follow: the address of its name, and then this typeinfo.
        if position.has_prefix_with(primary.typeinfo)
            && program.space.module_at(entry as u64).is_none()
        {
            points.push(position.point());
        }
    }
    points
}

/// A number and then a zero, which may be the prefix of a table without RTTI.
struct PossibleTable {
    point: AddressPoint,
    /// The VTT lists it, or a slot follows. If not, it may as well be two offsets.
    is_certain: bool,
}

fn tables_without_rtti(program: &Program, primary: &VtablePrefix) -> Vec<PossibleTable> {
    let Some(symbol) = &primary.symbol else { return Vec::new() };
    let listed = words_of_named_vtt(&program.space, symbol);
    let has_slot = |position: &Position| {
        position.offset_to_top < 0
            && position.table.count_until(symbol.range.end) > 0
            && position.table.points_at_code(0)
    };

    positions_after(program, primary)
        .filter(|position| position.has_prefix_with(0))
        .map(|position| PossibleTable {
            point: position.point(),
            is_certain: listed.contains(&position.table.vptr) || has_slot(&position),
        })
        .collect()
}
