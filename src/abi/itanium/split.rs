//! Putting together a group whose tables are not stored in a row.
//!
//! Under whole-program optimisation or control-flow integrity, LLVM makes each table of a group a
//! constant of its own, with no symbol (its pass `GlobalSplit`). It then sorts them by the type
//! that calls go through, and puts padding and the results of constant functions between them.
//!
//! The typeinfo pointer still says whose a table is. But a class with virtual bases may have
//! construction groups too, whose tables have the same pointer. Their offsets tell most of those
//! apart. Failing that, a constructor or a VTT names the tables of one group close together.

use std::sync::Arc;

use tracing::debug;

use super::address_points::{address_points, primary_by_rtti};
use super::entries::{Entries, Format, index_of_place, is_plausible_offset, module_of_table};
use super::index::{Rank, tables_of};
use super::layout::{place_bases, probe_layout};
use super::prefix::{probe, probe_word_at};
use crate::abi::refusal::Refusal;
use crate::abi::{AddressPoint, ClassLayout, MAX_SUBOBJECTS, Program, VtablePrefix};
use crate::image::Module;

/// How many choices of tables are tried for one group. The first nearly always fits.
const MAX_ATTEMPTS: usize = 256;

/// How many of the places that point at a table are compared with another's.
const MAX_USERS: usize = 64;

/// All the tables that one module has for a class whose groups are split.
pub(super) struct Family {
    primaries: Vec<Piece>,
    secondaries: Vec<Piece>,
}

struct Piece {
    point: AddressPoint,
    /// The instructions and words that point at it.
    users: Vec<u64>,
}

impl Piece {
    fn new(module: &Module, table: &VtablePrefix) -> Self {
        let point = AddressPoint { offset: -table.offset_to_top, vptr: table.vptr };
        Self { point, users: module.users_of(table.vptr).take(MAX_USERS).collect() }
    }

    /// How close together the two are used. `u64::MAX` if that is unknown.
    fn distance_to(&self, other: &Self) -> u64 {
        let from = |ours: u64| other.users.iter().map(move |theirs| theirs.abs_diff(ours));
        self.users.iter().copied().flat_map(from).min().unwrap_or(u64::MAX)
    }
}

/// The module of a table that LLVM may have split off its group.
pub(super) fn module_if_splittable<'a>(
    program: &'a Program,
    table: &VtablePrefix,
) -> Option<&'a Module> {
    if table.symbol.is_some() || !table.has_rtti() || table.format != Format::Absolute {
        return None;
    }
    module_of_table(&program.space, table.vptr).filter(|module| may_be_from_llvm(module))
}

/// False also where the module's file is missing.
pub(super) fn may_be_from_llvm(module: &Module) -> bool {
    module.image().is_some() && !module.is_built_by_gcc_alone()
}

/// Whether a whole group would have had a symbol.
pub(super) fn has_all_symbols(module: &Module) -> bool {
    module.image().is_some_and(|image| image.has_all_symbols())
}

/// The layout of a group that may be split. `in_a_row` is what it has if it is not, and the
/// tables in `witnessed` are preferred.
pub(super) fn gather(
    program: &Program,
    module: &Module,
    primary: &VtablePrefix,
    witnessed: &[AddressPoint],
    in_a_row: Result<ClassLayout, Refusal>,
) -> Result<ClassLayout, Refusal> {
    let is_sure = has_all_symbols(module);
    if let Ok(layout) = &in_a_row
        && layout.subobjects.iter().all(|part| layout.vptr_at(part.offset).is_some())
        && (layout.address_points.len() == 1 || !is_sure)
        && fits_primary_table(program, layout)
    {
        return in_a_row.map(|layout| ClassLayout { is_split: is_sure, ..layout });
    }
    let Some(family) = family_of(program, module, primary.typeinfo) else { return in_a_row };

    let own = Piece::new(module, primary);
    let mut search =
        Search { program, primary, own: &own, family: &family, witnessed, attempts: 0 };
    let Some(layout) = search.complete(vec![own.point]) else {
        debug!("no choice of split tables fits the primary one at {:#x}", primary.vptr);
        return Err(in_a_row.err().unwrap_or(Refusal::VirtualBaseInTwoPlaces));
    };
    debug!(tables = ?layout.address_points, "the group at {:#x} is split", primary.vptr);
    Ok(layout)
}

