//! Deciding, for each vptr that a scan meets, whether it stands for a live object.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::tally::{Counts, Row, least};
use crate::abi::ClassLayout;
use crate::abi::Program;
use crate::abi::symbol::is_type_metadata;
use crate::memory::Memory;
use crate::memory::instance::Instance;
use crate::memory::instance::{disagreement, has_expired, may_be_vptr};
use crate::memory::scan::Piece;

/// How many values are remembered in front of the map of all.
const RECENT: usize = 256;

/// What a word's value means, where it is a vptr worth counting.
#[derive(Clone, Copy)]
struct Meaning {
    row: u32,
    offset: i32,
}

/// One thread's counts.
#[derive(Default)]
pub struct Tally {
    meanings: FxHashMap<u64, Option<Meaning>>,
    /// By the first vptr of their class.
    places: FxHashMap<u64, u32>,
    pub rows: Vec<Row>,
}

pub struct Counter<'a> {
    program: &'a Program,
    memory: &'a Memory<'a>,
    /// Where vtables can be: sorted, and as two ranges that cover them all.
    modules: Vec<Range<u64>>,
    outline: [Range<u64>; 2],
    keep: usize,
    is_wanted: &'a (dyn Fn(&ClassLayout) -> bool + Sync),
}

/// What is the same for every vptr in one piece.
struct Region {
    stacks: Vec<Range<u64>>,
    is_global: bool,
    is_heap: bool,
}

impl<'a> Counter<'a> {
    pub fn new(
        program: &'a Program,
        memory: &'a Memory<'a>,
        keep: usize,
        is_wanted: &'a (dyn Fn(&ClassLayout) -> bool + Sync),
    ) -> Self {
        let modules: Vec<_> = program
            .space
            .modules()
            .iter()
            .map(|it| it.base()..it.range().end.saturating_add(1))
            .collect();
        let widest = (1..modules.len())
            .max_by_key(|at| modules[*at].start.saturating_sub(modules[at - 1].end))
            .unwrap_or(0);
        let cover = |part: &[Range<u64>]| {
            part.first().zip(part.last()).map_or(0..0, |(first, last)| first.start..last.end)
        };
        let outline = [cover(&modules[..widest]), cover(&modules[widest..])];
        Self { program, memory, modules, outline, keep, is_wanted }
    }

    #[cold]
    fn learn(&self, tally: &mut Tally, value: u64) -> Option<Meaning> {
        let (program, space) = (self.program, &self.program.space);
        let after = self.modules.partition_point(|range| range.start <= value);
        self.modules[..after]
            .last()
            .filter(|range| range.contains(&value) && value.is_multiple_of(4))?;
        let mut read = || {
            let prefix =
                program.prefix(Some(value).filter(|it| may_be_vptr(self.program, *it))?).ok()?;
            let layout = program.layout(&prefix, None).ok().filter(|it| !it.is_type_info())?;
            let offset = layout.address_points.iter().find(|point| point.vptr == value)?.offset;
            let row = *tally.places.entry(layout.prefix.vptr).or_insert_with(|| {
                let keep = if (self.is_wanted)(&layout) { self.keep } else { 0 };
                tally.rows.push(Row {
                    size: program.size(&layout),
                    layout,
                    counts: Counts::default(),
                    keep,
                });
                tally.rows.len() as u32 - 1
            });
            Some(Meaning { row, offset: offset.try_into().ok()? })
        };
        let meaning = read().filter(|_| space.module_at(value - 1).is_some());
        *tally.meanings.entry(value).or_insert(meaning)
    }

