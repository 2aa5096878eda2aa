//! `rtree_t`: the radix tree from a page to its extent's record.
//!
//! It has every page of a slab in use, but only the first and the last of any other extent.

use std::ops::Range;

use super::layout::{PAGE, WORD};
use super::words::Words;
use crate::debuggee::ranges;
use crate::heap::Unchecked;
use crate::image::AddressSpace;

/// The root follows a pointer and a mutex.
const ROOT: u64 = 120;
/// The part of a leaf's word that is the address of a record. The rest may be flags.
const RECORD_MASK: u64 = 0x0000_ffff_ffff_ff80;
/// Of a leaf's flags. It stays set when a slab is freed.
const IS_SLAB: u64 = 0b0_0001;
/// The flags that repeat the extent's state, which is 0 while it is in use.
const STATE: u64 = 0b1_1100;
/// A damaged tree can lead to the same leaves again and again. This is enough for 512 GiB.
const MAX_PAGES: u64 = 1 << 27;

/// It depends on the width of addresses on the machine that jemalloc was built on.
#[derive(Clone, Copy)]
pub struct Shape {
    levels: u32,
    bits_per_level: u32,
    /// Where an address leaves no room for the flags, they have a second word.
    leaf_size: u64,
}

pub const SHAPES: [Shape; 2] = [
    // 48 bits
    Shape { levels: 2, bits_per_level: 18, leaf_size: WORD },
    // 57 bits
    Shape { levels: 3, bits_per_level: 15, leaf_size: 2 * WORD },
];

#[derive(Clone, Copy)]
pub struct Entry {
    pub page: u64,
    pub record: u64,
    pub is_active: bool,
    pub is_active_slab: bool,
}

pub struct PageMap<'a> {
    space: &'a AddressSpace,
    root: u64,
    shape: Shape,
    /// Every node below the root is in these.
    records: Vec<Range<u64>>,
}

impl<'a> PageMap<'a> {
    pub fn new(
        space: &'a AddressSpace,
        address: u64,
        shape: Shape,
        records: &[Range<u64>],
    ) -> Self {
        Self { space, root: address.saturating_add(ROOT), shape, records: records.to_vec() }
    }

    /// Visits the entries for some sorted ranges in order, and says why there may be more.
    pub fn visit(&self, wanted: &[Range<u64>], visit: &mut impl FnMut(Entry)) -> Option<Unchecked> {
        let mut walk = Walk { map: self, wanted, visit, pages_left: MAX_PAGES, gap: None };
        walk.node(self.root, self.shape.levels - 1, 0);
        walk.gap
    }

    pub fn entry_at(&self, address: u64) -> Result<Option<Entry>, Unchecked> {
        let mut found = None;
        let wanted = address..address.saturating_add(1);
        let gap = self.visit(&[wanted], &mut |entry| found = Some(entry));
        gap.map_or(Ok(found), Err)
    }
}

struct Walk<'a, Visit> {
    map: &'a PageMap<'a>,
    wanted: &'a [Range<u64>],
    visit: &'a mut Visit,
    pages_left: u64,
    gap: Option<Unchecked>,
}

impl<Visit: FnMut(Entry)> Walk<'_, Visit> {
    /// A leaf has the height 0. `start` is the first address that the node stands for.
    fn node(&mut self, node: u64, height: u32, start: u64) {
        let shape = self.map.shape;
        let slot_span = PAGE << (height * shape.bits_per_level);
        let span = start..start + (slot_span << shape.bits_per_level);
        let slots_of = |part: Range<u64>| {
            (part.start - start) / slot_span..(part.end - start).div_ceil(slot_span)
        };
        for slots in ranges::joined(ranges::inside(&span, self.wanted).map(slots_of).collect()) {
            let slot_size = if height == 0 { shape.leaf_size } else { WORD };
            let place = |slot: u64| node.saturating_add(slot * slot_size);
            let Some(pages_left) = self.pages_left.checked_sub(ranges::size(&slots)) else {
                self.gap = Some(Unchecked::ListsTooLong);
                return;
            };
            self.pages_left = pages_left;

            for word in Words::new(self.map.space, place(slots.start)..place(slots.end)) {
                match word {
                    Ok((address, _)) if (address - node) & (slot_size - 1) != 0 => {}
                    Ok((address, word)) => {
                        let slot = (address - node) >> slot_size.ilog2();
                        self.slot(address, word, height, start + slot * slot_span);
                    }
                    Err(reason) => self.gap = Some(reason),
                }
            }
        }
    }

    fn slot(&mut self, address: u64, word: u64, height: u32, start: u64) {
        if height > 0 {
            let is_record = self.map.records.iter().any(|block| block.contains(&word));
            if is_record && word.is_multiple_of(WORD) {
                self.node(word, height - 1, start);
            } else {
                self.gap = Some(Unchecked::BrokenLists);
            }
            return;
        }

        // An entry that has been cleared keeps some flags.
        let record = word & RECORD_MASK;
        if record != 0 {
            let has_flags = self.map.shape.leaf_size == WORD;
            let flags = if has_flags { Ok(word) } else { self.map.space.word(address + WORD) };
            let Ok(flags) = flags else {
                self.gap = Some(Unchecked::BrokenLists);
                return;
            };
            let is_active = flags & STATE == 0;
            let is_active_slab = is_active && flags & IS_SLAB != 0;
            (self.visit)(Entry { page: start, record, is_active, is_active_slab });
        }
    }
}
