//! Deciding, for each vptr that a scan meets, whether it stands for a live object.
//!
//! A piece takes three steps: collect what looks like a whole object outside freed memory, ask
//! the allocators about all of those at once, and count them. Each runs for every object of the
//! program, so what is rare is kept out of line.

use std::ops::Range;

use super::row::{Block, Counts, Row};
use super::tally::Listing;
use super::vptrs::{Classes, Recogniser, Vptr};
use crate::abi::Program;
use crate::abi::symbol::is_type_metadata;
use crate::debuggee::Fault;
use crate::heap::{FreeBlocks, Hit, Piece, Placement};
use crate::memory::Memory;
use crate::memory::instance::{Instance, disagreement, has_expired};
use crate::memory::scan::each_pointer;

/// Stands for an unreadable word where a control block might be. It is no vptr, and no count
/// that says that the owners have gone.
const NO_CONTROL_BLOCK: u64 = 1;

/// One thread's counts.
#[derive(Default)]
pub(super) struct Sheet {
    classes: Classes,
    /// Those of the piece in hand. Their kinds are the indices of their rows.
    hits: Vec<Hit>,
}

impl Sheet {
    pub fn into_rows(self) -> Vec<Row> {
        self.classes.rows
    }
}

pub(super) struct Counter<'a> {
    program: &'a Program,
    memory: &'a Memory<'a>,
    free_blocks: &'a FreeBlocks,
    recogniser: Recogniser<'a>,
    /// Two ranges that every vptr points into.
    outline: [Range<u64>; 2],
}

/// What is the same for every vptr in one piece.
struct Region {
    stacks: Vec<Range<u64>>,
    is_global: bool,
    is_heap: bool,
}

impl<'a> Counter<'a> {
    pub fn new(program: &'a Program, memory: &'a Memory<'a>, listing: Listing<'a>) -> Self {
        let recogniser = Recogniser::new(program, listing);
        let outline = recogniser.outline();
        Self { program, memory, free_blocks: memory.heap.free_blocks(), recogniser, outline }
    }

    pub fn count(&self, sheet: &mut Sheet, piece: &Piece) {
        let region = self.region_of(piece);
        sheet.hits.clear();
        self.collect_hits(sheet, piece, &region);
        if !sheet.hits.is_empty() {
            self.memory.heap.place(piece, &sheet.classes.sizes, &mut sheet.hits);
            self.count_hits(&mut sheet.classes.rows, &sheet.hits, piece, &region);
        }
    }

    fn region_of(&self, piece: &Piece) -> Region {
        let Range { start, end } = piece.range();
        let stacks = self.memory.stacks().iter().map(|stack| stack.range.clone());
        Region {
            stacks: stacks.filter(|stack| stack.start < end && start < stack.end).collect(),
            is_global: self.program.space.module_at(start).is_some(),
            is_heap: self.memory.heap.touches(piece),
        }
    }

    /// Lists the objects that may be live, and counts the others.
    #[inline(never)]
    fn collect_hits(&self, sheet: &mut Sheet, piece: &Piece, region: &Region) {
        let Sheet { classes, hits } = sheet;
        let has_only_objects = region.stacks.is_empty() && !region.is_global;
        let mut free = self.free_blocks.cursor(piece.range().start);

        each_pointer(
            piece,
            &self.outline,
            #[inline(always)]
            |address, value| {
                let Some(vptr) = self.recogniser.recognise(classes, value) else { return };
                let kind = vptr.row as usize;
                if free.contains(address) {
                    count_in_free_block(piece, &mut classes.rows[kind], address, vptr, value);
                    return;
                }
                if vptr.offset != 0 {
                    return;
                }

                let is_plainly_whole = has_only_objects
                    && (vptr.is_sole || has_own_vptrs(piece, &classes.rows[kind], address));
                if is_plainly_whole
                    || self.may_be_live(piece, region, &mut classes.rows[kind], address)
                {
                    hits.push(Hit::new(address, kind));
                }
            },
        );
    }

