//! The shadow: one byte, or *mark*, for each eight bytes of the program's memory.
//!
//! Its place is that of compiler-rt's `asan_mapping.h`, and the marks are those of `asan_internal.h`.

use std::ops::Range;

use crate::debuggee::headers::PAGE;
use crate::debuggee::{Cpu, Fault, ranges};
use crate::image::AddressSpace;

/// How many bytes one mark stands for.
pub const GRANULE: u64 = 8;

/// Heap memory that is in no block: around blocks, never handed out, or freed long ago.
pub const HEAP_REDZONE: u8 = 0xfa;
/// A block in the quarantine.
pub const FREED: u8 = 0xfd;
pub const FRAME_START: u8 = 0xf1;
pub const FRAME_END: u8 = 0xf3;
pub const RETURNED: u8 = 0xf5;
pub const OUT_OF_SCOPE: u8 = 0xf8;

/// A search reads this many marks at first, since most blocks are small, and then ever more.
const FIRST_WINDOW: u64 = 64;
const MAX_WINDOW: u64 = 256 << 10;

/// The gap is larger than this, even on 32-bit targets.
const LEAST_GAP: u64 = 32 << 20;

#[derive(Clone, Copy)]
pub struct Shadow<'a> {
    space: &'a AddressSpace,
    offset: u64,
}

impl<'a> Shadow<'a> {
    /// Reads no memory. The shadow of low memory is mapped at a fixed address, and ends exactly
    /// where the shadow's own shadow would start. That *gap* is reserved and protected.
    pub fn find(space: &'a AddressSpace) -> Option<Self> {
        let offset = match space.arch().cpu {
            Cpu::X86_64 => 0x7fff_8000,
            Cpu::X86 | Cpu::Arm => 1 << 29,
            Cpu::Aarch64 => 1 << 36,
            Cpu::S390x => 1 << 52,
            Cpu::Other => return None,
        };
        let shadow = Self { space, offset };
        let gap_start = shadow.address_of_mark(offset);
        let low = space.mapping_at(offset)?;
        let gap = space.mapping_at(gap_start)?;
        let fits = low.writable
            && low.file.is_none()
            && gap.range.start == gap_start
            && !gap.writable
            && ranges::size(&gap.range) >= LEAST_GAP;
        fits.then_some(shadow)
    }

    fn address_of_mark(&self, address: u64) -> u64 {
        address / GRANULE + self.offset
    }

    /// Whether an address is in the shadow or its gap, and so has no mark.
    pub fn contains(&self, address: u64) -> bool {
        let gap_start = self.address_of_mark(self.offset);
        let has_mark_in_gap = self
            .space
            .mapping_at(gap_start)
            .is_some_and(|gap| gap.range.contains(&self.address_of_mark(address)));
        // The low shadow's mapping starts a page early.
        has_mark_in_gap
            || self.space.mapping_at(self.offset).is_some_and(|low| low.range.contains(&address))
    }

    pub fn mark_at(&self, address: u64) -> Result<u8, Fault> {
        let marks = self.marks(&(address..address.saturating_add(1)))?;
        marks.first().copied().ok_or(Fault::Unmapped)
    }

    /// Whether an address is in heap memory that is in no block. A mark from 1 to 7 says that only
    /// so many bytes of its granule may be used, and the rest are like the next granule.
    pub fn is_redzone(&self, address: u64) -> Result<bool, Fault> {
        let mark = self.mark_at(address)?;
        if (1..=address % GRANULE).contains(&mark.into()) {
            return Ok(self.mark_at(address.saturating_add(GRANULE))? == HEAP_REDZONE);
        }
        Ok(mark == HEAP_REDZONE)
    }

