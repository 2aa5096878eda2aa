//! The structures of mimalloc 2.0.9 with 64-bit pointers and plain free lists.
//!
//! Memory comes in aligned *segments*, which are cut into *slices*. A *span* of slices is either
//! free or a *page* of blocks of one size. Each page in use belongs to one thread's *heap*, or to
//! none once that thread has ended. The numbers in the modules are offsets of fields.

pub const WORD: u64 = 8;
pub const SLICE_SIZE: u64 = 64 << 10;
pub const SLICES_PER_SEGMENT: u64 = 512;
pub const SEGMENT_SIZE: u64 = SLICE_SIZE * SLICES_PER_SEGMENT;

/// `mi_segment_t`, which fills a segment's first slice.
pub mod segment {
    pub const USED: u64 = 208;
    pub const COOKIE: u64 = 216;
    pub const SLICE_COUNT: u64 = 224;
    pub const INFO_SLICES: u64 = 232;
    pub const KIND: u64 = 240;
    pub const SLICE_ENTRIES: u64 = 248;
    pub const SLICES: u64 = 264;

    pub const KIND_NORMAL: u64 = 0;
    pub const KIND_HUGE: u64 = 1;
}

/// `mi_page_t`. A segment has one for each slice, and that of a span's first slice describes it.
pub mod page {
    pub const SLICE_COUNT: u64 = 0;
    pub const SLICE_OFFSET: u64 = 4;
    pub const CAPACITY: u64 = 10;
    pub const RESERVED: u64 = 12;
    pub const FREE: u64 = 16;
    pub const USED: u64 = 24;
    pub const BLOCK_SIZE: u64 = 28;
    pub const LOCAL_FREE: u64 = 32;
    pub const THREAD_FREE: u64 = 40;
    pub const HEAP: u64 = 48;
    pub const SIZE: u64 = 80;
}

/// `mi_heap_t`
pub mod heap {
    pub const THREAD_DATA: u64 = 0;
    pub const QUEUES: u64 = 1040;
    pub const DELAYED_FREE: u64 = 2840;
    pub const COOKIE: u64 = 2864;
    pub const NEXT: u64 = 3048;
    pub const SIZE: u64 = 3064;
}

/// `mi_page_queue_t`: a heap's pages of one size.
pub mod queue {
    pub const FIRST: u64 = 0;
    pub const BLOCK_SIZE: u64 = 16;
    pub const SIZE: u64 = 24;
}

/// `mi_tld_t`: what the heaps of one thread share.
pub mod thread_data {
    pub const BACKING_HEAP: u64 = 16;
    pub const HEAPS: u64 = 24;
    pub const SIZE: u64 = 1536;
}

/// `mi_arena_t`: memory that was reserved ahead, in blocks of a segment's size.
pub mod arena {
    pub const START: u64 = 8;
    pub const BLOCK_COUNT: u64 = 16;
    pub const BITMAP_WORDS: u64 = 24;
    pub const DIRTY_BITMAP: u64 = 48;
    pub const IN_USE_BITMAP: u64 = 64;
}

/// `mi_cache_slot_t`: a free segment that is kept for later.
pub mod cache_slot {
    pub const SEGMENT: u64 = 0;
    pub const COMMIT_MASK: u64 = 24;
    pub const DECOMMIT_MASK: u64 = 88;
    pub const SIZE: u64 = 160;
}

/// A field of a record that has been read whole.
#[inline]
pub fn field(record: &[u8], offset: u64, size: usize) -> u64 {
    let mut bytes = [0; WORD as usize];
    bytes[..size].copy_from_slice(&record[offset as usize..][..size]);
    u64::from_le_bytes(bytes)
}

#[inline]
pub fn word(record: &[u8], offset: u64) -> u64 {
    field(record, offset, WORD as usize)
}
