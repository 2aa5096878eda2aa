//! tcmalloc's own records.
//!
//! It keeps no list of the memory that it cuts them from, so they are gathered one by one. What is
//! left of that memory is untouched, or holds only addresses of code and of other records.

use std::ops::Range;

use tracing::debug;

use super::fields::{WORD, int, places, word};
use super::state::State;
use super::{span, thread_caches};
use crate::debuggee::ranges;

/// `PageHeapAllocator`, which hands out records from slabs.
const POOL_SIZE: u64 = 32;
const POOL_UNUSED: u64 = 0;
const POOL_UNUSED_SIZE: u64 = 8;
const POOL_FIRST_DELETED: u64 = 16;
const POOL_COUNT: u64 = 24;
const SLAB_SIZE: u64 = 128 << 10;
/// The pool of spans hands out two at the start that describe nothing.
const SPARE_SPANS: u64 = 2;

pub fn find(state: &State) -> Vec<Range<u64>> {
    let mut spans: Vec<u64> = state.spans().flatten().map(|span| span.address).collect();
    spans.extend(deleted_spans(state, spans.len() as u64));

    let mut metadata = vec![state.central.range(), state.page_heap.range.clone()];
    metadata.extend(state.map.leaf_ranges());
    metadata.extend(thread_caches::find(state).unwrap_or_default());
    metadata.extend(spans.into_iter().map(|address| address..address.saturating_add(span::SIZE)));
    ranges::joined(metadata)
}

/// A deleted record still points at a block that was once free, and may be in use by now.
fn deleted_spans(state: &State, live_count: u64) -> Vec<u64> {
    let first = state.neighbours.pieces().find_map(|(_, variables)| {
        let pool = places(&variables, POOL_SIZE).find(|pool| {
            let used = SLAB_SIZE.checked_sub(word(&variables, pool + POOL_UNUSED_SIZE));
            int(&variables, pool + POOL_COUNT) == live_count + SPARE_SPANS
                && word(&variables, pool + POOL_UNUSED) != 0
                && used.is_some_and(|used| used.is_multiple_of(span::SIZE))
        })?;
        Some(word(&variables, pool + POOL_FIRST_DELETED))
    });

    // There were never more spans than pages, which ends a list that damage has made a ring.
    let most = state.page_heap.system_bytes / span::PAGE_SIZE;
    let mut deleted = Vec::new();
    let mut address = first.unwrap_or(0);
    while address != 0
        && address.is_multiple_of(WORD)
        && (deleted.len() as u64) < most
        && let Ok(next) = state.space.word(address)
    {
        deleted.push(address);
        address = next;
    }
    debug!("tcmalloc has {live_count} spans, and {} deleted records", deleted.len());
    deleted
}
