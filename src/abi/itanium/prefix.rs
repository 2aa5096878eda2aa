//! Deciding whether a word is a vptr, from the two entries before the address that it holds.
//!
//! There are two kinds of evidence: a typeinfo pointer that leads to a class, and a vtable symbol
//! around the address. Where only one is at hand, the entries nearby must bear it out.

use std::sync::Arc;

use super::address_points::{class_typeinfo, primary_by_rtti};
use super::entries::{
    Entries, Format, OFFSET_TO_TOP, PREFIX_ENTRIES, RELATIVE_ENTRY_SIZE, TYPEINFO, index_of_place,
    is_plausible_offset, module_of_table,
};
use super::group_symbol::GroupSymbol;
use super::split::{has_all_symbols, may_be_from_llvm};
use super::typeinfo::read_class;
use crate::abi::refusal::{NoClass, Refusal};
use crate::abi::{Class, MAX_ENTRIES, Program, VtablePrefix};
use crate::debuggee::Cpu;
use crate::image::{AddressSpace, Module};

/// g++ leaves an abstract class's two destructor slots null, and those may come first.
const MAX_LEADING_NULL_SLOTS: u64 = 2;

/// How many slots in a row are looked through, where an optimiser may have emptied them.
const MAX_EMPTIED_SLOTS: u64 = 256;

/// How many offsets an absolute table is taken to have, at most, when its format is in question.
const MAX_LEADING_OFFSETS: u64 = 4096;

pub(in crate::abi) fn read_prefix(program: &Program, vptr: u64) -> Result<VtablePrefix, Refusal> {
    let space = &program.space;
    let vptr = space.arch().untagged(vptr);
    let module = module_pointed_into(space, vptr)?;
    let symbol = GroupSymbol::around(program, module, vptr)?;

    let read = |format| read_as(program, Entries { space, format, vptr }, symbol.as_ref());
    let refusal = match read(Format::Absolute) {
        Ok(prefix) => return Ok(prefix),
        Err(refusal) => refusal,
    };

    // Relative tables are rare, so it is the reason for the usual format that is reported.
    let may_be_relative = matches!(space.arch().cpu, Cpu::X86_64 | Cpu::Aarch64);
    if may_be_relative && let Ok(prefix) = read(Format::Relative) {
        return Ok(prefix);
    }
    Err(refusal)
}

/// For scans, which try many addresses: any refusal means only "not this one".
pub(super) fn probe(program: &Program, vptr: u64) -> Option<VtablePrefix> {
    read_prefix(program, vptr).ok()
}

/// [`probe`] for the word that is stored at an address.
pub(super) fn probe_word_at(program: &Program, address: u64) -> Option<VtablePrefix> {
    probe(program, program.space.pointer(address).ok()?)
}

fn module_pointed_into(space: &AddressSpace, vptr: u64) -> Result<&Module, Refusal> {
    let refusal = match module_of_table(space, vptr) {
        Some(module) if vptr.is_multiple_of(RELATIVE_ENTRY_SIZE) => return Ok(module),
        Some(_) => Refusal::Misaligned,
        None => Refusal::NotInModule,
    };
    if !space.knows_modules && space.mapping_at(vptr.wrapping_sub(1)).is_some() {
        return Err(Refusal::ModulesUnknown);
    }
    Err(refusal)
}

/// The prefix's two entries, before anything is made of them.
#[derive(Clone, Copy)]
struct RawPrefix {
    offset_to_top: i64,
    typeinfo: u64,
}

