//! `CentralFreeList`: for each size class, its spans and the batches that threads have given back.
//!
//! The array of them is large and regular, so the search for tcmalloc starts with it.

use std::borrow::Cow;
use std::ops::Range;

use super::classes::{Class, MAX_CLASSES};
use super::fields::{WORD, int, places, record, word};
use super::state::State;
use super::{lists, page_map, span};
use crate::heap::Unchecked;
use crate::heap::runs::Found;
use crate::image::AddressSpace;

const SIZE: u64 = 1216;
const LOCK: u64 = 0;
const CLASS: u64 = 8;
/// `empty_` and `nonempty_`: the spans without free blocks, and those with some.
const RINGS: [u64; 2] = [16, 64];
/// `tc_slots_`, each with a batch's first and last block.
const BATCHES: u64 = 128;
const BATCH_SIZE: u64 = 16;
const MAX_BATCHES: u64 = 64;
const BATCH_COUNT: u64 = BATCHES + MAX_BATCHES * BATCH_SIZE;

/// The lists in use take more room than this, so one of the probes meets them.
const PROBE_STEP: usize = 80 << 10;
/// Wherever it starts, this holds the fields before the batches of two lists.
const PROBE_SIZE: u64 = 2 * SIZE + BATCHES;
/// Libraries are linked after the program's own variables, so probing starts at the end.
const MAX_PROBES: usize = 512;
const MAX_SEGMENTS: usize = 4;

pub struct CentralLists<'a> {
    address: u64,
    bytes: Cow<'a, [u8]>,
}

/// The lists, and the segment that has them.
pub fn find(space: &AddressSpace) -> Option<(Range<u64>, CentralLists<'_>)> {
    if space.arch().word != WORD || space.arch().big_endian || !space.has_run() {
        return None;
    }
    // Few modules have thread-local data, and also room for the page map.
    let modules = space.modules().iter().filter(|module| module.thread_local_size() != 0);
    let segments = modules.flat_map(|module| module.writable_segments().take(MAX_SEGMENTS));
    let mut roomy =
        segments.filter(|segment| segment.end.saturating_sub(segment.start) > page_map::ROOT_SIZE);
    roomy.find_map(|segment| {
        let last = (segment.end - PROBE_SIZE) / WORD * WORD;
        let mut probes = (segment.start..=last).rev().step_by(PROBE_STEP).take(MAX_PROBES);
        Some((segment, probes.find_map(|address| probe(space, address))?))
    })
}

fn probe(space: &AddressSpace, address: u64) -> Option<CentralLists<'_>> {
    let bytes = record(space, address, PROBE_SIZE)?;
    let (offset, class) = places(&bytes, SIZE + BATCHES).find_map(|offset| {
        let class = word(&bytes, offset + CLASS);
        let is_pair = class < MAX_CLASSES
            && is_list_of(&bytes, offset + SIZE, class + 1)
            && is_list_of(&bytes, offset, class);
        is_pair.then_some((offset, class))
    })?;
    let address = (address + offset).checked_sub(class * SIZE)?;
    let lists = CentralLists { address, bytes: record(space, address, MAX_CLASSES * SIZE)? };

    // Class 0 never has a span, so its rings lead back to their heads.
    let is_empty = |ring: &u64| word(&lists.bytes, ring + span::NEXT) == address + ring;
    RINGS.iter().all(is_empty).then_some(lists)
}

fn is_list_of(bytes: &[u8], offset: u64, class: u64) -> bool {
    word(bytes, offset + CLASS) == class
        && RINGS.iter().all(|ring| span::is_list_head(bytes, offset + ring))
}

impl CentralLists<'_> {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + MAX_CLASSES * SIZE
    }

    pub fn has_list_for(&self, class: &Class) -> bool {
        is_list_of(&self.bytes, class.number * SIZE, class.number)
    }

    /// The record that has been longest in each of a class's rings.
    pub fn oldest_spans(&self, class: &Class) -> impl Iterator<Item = u64> {
        RINGS.into_iter().filter_map(move |ring| {
            let head = class.number * SIZE + ring;
            let last = word(&self.bytes, head + span::PREVIOUS);
            (last != self.address + head).then_some(last)
        })
    }
}

pub fn add_batches(state: &State, free: &mut Found<u64>) {
    for class in state.classes.all() {
        let list = &state.central.bytes[(class.number * SIZE) as usize..];
        if int(list, LOCK) != 0 {
            // A batch may be counted before it is stored, and its slot then holds an old one.
            free.gap = Some(Unchecked::ArenaLocked);
            continue;
        }
        let count = int(list, BATCH_COUNT);
        if count > MAX_BATCHES {
            free.gap = Some(Unchecked::BrokenLists);
            continue;
        }
        for batch in 0..count {
            let first = word(list, BATCHES + batch * BATCH_SIZE);
            lists::add_cached_list(state, class, first, class.batch_length, free);
        }
    }
}