    pub fn count(&self, tally: &mut Tally, piece: &Piece) {
        let (heap, space) = (&self.memory.heap, &self.program.space);
        let (word, end) = (space.arch().word, piece.start + piece.bytes.len() as u64);
        let stacks = self.memory.stacks().iter().map(|it| it.range.clone());
        let region = Region {
            stacks: stacks.filter(|it| it.start < end && piece.start < it.end).collect(),
            is_global: space.module_at(piece.start).is_some(),
            is_heap: heap.manages(end - 1) || heap.manages(piece.start),
        };
        let is_plain_heap = region.is_heap && region.stacks.is_empty();
        let (mut free, mut free_end) = (heap.free_blocks().from(piece.start), 0);
        let mut recent = [(0, None); RECENT];
        let mut last: Option<(usize, u64)> = None;
        piece.each_pointer(
            &self.outline,
            #[inline(always)]
            |address, value| {
                let entry = &mut recent[(value as usize / 8) % RECENT];
                if entry.0 != value {
                    let known = tally.meanings.get(&value).copied();
                    *entry = (value, known.unwrap_or_else(|| self.learn(tally, value)));
                }
                let Some(meaning) = entry.1 else { return };
                while let Some((block, rest)) =
                    free.split_first().filter(|(block, _)| block.end <= address)
                {
                    (free_end, free) = (block.end, rest);
                }
                let row = &mut tally.rows[meaning.row as usize];
                if free.first().is_some_and(|block| block.start <= address) {
                    // free() overwrites the first vptr, and the second then stands for the object.
                    let top = address.wrapping_sub(meaning.offset as u64);
                    let stands_in = || {
                        row.layout.address_points[1].vptr == value
                            && piece.word(top) != row.layout.prefix.vptr
                    };
                    row.counts.freed += u64::from(meaning.offset == 0 || stands_in());
                    return;
                }
                if meaning.offset != 0 {
                    return;
                }
                // Nearly every object starts a block like those of the others of its class.
                let size_field = address.wrapping_sub(word);
                let is_usual = |(size, _)| {
                    heap.heads_block(piece.word(size_field), size, free_end == size_field)
                };
                let is_live = (is_plain_heap
                    && row.counts.block.is_some_and(is_usual)
                    && has_own_vptrs(piece, row, address))
                    || self.examine(piece, &region, row, address);
                if !is_live {
                    return;
                }
                row.counts.live += 1;
                if row.counts.addresses.len() < row.keep {
                    row.counts.addresses.push(address);
                }
                let needs_gap = (row.size.is_none() && !region.is_global)
                    .then_some((meaning.row as usize, address));
                if let Some((earlier, at)) = std::mem::replace(&mut last, needs_gap) {
                    let gap = &mut tally.rows[earlier].counts.gap;
                    *gap = Some(gap.unwrap_or(u64::MAX).min(address - at));
                }
            },
        );
    }

    /// Says whether a first vptr outside freed memory is a live object's, and counts it if not.
    #[inline(never)]
    fn examine(&self, piece: &Piece, region: &Region, row: &mut Row, top: u64) -> bool {
        let (heap, word) = (&self.memory.heap, self.program.space.arch().word);
        if region.stacks.iter().any(|stack| stack.contains(&top)) {
            row.counts.stack += 1;
            return false;
        }
        if region.is_global && !self.is_global_object(top, &mut row.counts) {
            return false;
        }
        let is_intact = has_own_vptrs(piece, row, top)
            || disagreement(self.program, &Instance { top, layout: row.layout.clone() }).is_none();
        // A vptr can outlast its object in a block that malloc has since handed out again.
        let field = piece.word(top.wrapping_sub(word));
        let is_leftover = || {
            let size = row.size.unwrap_or(word);
            let inside = (1..4)
                .map(|index| index * word)
                .take_while(|at| *at < size)
                .map(|at| (top + at, piece.word(top + at)));
            has_expired(self.program, top, |at| piece.word(at))
                || heap.is_in_former_block(top, field, row.size)
                || heap.overruns(top..top.saturating_add(size), inside)
        };
        if !is_intact || (region.is_heap && is_leftover()) {
            row.counts.freed += 1;
            return false;
        }
        // A member or a neighbour can hold what looks like a size field, but hardly the next too.
        let is_followed = |size: &u64| {
            heap.claimed_size(top + size + word, piece.word(top + size)).is_some()
                || heap.is_top(top + size - word)
        };
        match heap
            .claimed_size(top, field)
            .filter(|size| region.is_heap && *size >= row.size.unwrap_or(0) && is_followed(size))
        {
            Some(size) => row.counts.block = least(row.counts.block, Some((size, top))),
            None => row.counts.embedded += u64::from(!region.is_global),
        }
        true
    }

    /// Among constants, VTTs and the compiler's own literals hold vptrs too. Only a name tells.
    #[cold]
    fn is_global_object(&self, address: u64, counts: &mut Counts) -> bool {
        let Some(module) = self.program.space.module_at(address) else { return true };
        match module.symbols_containing(address).first() {
            Some(symbol) if is_type_metadata(symbol.name) => false,
            Some(symbol) => {
                counts.gap = least(counts.gap, Some(symbol.end() - address));
                true
            }
            None => !module.is_constant(address),
        }
    }
}

#[inline(always)]
fn has_own_vptrs(piece: &Piece, row: &Row, top: u64) -> bool {
    for point in &row.layout.address_points[1..] {
        if piece.word(top.wrapping_add_signed(point.offset)) != point.vptr {
            return false;
        }
    }
    true
}