fn read_as(
    program: &Program,
    table: Entries,
    symbol: Option<&GroupSymbol>,
) -> Result<VtablePrefix, Refusal> {
    if !table.vptr.is_multiple_of(table.entry_size()) {
        return Err(Refusal::Misaligned);
    }
    if symbol.is_some_and(|symbol| table.count_since(symbol.range.start) < PREFIX_ENTRIES) {
        return Err(Refusal::NoRoomForPrefix);
    }

    let raw = RawPrefix {
        offset_to_top: table.offset_to_top().map_err(Refusal::PrefixUnreadable)?,
        typeinfo: table.typeinfo().map_err(Refusal::PrefixUnreadable)?,
    };
    if !is_plausible_offset(raw.offset_to_top) {
        return Err(Refusal::OffsetToTopTooLarge);
    }

    if table.format == Format::Relative && raw.typeinfo != 0 && leads_into_own_group(table) {
        return Err(Refusal::NotAddressPoint);
    }

    let class = match symbol {
        Some(symbol) => class_within_symbol(program, table, raw, symbol)?,
        None => class_without_symbol(program, table, raw)?,
    };
    Ok(VtablePrefix {
        vptr: table.vptr,
        format: table.format,
        offset_to_top: raw.offset_to_top,
        typeinfo: raw.typeinfo,
        symbol: symbol.map(|symbol| symbol.describe(raw.typeinfo, &class)),
        class,
    })
}

/// A relative table's typeinfo entry leads to a pointer that is a constant of its own. An offset
/// of an absolute table can read as such an entry, if it happens to be the distance to that table's
/// typeinfo pointer. Then nothing but offsets lie in between.
fn leads_into_own_group(table: Entries) -> bool {
    let Ok(pointer_at) = table.pointer(TYPEINFO) else { return false };
    let first_whole_word = table.vptr.next_multiple_of(table.space.arch().word);
    let words = Entries { format: Format::Absolute, vptr: first_whole_word, ..table };
    let between = words.count_until(pointer_at);
    (1..MAX_LEADING_OFFSETS).contains(&between)
        && (0..between as i64).all(|index| words.number(index).is_ok_and(is_plausible_offset))
}

/// RTTI is the better evidence, and the symbol stands in where that is off or absent.
fn class_within_symbol(
    program: &Program,
    table: Entries,
    raw: RawPrefix,
    symbol: &GroupSymbol,
) -> Result<Arc<Class>, Refusal> {
    if raw.typeinfo != 0 {
        match read_class(program, raw.typeinfo) {
            Ok(class) => return Ok(class),
            Err(NoClass::Absent) => {}
            Err(reason) => return Err(Refusal::Typeinfo(reason)),
        }
    }

    if !fits_place_in_group(table, raw, symbol) || !has_this_format(table, symbol) {
        return Err(Refusal::NotAddressPoint);
    }
    Ok(symbol.class(program, table.format))
}

/// Without RTTI, null slots and zero offsets can look like a prefix. But no slot comes before the
/// primary table, and a secondary table comes after at least that one's prefix.
fn fits_place_in_group(table: Entries, raw: RawPrefix, symbol: &GroupSymbol) -> bool {
    let entries_before = table.count_since(symbol.range.start).min(MAX_ENTRIES);
    if raw.offset_to_top == 0 {
        !(-(entries_before as i64)..0).any(|index| table.points_at_code(index))
    } else {
        entries_before >= 2 * PREFIX_ENTRIES && !table.points_at_code(OFFSET_TO_TOP)
    }
}

/// Without RTTI, a prefix of zeros reads the same in both formats, so slot 0 decides.
fn has_this_format(table: Entries, symbol: &GroupSymbol) -> bool {
    match table.format {
        Format::Relative => table.points_at_code(0),
        Format::Absolute => {
            let as_relative = Entries { format: Format::Relative, ..table };
            let has_slots = table.vptr < symbol.range.end;
            let is_relative =
                has_slots && as_relative.points_at_code(0) && !table.points_at_code(0);
            !is_relative
        }
    }
}