    /// The marks of a range, which the caller keeps small. A page that was never touched has only
    /// zeros, and is not read: that would make the kernel map it.
    pub fn marks(&self, range: &Range<u64>) -> Result<Vec<u8>, Fault> {
        let place = self.place_of(range);
        let debuggee = self.space.debuggee();
        if !self.space.mapping_at(place.start).is_some_and(|mapping| mapping.writable) {
            return Err(Fault::Unmapped);
        }
        let mut marks = vec![0; ranges::size(&place) as usize];
        if debuggee.is_dump() {
            debuggee.read(place.start, &mut marks)?;
            return Ok(marks);
        }

        let pages = place.start / PAGE * PAGE..place.end.next_multiple_of(PAGE);
        if !debuggee.omitted(pages.clone()).is_empty() {
            return Err(Fault::NotDumped);
        }
        for part in ranges::inside(&place, &debuggee.held(pages)) {
            let indices = (part.start - place.start) as usize..(part.end - place.start) as usize;
            debuggee.read(part.start, &mut marks[indices])?;
        }
        Ok(marks)
    }

    fn place_of(&self, range: &Range<u64>) -> Range<u64> {
        self.address_of_mark(range.start)..range.end.div_ceil(GRANULE) + self.offset
    }

    /// The last granule of a range whose mark passes a test, and that mark.
    pub fn last_in(
        &self,
        range: Range<u64>,
        is_sought: impl Fn(u8) -> bool,
    ) -> Result<Option<(u64, u8)>, Fault> {
        let mut end = range.end;
        for size in window_sizes() {
            if end <= range.start {
                break;
            }
            let start = end.saturating_sub(size).max(range.start) / GRANULE * GRANULE;
            let marks = self.marks(&(start..end))?;
            if let Some(index) = marks.iter().rposition(|mark| is_sought(*mark)) {
                return Ok(Some((start + index as u64 * GRANULE, marks[index])));
            }
            end = start;
        }
        Ok(None)
    }

    /// The granules around an address that all have its mark, as far as they are within bounds.
    pub fn run_around(&self, address: u64, bounds: Range<u64>) -> Result<Range<u64>, Fault> {
        let own = self.mark_at(address)?;
        let before = self.last_in(bounds.start..address, |mark| mark != own)?;
        let start = before.map_or(bounds.start, |(granule, _)| granule + GRANULE);

        let mut end = address / GRANULE * GRANULE;
        for size in window_sizes() {
            if end >= bounds.end {
                break;
            }
            let window = end..end.saturating_add(size).min(bounds.end);
            if let Some(index) = self.marks(&window)?.iter().position(|mark| *mark != own) {
                return Ok(start..end + index as u64 * GRANULE);
            }
            end = window.end;
        }
        Ok(start..end)
    }

    /// Calls `visit` with each run of one mark in a range, in order. It may skip runs of zeros,
    /// and may cut a long run in several.
    pub fn each_run(
        &self,
        range: &Range<u64>,
        mut visit: impl FnMut(Range<u64>, u8),
    ) -> Result<(), Fault> {
        let place = self.place_of(range);
        let pages = place.start / PAGE * PAGE..place.end.next_multiple_of(PAGE);
        let debuggee = self.space.debuggee();
        for part in ranges::inside(&place, &debuggee.held(pages.clone())) {
            for first in part.clone().step_by(MAX_WINDOW as usize) {
                let mut marks = vec![0; (part.end - first).min(MAX_WINDOW) as usize];
                debuggee.read(first, &mut marks)?;
                let mut start = (first - self.offset) * GRANULE;
                for run in marks.chunk_by(|left, right| left == right) {
                    let end = start.saturating_add(run.len() as u64 * GRANULE);
                    visit(start..end, run[0]);
                    start = end;
                }
            }
        }
        if debuggee.omitted(pages).is_empty() { Ok(()) } else { Err(Fault::NotDumped) }
    }
}

/// In bytes of the program's memory.
fn window_sizes() -> impl Iterator<Item = u64> {
    let marks = std::iter::successors(Some(FIRST_WINDOW), |size| Some((size * 8).min(MAX_WINDOW)));
    marks.map(|marks| marks * GRANULE)
}