/// The primary table that goes with a secondary one. `top` is where an object that uses it starts.
pub(super) fn primary_for(
    program: &Program,
    module: &Module,
    secondary: &VtablePrefix,
    top: Option<u64>,
) -> Option<VtablePrefix> {
    let likeliest = program
        .itanium
        .primaries_of_secondaries
        .get_or_make(secondary.vptr, || likeliest_primary(program, module, secondary));

    if let Some(top) = top
        && program.space.pointer(top).is_ok_and(|held| Some(held) != likeliest)
        && let Some(in_object) = probe_word_at(program, top)
        && in_object.is_primary()
        && in_object.typeinfo == secondary.typeinfo
        && probe_layout(program, &in_object).is_some_and(|layout| {
            layout.is_split && layout.vptr_at(-secondary.offset_to_top).is_some()
        })
    {
        return Some(in_object);
    }
    probe(program, likeliest?)
}

fn likeliest_primary(program: &Program, module: &Module, secondary: &VtablePrefix) -> Option<u64> {
    if !has_all_symbols(module) && follows_its_primary(program, secondary) {
        return preceding_primary(program, secondary);
    }
    let Some(family) = family_of(program, module, secondary.typeinfo) else {
        return preceding_primary(program, secondary);
    };

    let piece = Piece::new(module, secondary);
    let mut primaries: Vec<&Piece> = family.primaries.iter().collect();
    primaries.sort_by_cached_key(|primary| primary.distance_to(&piece));
    primaries.into_iter().map(|primary| primary.point.vptr).find(|&vptr| {
        let layout = probe(program, vptr).and_then(|primary| probe_layout(program, &primary));
        layout.is_some_and(|layout| layout.address_points.contains(&piece.point))
    })
}

fn preceding_primary(program: &Program, secondary: &VtablePrefix) -> Option<u64> {
    primary_by_rtti(program, Entries::of(&program.space, secondary), secondary.typeinfo)
}

/// Whether a secondary table is where the ABI puts it.
fn follows_its_primary(program: &Program, secondary: &VtablePrefix) -> bool {
    let Some(primary) = preceding_primary(program, secondary).and_then(|at| probe(program, at))
    else {
        return false;
    };
    let points = address_points(program, &primary, &[]);
    place_bases(&program.space, &primary, &primary.class, points).is_ok_and(|layout| {
        layout.vptr_at(-secondary.offset_to_top) == Some(secondary.vptr)
            && fits_primary_table(program, &layout)
    })
}

/// The tables of a split group that the object at `top` holds in place of those that were chosen.
pub(super) fn witnessed_instead(
    program: &Program,
    layout: &ClassLayout,
    top: u64,
) -> Vec<AddressPoint> {
    let mut witnessed = Vec::new();
    for &AddressPoint { offset, vptr } in &layout.address_points[1..] {
        if let Ok(held) = program.space.pointer(top.wrapping_add_signed(offset))
            && held != vptr
            && let Some(table) = probe(program, held)
            && table.typeinfo == layout.prefix.typeinfo
            && table.offset_to_top == -offset
        {
            witnessed.push(AddressPoint { offset, vptr: held });
        }
    }
    witnessed
}

/// `None` unless a table of the class lacks its symbol or is out of its row.
fn family_of(program: &Program, module: &Module, typeinfo: u64) -> Option<Arc<Family>> {
    program.itanium.families.get_or_make([module.base(), typeinfo], || {
        let nameless = |rank| {
            let mut tables = tables_of(program, module, typeinfo, rank);
            tables.retain(|table| table.symbol.is_none());
            tables
        };
        let secondaries = nameless(Rank::Secondary);
        if !has_all_symbols(module)
            && secondaries.iter().all(|table| follows_its_primary(program, table))
        {
            return None;
        }
        let pieces = |tables: &[VtablePrefix]| {
            tables.iter().map(|table| Piece::new(module, table)).collect()
        };
        let primaries = pieces(&nameless(Rank::Primary));
        Some(Arc::new(Family { primaries, secondaries: pieces(&secondaries) }))
    })
}

