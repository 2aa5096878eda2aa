//! Finding `_mi_heap_main`, the main thread's heap, without symbols.

use std::ops::Range;

use tracing::debug;

use super::layout::{self, SEGMENT_SIZE, WORD, heap, queue, thread_data};
use super::segment::Header;
use crate::heap::Unchecked;
use crate::image::{AddressSpace, Module};

pub const UNKNOWN_BUILD: Unchecked = Unchecked::OtherAllocator("mimalloc");

/// The block sizes of a heap's first queues, in words. All versions start alike.
const FIRST_QUEUE_SIZES: [u64; 14] = [1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20];

/// Where mimalloc asks the kernel to put its memory: `MI_HINT_BASE` to `MI_HINT_MAX`.
const HINTED_ADDRESSES: Range<u64> = 2 << 40..30 << 40;

/// So many mappings are tested for a segment. The heaps of glibc's threads are aligned alike.
const MAX_PROBES: usize = 8;

/// So much of each writable segment of a module is searched.
const MAX_GLOBALS: u64 = 16 << 20;

pub struct State {
    pub main_heap: u64,
    /// A segment's own cookie is this, mixed with its address.
    pub cookie: u64,
    /// The writable data of the module that mimalloc is in.
    pub globals: Vec<Range<u64>>,
    /// Whether that module is mimalloc alone.
    pub owns_globals: bool,
}

pub fn find(space: &AddressSpace) -> Result<Option<State>, Unchecked> {
    let has_library = space.modules().iter().any(is_library);
    let is_readable = space.arch().word == WORD && !space.arch().big_endian;
    if !is_readable || !(has_library || may_have_segments(space)) {
        return if has_library { Err(UNKNOWN_BUILD) } else { Ok(None) };
    }

    let mut has_other_layout = false;
    let mut found = None;
    for module in space.search_order().filter(|module| !has_library || is_library(module)) {
        for queues in globals_of(module).flat_map(|range| queue_arrays_in(space, range)) {
            match state_at(space, module, queues.wrapping_sub(heap::QUEUES)) {
                // Each copy of mimalloc has segments and heaps of its own.
                Some(_) if found.is_some() => return Err(UNKNOWN_BUILD),
                Some(state) => found = Some(state),
                // The constant `_mi_heap_empty` comes here too.
                None => has_other_layout = true,
            }
        }
    }
    if found.is_none() && (has_library || has_other_layout) {
        debug!("no heap of mimalloc has a known layout");
        return Err(UNKNOWN_BUILD);
    }
    Ok(found)
}

fn is_library(module: &Module) -> bool {
    module.name().contains("libmimalloc")
}

/// A quick test for a mimalloc that is linked into another module.
fn may_have_segments(space: &AddressSpace) -> bool {
    let anonymous = space.debuggee().mappings().iter().filter(|mapping| mapping.file.is_none());
    let starts = anonymous.filter(|mapping| mapping.writable).map(|mapping| mapping.range.start);
    starts.filter(|start| start.is_multiple_of(SEGMENT_SIZE)).take(MAX_PROBES).any(|start| {
        HINTED_ADDRESSES.contains(&start)
            || Header::read(space, start).is_ok_and(|header| header.size.is_some())
    })
}

fn globals_of(module: &Module) -> impl Iterator<Item = Range<u64>> {
    module.writable_segments().map(|range| {
        let start = range.start - range.start % WORD;
        start..range.end.min(start.saturating_add(MAX_GLOBALS))
    })
}

fn queue_arrays_in(space: &AddressSpace, range: Range<u64>) -> Vec<u64> {
    let bytes = space.bytes(range.clone());
    let length = FIRST_QUEUE_SIZES.len() as u64 * queue::SIZE;
    let starts_queues = |offset: &u64| {
        FIRST_QUEUE_SIZES.iter().zip(0..).all(|(words, index)| {
            layout::word(&bytes, offset + index * queue::SIZE + queue::BLOCK_SIZE) == words * WORD
        })
    };
    let offsets = (0..(bytes.len() as u64).saturating_sub(length)).step_by(WORD as usize);
    offsets.filter(starts_queues).map(|offset| range.start + offset).collect()
}

/// The main heap and its thread's data point at each other.
fn state_at(space: &AddressSpace, module: &Module, main_heap: u64) -> Option<State> {
    let word = |record: u64, offset| space.word(record.wrapping_add(offset));
    let backing_heap =
        word(main_heap, heap::THREAD_DATA).and_then(|data| word(data, thread_data::BACKING_HEAP));
    match (backing_heap, word(main_heap, heap::COOKIE)) {
        (Ok(backing_heap), Ok(cookie)) if backing_heap == main_heap => {
            debug!("accepted mimalloc's main heap at {main_heap:#x}");
            let globals = globals_of(module).collect();
            Some(State { main_heap, cookie, globals, owns_globals: is_library(module) })
        }
        _ => None,
    }
}