    /// Says whether a first vptr outside freed memory may be a live object's, and counts it if not.
    #[inline(never)]
    fn may_be_live(&self, piece: &Piece, region: &Region, row: &mut Row, top: u64) -> bool {
        if region.stacks.iter().any(|stack| stack.contains(&top)) {
            row.counts.stack += 1;
            return false;
        }
        if region.is_global && !self.is_global_object(top, &mut row.counts) {
            return false;
        }
        if has_own_vptrs(piece, row, top) {
            return true;
        }

        let instance = Instance { top, layout: row.layout.clone() };
        let Some(expected) = disagreement(self.program, &instance) else { return true };
        // A vptr that the dump lacks is no sign that the object has been destroyed.
        if piece.word(instance.address_of(expected.offset)) == Err(Fault::NotDumped) {
            row.counts.cut_short += 1;
            return true;
        }
        row.counts.freed += 1;
        false
    }

    /// Among constants, VTTs and the compiler's own literals hold vptrs too. Only a name tells.
    #[cold]
    fn is_global_object(&self, address: u64, counts: &mut Counts) -> bool {
        let Some(module) = self.program.space.module_at(address) else { return true };
        match module.symbols_containing(address).first() {
            Some(symbol) if is_type_metadata(symbol.name) => false,
            Some(symbol) => {
                counts.note_gap(symbol.end() - address);
                true
            }
            None => !module.is_constant(address),
        }
    }

    #[inline(never)]
    fn count_hits(&self, rows: &mut [Row], hits: &[Hit], piece: &Piece, region: &Region) {
        // The last live object, if the way to the next is needed to estimate its size.
        let mut unmeasured: Option<&Hit> = None;
        for hit in hits {
            let row = &mut rows[hit.kind];
            if hit.placement != Placement::StartsUsualBlock
                && !self.is_live(piece, region, &mut row.counts, hit)
            {
                continue;
            }

            row.counts.live += 1;
            if row.counts.addresses.len() < row.max_addresses {
                row.counts.addresses.push(hit.address);
            }

            let needs_gap = row.size.is_none() && !region.is_global;
            if let Some(earlier) = unmeasured.take() {
                rows[earlier.kind].counts.note_gap(hit.address - earlier.address);
            }
            if needs_gap {
                unmeasured = Some(hit);
            }
        }
    }

    /// Says whether a hit is a live object and notes where it lies, or else counts it as freed.
    #[inline(never)]
    fn is_live(&self, piece: &Piece, region: &Region, counts: &mut Counts, hit: &Hit) -> bool {
        let word_at = |address| piece.word(address).unwrap_or(NO_CONTROL_BLOCK);
        if hit.placement == Placement::Leftover
            || (region.is_heap && has_expired(self.program, hit.address, word_at))
        {
            counts.freed += 1;
            return false;
        }

        if let Placement::StartsBlock { usable } = hit.placement {
            counts.note_block(Block { size: usable.into(), start: hit.address });
        } else if !region.is_global {
            counts.embedded += 1;
        }
        true
    }
}

/// Counts each freed object once. `free` overwrites its first vptr, and its second then stands for
/// it. So it does where the first cannot be read, as the scan has not counted that one either.
#[inline]
fn count_in_free_block(piece: &Piece, row: &mut Row, address: u64, vptr: Vptr, value: u64) {
    let top = address.wrapping_sub(vptr.offset as u64);
    let stands_for_object = vptr.offset == 0
        || (row.layout.address_points[1].vptr == value
            && piece.word(top) != Ok(row.layout.prefix.vptr));
    if stands_for_object {
        row.counts.freed += 1;
    }
}

/// Whether every vptr after the first is exactly what the class puts there.
#[inline(always)]
fn has_own_vptrs(piece: &Piece, row: &Row, top: u64) -> bool {
    for expected in &row.layout.address_points[1..] {
        if piece.word(top.wrapping_add_signed(expected.offset)) != Ok(expected.vptr) {
            return false;
        }
    }
    true
}