fn class_without_symbol(
    program: &Program,
    table: Entries,
    raw: RawPrefix,
) -> Result<Arc<Class>, Refusal> {
    if raw.typeinfo == 0 {
        let may_be_table = raw.offset_to_top <= 0 && may_be_nameless_table(table);
        return Err(if may_be_table { Refusal::Nameless } else { Refusal::NoTypeinfoOrSymbol });
    }

    // A typeinfo pointer alone proves little: the typeinfo of a derived class or of a pointer
    // also holds a number, and then a class's typeinfo (Itanium ABI 2.9.4).
    let class = read_class(program, raw.typeinfo).map_err(Refusal::Typeinfo)?;
    if starts_with_code(table)
        || is_table_without_slots(program, table, raw, &class)
        || starts_with_emptied_slots(program, table)
    {
        Ok(class)
    } else {
        Err(Refusal::NoSlots)
    }
}

fn starts_with_code(table: Entries) -> bool {
    let first_filled = table.slots(MAX_LEADING_NULL_SLOTS + 1).find(|&address| address != 0);
    first_filled.is_some_and(|address| table.space.is_code(address))
}

/// With neither RTTI nor a symbol. Where all else has a symbol, only a table that LLVM split off
/// its group has none, and constructors name its address point.
fn may_be_nameless_table(table: Entries) -> bool {
    let Some(module) = module_of_table(table.space, table.vptr) else { return false };
    if has_all_symbols(module) {
        may_be_from_llvm(module) && leads_to_code(table) && module.is_used(table.vptr)
    } else {
        starts_with_code(table)
    }
}

/// Whether the first slot that is filled, after any number of null ones, points at code.
fn leads_to_code(table: Entries) -> bool {
    let first_filled = table.slots(MAX_EMPTIED_SLOTS).find(|&address| address != 0);
    first_filled.is_some_and(|address| table.space.is_code(address))
}

/// LLVM's virtual function elimination empties the slots that nothing calls, and that may be all
/// of them. The table is then known by the constructors that name its address point.
fn starts_with_emptied_slots(program: &Program, table: Entries) -> bool {
    let Some(module) = module_of_table(table.space, table.vptr) else { return false };
    let starts_next_group = || class_typeinfo(program, table.moved(2)).is_some();
    table.format == Format::Absolute
        && table.pointer(0) == Ok(0)
        && table.offset_to_top().is_ok_and(|offset| is_offset(table.space, offset))
        && may_be_from_llvm(module)
        && !is_in_typeinfo_of_pointer(table)
        && !starts_next_group()
        && is_named_like_table(module, table)
        && !module.is_used(table.address_of(TYPEINFO))
}

/// Code names a split table by its address point, and other constants by their start. It may also
/// count from a neighbour, but where all else has a symbol there are few other candidates.
fn is_named_like_table(module: &Module, table: Entries) -> bool {
    module.is_used(table.vptr)
        || (has_all_symbols(module) && !module.is_used(table.address_of(OFFSET_TO_TOP)))
}

/// The typeinfo of a pointer ends in its name, its flags and the class's typeinfo (Itanium ABI
/// 2.9.4), and its name starts with `P`.
fn is_in_typeinfo_of_pointer(table: Entries) -> bool {
    let name = table.pointer(index_of_place(0));
    name.is_ok_and(|name| {
        !table.space.is_code(name) && table.space.unsigned(name, 1) == Ok(b'P'.into())
    })
}

/// Whether a number can be a distance within an object, and is no address.
pub(super) fn is_offset(space: &AddressSpace, number: i64) -> bool {
    is_plausible_offset(number) && space.module_at(number as u64).is_none()
}

/// A class with no virtual functions has a table only for its virtual bases (Itanium ABI 2.5.3,
/// category 3). So an offset comes before the prefix, and the group has a primary table.
fn is_table_without_slots(
    program: &Program,
    table: Entries,
    raw: RawPrefix,
    class: &Class,
) -> bool {
    let is_split_off = || {
        let module = module_of_table(table.space, table.vptr);
        is_offset(table.space, raw.offset_to_top)
            && module.is_some_and(|module| {
                may_be_from_llvm(module) && is_named_like_table(module, table)
            })
    };
    class.may_have_virtual_bases()
        && table.number(index_of_place(0)).is_ok_and(|number| is_offset(table.space, number))
        && (primary_by_rtti(program, table, raw.typeinfo).is_some() || is_split_off())
}
