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
    module_of_table,
};
use super::prefix::{probe, probe_word_at};
use super::split::{may_be_from_llvm, module_if_splittable, primary_for};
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
    if let Some(module) = module_if_splittable(program, prefix) {
        return primary_for(program, module, prefix, top);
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
pub(super) fn class_typeinfo(program: &Program, table: Entries) -> Option<u64> {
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

    let first = prefixes.next()?;
    if first.is_primary() && first.has_rtti() {
        return Some(first);
    }

    // Two zero offsets look like a prefix without RTTI, and come before the real one. A class with
    // offsets has a VTT, whose first entry is the primary table (Itanium ABI 2.6.2).
    if let Some(vtt) = vtt_symbol(&program.space, name, range.start)
        && let Some(listed) = probe_word_at(program, vtt.start)
    {
        return Some(listed);
    }
    let seeming = [first].into_iter().chain(prefixes.take(MAX_FALSE_PREFIXES));
    real_primary(program, seeming.filter(VtablePrefix::is_primary).collect())
}

/// Chooses among the seeming prefixes at the start of a group whose VTT was dropped.
fn real_primary(program: &Program, mut seeming: Vec<VtablePrefix>) -> Option<VtablePrefix> {
    if seeming.len() <= 1 {
        return seeming.pop();
    }
    if let Some(with_rtti) = seeming.iter().find(|prefix| prefix.has_rtti()) {
        return Some(with_rtti.clone());
    }

    // Optimised constructors name the address point itself.
    let module = module_of_table(&program.space, seeming[0].vptr)?;
    if let Some(used) = seeming.iter().find(|prefix| module.is_used(prefix.vptr)) {
        return Some(used.clone());
    }

    // It is g++ that starts a table with null slots: an abstract class's destructors.
    let has_slot = |prefix: &&VtablePrefix| Entries::of(&program.space, prefix).points_at_code(0);
    if may_be_from_llvm(module)
        && let Some(before_slot) = seeming.iter().find(has_slot)
    {
        return Some(before_slot.clone());
    }
    seeming.into_iter().next()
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
    let is_in_object = |point: &AddressPoint| {
        program.space.pointer(top.wrapping_add_signed(point.offset)) == Ok(point.vptr)
    };
    doubtful_tables(program, primary).iter().copied().filter(is_in_object).collect()
}

/// What may be a table of a group without RTTI, or may be two offsets.
pub(super) fn doubtful_tables(program: &Program, primary: &VtablePrefix) -> Arc<[AddressPoint]> {
    program.itanium.doubtful_tables.get_or_make(primary.vptr, || {
        let tables = tables_without_rtti(program, primary).into_iter();
        tables.filter(|table| !table.is_certain).map(|table| table.point).collect()
    })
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
    /// If not, it may as well be two offsets.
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

    // Without virtual bases a group has no other offsets, and starts with its primary prefix.
    let has_no_offsets =
        Entries::of(&program.space, primary).count_since(symbol.range.start) == PREFIX_ENTRIES;
    // What points at the end of the symbol may mean the next constant.
    let is_used = |vptr: u64| {
        vptr < symbol.range.end
            && module_of_table(&program.space, vptr).is_some_and(|module| module.is_used(vptr))
    };
    let is_certain = |position: &Position| {
        listed.contains(&position.table.vptr)
            || has_slot(position)
            || (has_no_offsets
                && position.offset_to_top < 0
                && !position.table.points_at_code(OFFSET_TO_TOP))
            || (listed.is_empty() && is_used(position.table.vptr))
    };

    positions_after(program, primary)
        .filter(|position| position.has_prefix_with(0))
        .map(|position| PossibleTable {
            point: position.point(),
            is_certain: is_certain(&position),
        })
        .collect()
}
