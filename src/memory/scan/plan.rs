//! The pieces that a scan reads.

use std::ops::Range;

use super::regions::{Kind, Region};
use crate::debuggee::ranges;
use crate::memory::Memory;

/// Small enough to stay in the cache after it is copied from a process.
const PIECE_SIZE: u64 = 512 << 10;

/// Leftovers are sought this far below the frames that are in use. `gcore` writes out all of a
/// stack, and nearly all of that was never touched.
const LEFTOVER_DEPTH: u64 = 256 << 10;

pub(super) struct Part {
    pub range: Range<u64>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Debuggee,
    /// Not all of it need be the program's own memory: the kernel maps its clock read-only.
    DebuggeeIfReadable,
    ModuleFile,
}

/// What is worth reading of the regions, in address order. No part crosses a multiple of
/// [`PIECE_SIZE`], so any scan cuts the same memory in the same places.
pub(super) fn parts(memory: &Memory, regions: &[Region]) -> Vec<Part> {
    let debuggee = memory.space.debuggee();
    let mut parts = Vec::new();
    for region in regions {
        if region.is_in_file(memory.space) {
            parts.extend(cut(region.range.clone(), Origin::ModuleFile));
        } else if region.kind != Kind::DataFile || debuggee.is_dump() {
            let is_frozen = region.kind == Kind::Frozen;
            let origin = if is_frozen { Origin::DebuggeeIfReadable } else { Origin::Debuggee };
            let held = debuggee.held(region.range.clone());
            parts.extend(held.into_iter().flat_map(|range| cut(range, origin)));
        }
    }
    parts.retain(|part| !is_deep_in_idle_stack(memory, &part.range));
    parts
}

fn cut(range: Range<u64>, origin: Origin) -> impl Iterator<Item = Part> {
    let mut rest = range;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let end = (rest.start | (PIECE_SIZE - 1)).saturating_add(1).min(rest.end);
        let range = rest.start..end;
        rest.start = end;
        Some(Part { range, origin })
    })
}

fn is_deep_in_idle_stack(memory: &Memory, range: &Range<u64>) -> bool {
    // Reading a small part costs less than looking through the stacks.
    ranges::size(range) >= LEFTOVER_DEPTH
        && memory.stacks().iter().any(|stack| {
            stack.range.contains(&range.start)
                && stack.is_unused_at(range.end.saturating_add(LEFTOVER_DEPTH))
        })
}

/// Groups consecutive parts, so that threads take about a piece's worth at a time, however small
/// the parts are.
pub(super) fn batches(parts: &[Part]) -> impl Iterator<Item = &[Part]> {
    let mut size = 0;
    parts.split_inclusive(move |part| {
        size += ranges::size(&part.range);
        let is_full = size >= PIECE_SIZE;
        if is_full {
            size = 0;
        }
        is_full
    })
}
