//! `PageHeap`: the page map, the rings of free spans, and the count of all pages.

use std::ops::Range;

use super::fields::{WORD, places, word};
use super::page_map;
use super::span::{self, PAGE_SIZE, Span};
use crate::image::AddressSpace;

/// `pagemap_cache_`, which comes before the map's root.
const CACHE_SIZE: u64 = WORD << 16;
/// Between the root and the rings lie a function pointer and two `std::set`s, of libstdc++ or of
/// libc++.
const SIZES_AFTER_ROOT: [u64; 2] = [WORD + 2 * 48, WORD + 2 * 24];
/// `free_` has two rings for each length up to 128 pages. `stats_.system_bytes` follows it.
const RING_COUNT: u64 = 2 * 128;
const RINGS_SIZE: u64 = RING_COUNT * span::SIZE;

pub struct PageHeap {
    pub range: Range<u64>,
    pub root: u64,
    /// The size of all spans together.
    pub system_bytes: u64,
}

impl PageHeap {
    /// Looks in the variables at an address. The right root is the one that leads to a known span.
    pub fn find(space: &AddressSpace, start: u64, variables: &[u8], known: &Span) -> Option<Self> {
        // The set before the rings can look like one more, but then a ring is where the count is.
        let has_rings = |offset: &u64| {
            (0..RING_COUNT).all(|ring| span::is_list_head(variables, offset + ring * span::SIZE))
                && word(variables, offset + RINGS_SIZE) != 0
        };
        places(variables, RINGS_SIZE + WORD).filter(has_rings).find_map(|offset| {
            let rings = start + offset;
            let mut roots = SIZES_AFTER_ROOT
                .iter()
                .filter_map(|between| rings.checked_sub(between + page_map::ROOT_SIZE));
            let root = roots.find(|root| page_map::leads_to(space, *root, known))?;
            let system_bytes = word(variables, offset + RINGS_SIZE);
            let range = root.checked_sub(CACHE_SIZE)?..rings + RINGS_SIZE;
            system_bytes.is_multiple_of(PAGE_SIZE).then_some(Self { range, root, system_bytes })
        })
    }
}
