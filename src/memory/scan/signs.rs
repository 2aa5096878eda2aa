//! Telling from the pointers into absent memory whether the program had used it.

use std::ops::Range;

use tracing::debug;

use super::{each_pointer, scan, scan_within};
use crate::debuggee::headers::PAGE;
use crate::debuggee::ranges;
use crate::heap::Piece;
use crate::memory::Memory;

/// A program maps this much or more to have room, and keeps its bounds whether or not it uses any.
const LEAST_RESERVATION: u64 = 16 << 20;

/// A stale pointer whose low half has become a small integer points into any vast range.
const LARGEST_SMALL_INTEGER: u32 = 1 << 20;

/// The kernel puts each new mapping just below an older one. Further below than this, a word is
/// more likely short text than a pointer.
const LARGEST_UNLISTED_MAPPING: u64 = 64 << 30;

/// Below this, ordinary numbers cannot be told from pointers to nothing.
const LEAST_TELLING_ADDRESS: u64 = 1 << 38;

/// Those of some absent mappings, in order, that live memory points into as into memory in use.
pub(super) fn used_mappings(memory: &Memory, mappings: &[Range<u64>]) -> Vec<Range<u64>> {
    let Some(outline) = outline_of(mappings) else { return Vec::new() };
    let start = || vec![false; mappings.len()];
    let scanned = scan(memory, start, |is_used: &mut Vec<bool>, piece: &Piece| {
        each_pointer(piece, &outline, |address, value| {
            if let Some(index) = index_at(mappings, value)
                && !is_used[index]
                && is_sign_of_use(memory, &mappings[index], address, value)
            {
                debug!("{address:#x} points into the absent mapping {:x?}", mappings[index]);
                is_used[index] = true;
            }
        });
    });

    let is_used = |index: &usize| scanned.states.iter().any(|is_used| is_used[*index]);
    (0..mappings.len()).filter(is_used).map(|index| mappings[index].clone()).collect()
}

fn is_sign_of_use(memory: &Memory, mapping: &Range<u64>, address: u64, value: u64) -> bool {
    if memory.heap.free_blocks().contains(address) {
        return false;
    }
    let stack = memory.stacks().iter().find(|stack| stack.range.contains(&address));
    if ranges::size(mapping) < LEAST_RESERVATION {
        return !stack.is_some_and(|stack| stack.is_unused_at(address));
    }
    // Only a pointer that is no bound of a reservation, and no litter in a frame, tells.
    stack.is_none() && is_whole_pointer(memory, value) && !value.is_multiple_of(PAGE)
}

/// Whether a global of the executable points between the mappings, at memory that the source may
/// have left out without listing it. Heaps and stacks are full of pointers to what was unmapped.
pub(super) fn points_at_unlisted(memory: &Memory) -> bool {
    let debuggee = memory.space.debuggee();
    let mut unlisted = Vec::new();
    for [below, above] in debuggee.mappings().array_windows() {
        let end = above.range.start;
        let start = end.saturating_sub(LARGEST_UNLISTED_MAPPING).max(LEAST_TELLING_ADDRESS);
        // A pointer just past a module or a heap is its end.
        let last_below = below.range.end - 1;
        let is_bound =
            memory.space.module_at(last_below).is_some_and(|module| module.is_executable)
                || memory.heap.manages(last_below);
        let gap = start.max(below.range.end + u64::from(is_bound))..end;
        if !gap.is_empty() {
            unlisted.extend(debuggee.omitted(gap));
        }
    }
    let Some(outline) = outline_of(&unlisted) else { return false };

    let executables = memory.space.modules().iter().filter(|module| module.is_executable);
    let globals =
        ranges::joined(executables.flat_map(|module| module.writable_segments()).collect());
    let scanned = scan_within(memory, &globals, bool::default, |is_found, piece| {
        each_pointer(piece, &outline, |address, value| {
            if index_at(&unlisted, value).is_some() && is_whole_pointer(memory, value) {
                debug!("the global at {address:#x} points at {value:#x}, which is not listed");
                *is_found = true;
            }
        });
    });
    scanned.states.contains(&true)
}

fn is_whole_pointer(memory: &Memory, value: u64) -> bool {
    value.is_multiple_of(memory.space.arch().word) && value as u32 > LARGEST_SMALL_INTEGER
}

fn outline_of(list: &[Range<u64>]) -> Option<[Range<u64>; 2]> {
    Some([list.first()?.start..list.last()?.end, 0..0])
}

fn index_at(list: &[Range<u64>], address: u64) -> Option<usize> {
    let index = list.partition_point(|range| range.end <= address);
    list.get(index)?.contains(&address).then_some(index)
}
