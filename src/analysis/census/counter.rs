//! Counting the objects whose vptrs a scan meets.
//!
//! A piece takes three steps: collect what looks like a whole object outside freed memory, ask
//! the allocators about all of those at once, and count them. Each runs for every object of the
//! program, so what is rare is kept out of line.

use std::collections::BTreeMap;
use std::ops::Range;

use super::expiry::Expiry;
use super::heap_use::large_blocks_in;
use super::judge::{Judge, Judgement, Region, has_own_vptrs};
use super::nesting::{Cover, each_inner, last_outermost};
use super::row::Row;
use super::tally::Listing;
use super::vptrs::{Classes, Recogniser, Vptr, Word};
use crate::abi::Program;
use crate::debuggee::ranges;
use crate::heap::{FreeBlocks, Hit, Piece, Placement};
use crate::memory::Memory;
use crate::memory::scan::each_pointer;
use crate::report::census::Unjudged;

/// One thread's counts.
#[derive(Default)]
pub(super) struct Sheet {
    pub classes: Classes,
    /// The parts of objects that reach past their piece.
    pub overhangs: Vec<Cover>,
    /// The blocks in use that have pages of their own.
    pub large_blocks: Vec<Range<u64>>,
    /// How many words may be vptrs, by why that is not known.
    pub unjudged: BTreeMap<Unjudged, u64>,
    /// Those of the piece in hand. Their kinds are the indices of their rows.
    hits: Vec<Hit>,
    /// The addresses of those hits that the first step has found reason to doubt, in order.
    doubted: Vec<u64>,
    /// The indices of the live hits that start no block, in order.
    inner: Vec<usize>,
}

pub(super) struct Counter<'a> {
    program: &'a Program,
    memory: &'a Memory<'a>,
    free_blocks: &'a FreeBlocks,
    recogniser: Recogniser<'a>,
    judge: Judge<'a>,
    /// Two ranges that every vptr points into.
    outline: [Range<u64>; 2],
    stacks: Vec<Range<u64>>,
}

impl<'a> Counter<'a> {
    pub fn new(program: &'a Program, memory: &'a Memory<'a>, listing: Listing<'a>) -> Self {
        let recogniser = Recogniser::new(program, listing);
        let outline = program.space.module_spans();
        let stacks = ranges::joined(memory.stacks().iter().map(|stack| stack.range).collect());
        let free_blocks = memory.heap.free_blocks();
        let judge = Judge { program, memory };
        Self { program, memory, free_blocks, recogniser, judge, outline, stacks }
    }

    pub fn count(&self, sheet: &mut Sheet, piece: &Piece) {
        let region = self.region_of(piece);
        if !region.is_heap {
            sheet.large_blocks.extend(large_blocks_in(
                &self.program.space,
                &self.memory.heap,
                piece,
            ));
        }
        if !self.find_hits(sheet, piece, &region) {
            return;
        }
        self.count_hits(sheet, piece, &region);

        let rows = &mut sheet.classes.rows;
        let around_last_inner = each_inner(rows, &sheet.hits, &sheet.inner, |rows, hit, holder| {
            if holder.is_none() && !region.is_heap {
                rows[hit.kind].counts.outside_regions.note(hit.address, 1);
            }
            // No object holds one of its own class, though the first of an array may seem to.
            if let Some(holder) = holder
                && let Ok([row, holder]) = rows.get_disjoint_mut([hit.kind, holder])
            {
                row.counts.nested.note(&holder.layout);
            }
        });
        let last = last_outermost(rows, &sheet.hits).unwrap_or(around_last_inner);
        let piece_end = piece.range().end;
        if last.end > piece_end {
            let layout = rows[last.kind].layout.clone();
            sheet.overhangs.push(Cover { layout, range: piece_end..last.end });
        }
    }

    /// For a piece within an object that starts before it, notes the objects that [`Self::count`]
    /// has taken to lie in no other.
    pub fn count_nested(&self, sheet: &mut Sheet, piece: &Piece, cover: &Cover) {
        let region = self.region_of(piece);
        if self.find_hits(sheet, piece, &region) {
            self.count_hits(sheet, piece, &region);
            each_inner(&mut sheet.classes.rows, &sheet.hits, &sheet.inner, |rows, hit, holder| {
                if holder.is_none() {
                    let counts = &mut rows[hit.kind].counts;
                    counts.nested.note(&cover.layout);
                    if !region.is_heap {
                        counts.outside_regions.note(hit.address, -1);
                    }
                }
            });
        }
    }

