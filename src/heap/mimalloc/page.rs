//! One span of slices, and the free lists of the page in it.

use std::ops::Range;

use super::layout::{SEGMENT_SIZE, SLICE_SIZE, WORD, field, page, segment, word};
use crate::heap::Unchecked;
use crate::heap::runs::{Contents, Found, Run};
use crate::image::AddressSpace;

/// Blocks of up to this size start `SMALL_BLOCKS_OFFSET` bytes into their page.
const MAX_OFFSET_BLOCK: u64 = 1024;
const SMALL_BLOCKS_OFFSET: u64 = 384;

/// `MI_HUGE_BLOCK_SIZE`: the field is too narrow for the size, and the block fills its span.
const FILLS_SPAN: u64 = 2 << 30;

/// The low bits of `xthread_free` say how other threads are to free a block.
const DELAY_BITS: u64 = 3;
/// `MI_DELAYED_FREEING`: a thread is about to put a block on the heap's list.
const DELAYED_FREEING: u64 = 1;

pub struct Span {
    pub range: Range<u64>,
    /// `None` if the span is free.
    pub page: Option<Page>,
}

pub struct Page {
    descriptor: u64,
    /// The blocks that have been put to use. The rest of the span is free, and on no list.
    blocks: Range<u64>,
    block_size: u64,
    /// Counts the blocks that other threads have freed, until the owner collects them.
    used: u64,
    free: u64,
    local_free: u64,
    thread_free: u64,
    /// 0 if its thread has ended.
    pub heap: u64,
}

impl Span {
    pub fn read(space: &AddressSpace, descriptor: u64) -> Result<Self, Unchecked> {
        let mut record = [0; page::SIZE as usize];
        space.read(descriptor, &mut record).map_err(|_| Unchecked::BrokenLists)?;
        Self::parse(descriptor, &record).ok_or(Unchecked::BrokenLists)
    }

    /// `None` if the fields contradict each other.
    pub fn parse(descriptor: u64, record: &[u8]) -> Option<Self> {
        let in_segment = descriptor % SEGMENT_SIZE;
        let in_table = in_segment.checked_sub(segment::SLICES)?;
        let size = field(record, page::SLICE_COUNT, 4) * SLICE_SIZE;
        let is_first_slice = size != 0 && field(record, page::SLICE_OFFSET, 4) == 0;
        if !is_first_slice || !in_table.is_multiple_of(page::SIZE) {
            return None;
        }
        let start = (descriptor - in_segment).checked_add(in_table / page::SIZE * SLICE_SIZE)?;
        let range = start..start.checked_add(size)?;

        let capacity = field(record, page::CAPACITY, 2);
        let used = field(record, page::USED, 4);
        let block_size = match field(record, page::BLOCK_SIZE, 4) {
            0 => return (used == 0).then_some(Self { range, page: None }),
            FILLS_SPAN => size,
            block_size => block_size,
        };
        let offset = if block_size <= MAX_OFFSET_BLOCK { SMALL_BLOCKS_OFFSET } else { 0 };
        let reserved = field(record, page::RESERVED, 2);
        let is_sound = block_size.is_multiple_of(WORD)
            && reserved == (size - offset) / block_size
            && (1..=reserved).contains(&capacity)
            && used <= capacity;
        if !is_sound {
            return None;
        }
        let page = Page {
            descriptor,
            blocks: start + offset..start + offset + capacity * block_size,
            block_size,
            used,
            free: word(record, page::FREE),
            local_free: word(record, page::LOCAL_FREE),
            thread_free: word(record, page::THREAD_FREE),
            heap: word(record, page::HEAP),
        };
        Some(Self { range, page: Some(page) })
    }

    /// They cover the span, in order. What lies around a page's blocks may hold objects of an
    /// earlier page, so it counts as free.
    pub fn runs(&self) -> impl Iterator<Item = Run> + use<> {
        let unused = |range| Run { range, contents: Contents::Unused };
        let Range { start, end } = self.range;
        let blocks = match &self.page {
            Some(page) => Run {
                range: page.blocks.clone(),
                contents: Contents::Blocks { size: page.block_size, descriptor: page.descriptor },
            },
            None => unused(start..end),
        };
        let (before, after) = (unused(start..blocks.range.start), unused(blocks.range.end..end));
        [before, blocks, after].into_iter().filter(|run| !run.range.is_empty())
    }
}

impl Page {
    pub fn has_block_at(&self, address: u64) -> bool {
        self.blocks.contains(&address)
            && (address - self.blocks.start).is_multiple_of(self.block_size)
    }

    /// The blocks on its three lists, which are held against its counts.
    pub fn free_blocks(&self, space: &AddressSpace) -> Found<u64> {
        let unused = (self.blocks.end - self.blocks.start) / self.block_size - self.used;
        let mut items = Vec::with_capacity(unused as usize);
        let mut is_whole = self.follow(space, self.free, unused, &mut items);
        is_whole &= self.follow(space, self.local_free, unused - items.len() as u64, &mut items);
        is_whole &= items.len() as u64 == unused;
        is_whole &= self.follow(space, self.thread_free & !DELAY_BITS, self.used, &mut items);

        let gap = if !is_whole {
            // A link that the program overwrote may lead to live blocks. Only the heads are certain.
            let heads = [self.free, self.local_free, self.thread_free & !DELAY_BITS];
            items = heads.into_iter().filter(|head| self.has_block_at(*head)).collect();
            Some(Unchecked::BrokenLists)
        } else if self.thread_free & DELAY_BITS == DELAYED_FREEING {
            Some(Unchecked::ArenaLocked)
        } else {
            None
        };
        Found { items, gap }
    }

    /// Adds a list of at most `limit` blocks, and says whether it ended as it should.
    fn follow(&self, space: &AddressSpace, head: u64, limit: u64, found: &mut Vec<u64>) -> bool {
        let stored = space.debuggee().borrow(self.blocks.start).unwrap_or_default();
        let before = found.len();
        let mut block = head;
        while block != 0 {
            if !self.has_block_at(block) || (found.len() - before) as u64 == limit {
                return false;
            }
            found.push(block);
            let offset = block - self.blocks.start;
            block = if offset + WORD <= stored.len() as u64 {
                word(stored, offset)
            } else {
                let Ok(next) = space.word(block) else { return false };
                next
            };
        }
        true
    }
}
