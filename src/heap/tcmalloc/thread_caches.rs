//! `ThreadCache`: each thread's lists of free blocks.
//!
//! tcmalloc chains all caches together, so neither the threads nor their thread-local data are
//! needed. A thread that ends gives its blocks back and leaves the chain.

use std::ops::Range;

use super::classes::{Class, MAX_CLASSES};
use super::fields::{WORD, int, places, record, word};
use super::lists;
use super::state::State;
use crate::heap::Unchecked;
use crate::heap::runs::Found;

/// A cache starts with a `FreeList` for each class.
const LIST_SIZE: u64 = 32;
const LIST_FIRST: u64 = 0;
const LIST_LENGTH: u64 = 8;
const LIST_BLOCK_SIZE: u64 = 24;
/// `size_`, the bytes in all its lists.
const TOTAL: u64 = MAX_CLASSES * LIST_SIZE;
/// Where `next_` is, with `prev_` after it: in 2.10, and once the thread's id was taken out.
const LINKS: [u64; 2] = [TOTAL + 48, TOTAL + 32];
const SIZE: u64 = TOTAL + 64;

const MAX_CACHES: u64 = 1 << 16;
/// Bounds the time that damaged lists take, as their blocks are followed and then not kept.
const MAX_LINKS: u64 = 1 << 24;

/// The memory of each cache, or `None` if their chain is not found whole.
///
/// Three variables lie side by side, in an order that depends on the compiler: the first cache,
/// the number of caches, and the one that is next to be shrunk.
pub fn find(state: &State) -> Option<Vec<Range<u64>>> {
    let caches = state.neighbours.pieces().find_map(|(_, variables)| {
        places(&variables, 3 * WORD).find_map(|offset| {
            let count = int(&variables, offset + WORD);
            if !(1..=MAX_CACHES).contains(&count) {
                return None;
            }
            let (before, after) = (word(&variables, offset), word(&variables, offset + 2 * WORD));
            [(after, before), (before, after)].into_iter().find_map(|(first, member)| {
                let mut chains = LINKS.iter().filter_map(|link| chain(state, first, count, *link));
                chains.find(|caches| caches.contains(&member))
            })
        })
    })?;
    Some(caches.into_iter().map(|cache| cache..cache + SIZE).collect())
}

fn chain(state: &State, first: u64, count: u64, link: u64) -> Option<Vec<u64>> {
    let mut caches = Vec::new();
    let mut next = first;
    for _ in 0..count {
        if next == 0 || state.space.word(next).is_err() {
            return None;
        }
        let cache = record(state.space, next, SIZE)?;
        let has_list =
            |class: &Class| int(&cache, class.number * LIST_SIZE + LIST_BLOCK_SIZE) == class.size;
        let previous = caches.last().copied().unwrap_or(0);
        if word(&cache, link + WORD) != previous || !state.classes.all().iter().all(has_list) {
            return None;
        }
        caches.push(next);
        next = word(&cache, link);
    }
    (next == 0).then_some(caches)
}

pub fn add_free_blocks(state: &State, free: &mut Found<u64>) {
    let Some(caches) = find(state) else {
        free.gap = Some(Unchecked::CacheNotFound);
        return;
    };
    let mut links = 0;
    for cache in caches {
        let Some(cache) = record(state.space, cache.start, SIZE) else {
            free.gap = Some(Unchecked::CacheNotFound);
            continue;
        };
        let mut total = 0;
        for class in state.classes.all() {
            let list = class.number * LIST_SIZE;
            let length = int(&cache, list + LIST_LENGTH);
            links += length;
            if links > MAX_LINKS {
                free.gap = Some(Unchecked::ListsTooLong);
                return;
            }
            lists::add_cached_list(state, class, word(&cache, list + LIST_FIRST), length, free);
            total += length * class.size;
        }
        // Blocks on their way to a central list are on no list, and still count in the total.
        if total != int(&cache, TOTAL) {
            free.gap = Some(Unchecked::ArenaLocked);
        }
    }
}