    fn region_of(&self, piece: &Piece) -> Region {
        let range = piece.range();
        let is_heap = self.memory.heap.touches(piece);
        let is_global = self.program.space.module_at(range.start).is_some();
        Region {
            has_stack: ranges::inside(&range, &self.stacks).next().is_some(),
            is_heap,
            is_global,
            may_have_fake_stack: !is_heap
                && !is_global
                && self.memory.heap.has_marked_frames(&range),
        }
    }

    /// The first two steps. Says whether there is anything for the third.
    fn find_hits(&self, sheet: &mut Sheet, piece: &Piece, region: &Region) -> bool {
        sheet.hits.clear();
        sheet.doubted.clear();
        sheet.inner.clear();
        self.collect_hits(sheet, piece, region);
        if sheet.hits.is_empty() {
            return false;
        }
        self.memory.heap.place(piece, &sheet.classes.sizes, &mut sheet.hits);
        if !region.is_heap && !region.is_global {
            self.judge.place_in_large_blocks(piece, &mut sheet.hits);
        }
        true
    }

    /// Lists the objects that may be live, and counts the others.
    #[inline(never)]
    fn collect_hits(&self, sheet: &mut Sheet, piece: &Piece, region: &Region) {
        let Sheet { classes, hits, doubted, unjudged, .. } = sheet;
        let has_only_objects =
            !region.has_stack && !region.is_global && !region.may_have_fake_stack;
        let mut free = self.free_blocks.cursor(piece.range().start);

        each_pointer(
            piece,
            &self.outline,
            #[inline(always)]
            |address, value| {
                let vptr = match self.recogniser.recognise(classes, value) {
                    Word::Vptr(vptr) => vptr,
                    Word::Unjudged(reason) => return self.note_unjudged(unjudged, address, reason),
                    Word::Other => return,
                };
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
                if !is_plainly_whole {
                    match self.judge.by_vptrs(piece, region, &mut classes.rows[kind], address) {
                        Judgement::NotLive => return,
                        Judgement::Doubtful => doubted.push(address),
                        Judgement::Whole => {}
                    }
                }
                hits.push(Hit::new(address, kind));
            },
        );
    }

    /// Counts a word that may be a vptr, if it lies where a live object would be counted.
    #[cold]
    fn note_unjudged(
        &self,
        unjudged: &mut BTreeMap<Unjudged, u64>,
        address: u64,
        reason: Unjudged,
    ) {
        let is_on_stack = ranges::inside(&(address..address + 1), &self.stacks).next().is_some();
        // Among globals, C's tables of functions and all manner of constants are pointed at.
        let is_plain_global =
            reason != Unjudged::PastLimit && self.program.space.module_at(address).is_some();
        if !is_on_stack && !is_plain_global && !self.free_blocks.contains(address) {
            *unjudged.entry(reason).or_default() += 1;
        }
    }

    /// Counts the hits, and leaves [`Placement::Leftover`] on those that are not live.
    #[inline(never)]
    fn count_hits(&self, sheet: &mut Sheet, piece: &Piece, region: &Region) {
        let Sheet { classes, hits, doubted, inner, .. } = sheet;
        let rows = &mut classes.rows[..];
        for row in &mut *rows {
            row.usual_block = u64::MAX;
        }
        let mut expiry = Expiry::new(self.program, piece, &classes.by_row);
        // The last live object, if the way to the next is needed to estimate its size.
        let mut unmeasured: Option<&Hit> = None;

        for (index, hit) in hits.iter_mut().enumerate() {
            let row = &mut rows[hit.kind];
            let mut is_doubtful = row.is_usual_block_roomy;
            if hit.placement != Placement::StartsUsualBlock {
                match self.judge.by_placement(&mut expiry, region, row, hit) {
                    Judgement::NotLive => continue,
                    judgement => is_doubtful = judgement == Judgement::Doubtful,
                }
                if hit.placement == Placement::Inside {
                    inner.push(index);
                }
            }
            if row.is_control_block {
                expiry.note_control_block(hit, row.size);
                if !is_doubtful {
                    expiry.trust_last_block();
                }
            }
            row.count_live(hit.address, is_doubtful || doubted.binary_search(&hit.address).is_ok());

            let needs_gap = row.size.is_none() && !region.is_global;
            if let Some(earlier) = unmeasured.take() {
                rows[earlier.kind].counts.note_gap(hit.address - earlier.address);
            }
            if needs_gap {
                unmeasured = Some(hit);
            }
        }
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
