//! Whether one object is live, by where it lies and by its other vptrs.

use super::expiry::Expiry;
use super::row::{Block, Row};
use super::runtime_globals::is_runtime_global;
use crate::abi::Program;
use crate::abi::symbol::is_type_metadata;
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Fault, ranges};
use crate::heap::{Hit, Piece, Placement};
use crate::memory::Memory;
use crate::memory::instance::{Instance, disagreement};

/// An allocator rounds a size up, and adds any remainder that is too small to keep. A block with
/// more room than this is an array or a buffer, which can outlive the object at its start.
const MAX_SPARE_BYTES: u64 = 64;

/// From this size on, a block may have pages of its own, and is rounded up to whole ones.
pub(super) const LEAST_LARGE_BLOCK: u64 = 128 << 10;
/// What an allocator puts before a block with pages of its own.
const MAX_HEADER_SIZE: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Judgement {
    Whole,
    /// It looks alive, as it would if it had been destroyed.
    Doubtful,
    NotLive,
}

/// What is the same for every vptr in one piece.
pub(super) struct Region {
    pub has_stack: bool,
    pub is_heap: bool,
    pub is_global: bool,
    /// It may hold the locals that AddressSanitizer has moved off the stacks.
    pub may_have_fake_stack: bool,
}

pub(super) struct Judge<'a> {
    pub program: &'a Program,
    pub memory: &'a Memory<'a>,
}

impl Judge<'_> {
    /// Judges a first vptr outside freed memory, and counts it if it is no live object's.
    #[inline(never)]
    pub fn by_vptrs(&self, piece: &Piece, region: &Region, row: &mut Row, top: u64) -> Judgement {
        if region.has_stack
            && let Some(stack) = self.memory.stacks().iter().find(|one| one.range.contains(&top))
        {
            if stack.is_unused_at(top) {
                row.counts.freed += 1;
            } else {
                row.counts.stack += 1;
            }
            return Judgement::NotLive;
        }

        if region.may_have_fake_stack && self.memory.heap.is_in_marked_frame(top) {
            row.counts.stack += 1;
            return Judgement::NotLive;
        }

        let by_place = if region.is_global { self.by_symbol(row, top) } else { Judgement::Whole };
        if by_place == Judgement::NotLive || has_own_vptrs(piece, row, top) {
            return by_place;
        }

        let instance = Instance { top, layout: row.layout.clone() };
        let Some(expected) = disagreement(self.program, &instance) else { return by_place };
        // A vptr that the dump lacks is no sign that the object has been destroyed.
        if piece.word(instance.address_of(expected.offset)) == Err(Fault::NotDumped) {
            return Judgement::Doubtful;
        }
        row.counts.freed += 1;
        Judgement::NotLive
    }

    /// Among constants, VTTs and the compiler's own literals hold vptrs too. Only a name tells.
    #[cold]
    fn by_symbol(&self, row: &mut Row, top: u64) -> Judgement {
        let Some(module) = self.program.space.module_at(top) else { return Judgement::Whole };
        let symbols = module.symbols_containing(top);
        let is_constant = module.is_constant(top);
        let Some(symbol) = symbols.first() else {
            return if is_constant { Judgement::NotLive } else { Judgement::Whole };
        };
        if is_type_metadata(symbol.name) {
            return Judgement::NotLive;
        }
        row.counts.note_gap(symbol.end() - top);

        // A variable that is more than the object may be an empty `optional`, or a pool.
        let is_variable = symbol.address == top && row.size.is_none_or(|size| size == symbol.size);
        if is_variable || is_constant { Judgement::Whole } else { Judgement::Doubtful }
    }

    /// A large block has pages of its own outside the heaps, and starts just within the first.
    pub fn place_in_large_blocks(&self, piece: &Piece, hits: &mut [Hit]) {
        for hit in hits.iter_mut().filter(|hit| hit.address % PAGE <= MAX_HEADER_SIZE) {
            // A search for each page of a pool would be slow. Any header ends with the size.
            let word_before = piece.word(hit.address.wrapping_sub(piece.arch().word));
            if hit.address % PAGE != 0
                && word_before
                    .is_ok_and(|size| (LEAST_LARGE_BLOCK..u32::MAX.into()).contains(&size))
                && let Some(block) = self.memory.heap.block_at(hit.address)
                && block.start == hit.address
                && let Ok(usable) = ranges::size(&block).try_into()
            {
                hit.placement = Placement::StartsBlock { usable };
            }
        }
    }

    /// Notes where a live hit lies, or else counts it as freed.
    #[inline(never)]
    pub fn by_placement(
        &self,
        expiry: &mut Expiry,
        region: &Region,
        row: &mut Row,
        hit: &mut Hit,
    ) -> Judgement {
        if hit.placement == Placement::Leftover || expiry.has_expired(hit.address) {
            hit.placement = Placement::Leftover;
            row.counts.freed += 1;
            return Judgement::NotLive;
        }

        if let Placement::StartsBlock { usable } = hit.placement {
            let size = u64::from(usable);
            row.counts.note_block(Block { size, start: hit.address });
            row.usual_block = row.usual_block.min(size);
            row.is_usual_block_roomy = is_roomy(row.usual_block, row);
            return if is_roomy(size, row) { Judgement::Doubtful } else { Judgement::Whole };
        }
        if region.is_global {
            let is_runtimes = is_runtime_global(&self.program.space, &row.layout, hit.address);
            row.counts.of_runtime += u64::from(is_runtimes);
            return Judgement::Whole;
        }
        row.counts.embedded += 1;
        if expiry.is_owned(hit) { Judgement::Whole } else { Judgement::Doubtful }
    }
}

/// Whether a block is known to be more than one object's.
#[inline]
fn is_roomy(usable: u64, row: &Row) -> bool {
    let rounding = if usable >= LEAST_LARGE_BLOCK { PAGE } else { 0 };
    row.size.is_some_and(|size| usable.saturating_sub(size) > MAX_SPARE_BYTES + rounding)
}

/// Whether every vptr after the first is exactly what the class puts there.
#[inline(always)]
pub(super) fn has_own_vptrs(piece: &Piece, row: &Row, top: u64) -> bool {
    for expected in &row.layout.address_points[1..] {
        if piece.word(top.wrapping_add_signed(expected.offset)) != Ok(expected.vptr) {
            return false;
        }
    }
    true
}
