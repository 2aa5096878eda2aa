//! `edata_t`: the record of some pages, which are a slab of small blocks, a large block, or free.

use std::ops::Range;

use super::layout::{CLASSES, PAGE, SMALL_CLASSES, WORD, size_of_class};
use super::page_map::Entry;
use crate::debuggee::ranges;
use crate::heap::Unchecked;
use crate::heap::runs::{Contents, Found, Run};
use crate::image::AddressSpace;

// Indexes of the record's words.
const BITS: usize = 0;
const ADDRESS: usize = 1;
const SIZE: usize = 2;
/// A slab has a bit here for each block, which is set if that is free.
const BITMAP: usize = 8;
const RECORD_WORDS: usize = 16;
const MAX_BLOCKS_IN_SLAB: u64 = (RECORD_WORDS - BITMAP) as u64 * u64::BITS as u64;

// The fields of `e_bits`.
const IS_SLAB: Range<u32> = 12..13;
const STATE: Range<u32> = 17..20;
const CLASS: Range<u32> = 20..28;
const FREE_COUNT: Range<u32> = 28..38;

const ACTIVE: u64 = 0;
/// Dirty, muzzy and retained pages are free, as are those in transition or being merged.
const LAST_FREE_STATE: u64 = 5;

pub struct Extent {
    pub pages: Range<u64>,
    record: u64,
    words: [u64; RECORD_WORDS],
}

impl Extent {
    pub fn read(space: &AddressSpace, record: u64) -> Result<Self, Unchecked> {
        let mut bytes = [[0; WORD as usize]; RECORD_WORDS];
        space.read(record, bytes.as_flattened_mut()).map_err(|_| Unchecked::BrokenLists)?;
        let words = bytes.map(u64::from_le_bytes);

        // A large block starts at random in its first page. The size's low bits are a serial number.
        let start = whole_pages(words[ADDRESS]);
        let end = start.checked_add(whole_pages(words[SIZE])).ok_or(Unchecked::BrokenLists)?;
        Ok(Self { pages: start..end, record, words })
    }

    /// The extent that an entry of the page map names. The two must agree.
    pub fn named_by(space: &AddressSpace, entry: Entry) -> Result<Self, Unchecked> {
        let extent = Self::read(space, entry.record)?;
        let is_active = extent.field(STATE) == ACTIVE;
        let agrees = extent.pages.contains(&entry.page) && is_active == entry.is_active;
        if agrees { Ok(extent) } else { Err(Unchecked::BrokenLists) }
    }

    fn field(&self, bits: Range<u32>) -> u64 {
        (self.words[BITS] >> bits.start) & ((1 << bits.len()) - 1)
    }

    pub fn run(&self) -> Result<Run, Unchecked> {
        match self.field(STATE) {
            ACTIVE => {}
            1..=LAST_FREE_STATE => {
                return Ok(Run { range: self.pages.clone(), contents: Contents::Unused });
            }
            _ => return Err(Unchecked::BrokenLists),
        }
        let class = self.field(CLASS);
        match (class, self.field(IS_SLAB) == 1) {
            (..SMALL_CLASSES, true) => self.slab(size_of_class(class)),
            (SMALL_CLASSES..CLASSES, false) => self.large_block(class),
            // A thread has taken it, to hand it out, free it or purge it.
            (CLASSES, _) => Err(Unchecked::ArenaLocked),
            _ => Err(Unchecked::BrokenLists),
        }
    }

    fn slab(&self, size: u64) -> Result<Run, Unchecked> {
        let count = ranges::size(&self.pages) / size;
        if !(1..=MAX_BLOCKS_IN_SLAB).contains(&count) {
            return Err(Unchecked::BrokenLists);
        }
        Ok(self.blocks(self.pages.start, size, count))
    }

    /// From 5.3.1 on it has only as many pages as it needs, which may be less than its class.
    fn large_block(&self, class: u64) -> Result<Run, Unchecked> {
        let start = self.words[ADDRESS];
        let room = whole_pages(self.pages.end.saturating_sub(start));
        if room <= size_of_class(class - 1) || room > size_of_class(class) + PAGE {
            return Err(Unchecked::BrokenLists);
        }
        Ok(self.blocks(start, room.min(size_of_class(class)), 1))
    }

    fn blocks(&self, start: u64, size: u64, count: u64) -> Run {
        let contents = Contents::Blocks { size, descriptor: self.record };
        Run { range: start..start + size * count, contents }
    }

    /// The free blocks of this extent's run, whose blocks have this size.
    pub fn free_blocks(&self, run: &Range<u64>, size: u64) -> Found<u64> {
        let mut items = Vec::new();
        if self.field(IS_SLAB) == 0 {
            return Found { items, gap: None };
        }
        for (word_index, word) in self.words[BITMAP..].iter().enumerate() {
            let mut bits = *word;
            while bits != 0 {
                let index =
                    word_index as u64 * u64::from(u64::BITS) + u64::from(bits.trailing_zeros());
                // Past the last block, the bitmap has what an earlier use of the record left.
                if index < ranges::size(run) / size {
                    items.push(run.start + index * size);
                }
                bits &= bits - 1;
            }
        }
        if items.len() as u64 == self.field(FREE_COUNT) {
            Found { items, gap: None }
        } else {
            Found { items: Vec::new(), gap: Some(Unchecked::BrokenLists) }
        }
    }
}

fn whole_pages(bytes: u64) -> u64 {
    bytes - bytes % PAGE
}