/// The primary table has an offset for each virtual base, direct or not (Itanium ABI 2.5.2). A
/// secondary table of another group puts some base where none of those leads.
fn fits_primary_table(program: &Program, layout: &ClassLayout) -> bool {
    if !layout.has_virtual_bases(0) {
        return true;
    }
    let table = Entries::of(&program.space, &layout.prefix);
    let mut offsets: Vec<i64> = (0..2 * MAX_SUBOBJECTS)
        .map_while(|place| table.number(index_of_place(place)).ok())
        .take_while(|&number| is_plausible_offset(number))
        .collect();

    layout.subobjects.iter().filter(|part| part.is_virtual()).all(|base| {
        let position = offsets.iter().position(|&offset| offset == base.offset);
        position.map(|position| offsets.swap_remove(position)).is_some()
    })
}

/// The search for the secondary tables that go with one primary table.
struct Search<'a> {
    program: &'a Program,
    primary: &'a VtablePrefix,
    own: &'a Piece,
    family: &'a Family,
    witnessed: &'a [AddressPoint],
    attempts: usize,
}

impl<'a> Search<'a> {
    /// Adds the tables that it takes to place the virtual bases, and then the rest.
    fn complete(&mut self, points: Vec<AddressPoint>) -> Option<ClassLayout> {
        self.attempts += 1;
        if self.attempts > MAX_ATTEMPTS {
            return None;
        }
        let primary = self.primary;
        match place_bases(&self.program.space, primary, &primary.class, points.clone()) {
            Ok(layout) if fits_primary_table(self.program, &layout) => {
                Some(self.with_other_tables(layout))
            }
            Err(Refusal::NoTableAt(offset)) => self
                .candidates_at(offset)
                .into_iter()
                .find_map(|candidate| self.complete([&points[..], &[candidate.point]].concat())),
            Ok(_) | Err(_) => None,
        }
    }

    /// The bases that are left may have no vptr, so they take no table that is another group's.
    fn with_other_tables(&self, mut layout: ClassLayout) -> ClassLayout {
        let mut offsets: Vec<i64> = layout.subobjects.iter().map(|part| part.offset).collect();
        if !layout.is_whole {
            offsets.extend(self.family.secondaries.iter().map(|piece| piece.point.offset));
        }
        for offset in offsets {
            if layout.vptr_at(offset).is_none()
                && let Some(piece) =
                    self.candidates_at(offset).into_iter().find(|piece| !self.is_taken(piece))
            {
                layout.address_points.push(piece.point);
            }
        }
        layout.address_points[1..].sort_by_key(|point| point.offset);
        ClassLayout { is_split: true, ..layout }
    }

    /// The tables for the vptr at an offset, the likeliest first.
    fn candidates_at(&self, offset: i64) -> Vec<&'a Piece> {
        let mut candidates: Vec<&Piece> = self.secondaries_at(offset).collect();
        candidates.sort_by_cached_key(|piece| {
            (!self.witnessed.contains(&piece.point), self.own.distance_to(piece))
        });
        candidates
    }

    fn secondaries_at(&self, offset: i64) -> impl Iterator<Item = &'a Piece> + use<'a> {
        self.family.secondaries.iter().filter(move |piece| piece.point.offset == offset)
    }

    /// Whether another primary table is used closer to this one, and to no other for its offset.
    fn is_taken(&self, piece: &Piece) -> bool {
        if self.witnessed.contains(&piece.point) {
            return false;
        }
        let own_distance = self.own.distance_to(piece);
        self.family.primaries.iter().any(|other| {
            let distance = other.distance_to(piece);
            let mut rivals = self.secondaries_at(piece.point.offset);
            distance < own_distance && rivals.all(|rival| other.distance_to(rival) >= distance)
        })
    }
}
