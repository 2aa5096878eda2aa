//! Following lists of free blocks. A block's first word leads to the next, and the last has null.

use super::classes::Class;
use super::fields::{WORD, word};
use super::span::{PAGE_SIZE, Span};
use super::state::State;
use crate::debuggee::ranges;
use crate::heap::Unchecked;
use crate::heap::runs::{Found, Run};

/// A thread's list has about `kMaxDynamicFreeListLength` blocks at most, which is an eighth of this.
const MAX_LENGTH: u64 = 1 << 16;
/// Links that are followed in all caches together. By default the threads share 32 MiB.
const MAX_CACHED_BLOCKS: usize = 1 << 24;

/// From so many free blocks on, one read of their whole span is cheaper than a read of each.
const LENGTH_FOR_ONE_READ: u64 = 4;

fn starts_block(run: &Run, size: u64, address: u64) -> bool {
    run.range.contains(&address) && (address - run.range.start).is_multiple_of(size)
}

/// The free blocks that a span keeps itself.
pub fn add_list_of_span(state: &State, span: &Span, run: &Run, size: u64, free: &mut Found<u64>) {
    if span.class == 0 {
        return;
    }
    let Some(length) = (ranges::size(&run.range) / size).checked_sub(span.blocks_given_out) else {
        free.gap = Some(Unchecked::BrokenLists);
        return;
    };
    let whole = (length >= LENGTH_FOR_ONE_READ).then(|| state.space.bytes(run.range.clone()));
    let link_in = |block: u64| {
        let offset = block - run.range.start;
        match &whole {
            Some(bytes) if offset + WORD <= bytes.len() as u64 => Some(word(bytes, offset)),
            _ => read_link(state, block),
        }
    };
    add_list(span.first_free, length, |block| starts_block(run, size, block), link_in, free);
}

/// A list whose blocks may come from any span of their class.
pub fn add_cached_list(
    state: &State,
    class: &Class,
    first: u64,
    length: u64,
    free: &mut Found<u64>,
) {
    if length > MAX_LENGTH || free.items.len() > MAX_CACHED_BLOCKS {
        free.gap = Some(Unchecked::ListsTooLong);
        return;
    }
    // Neighbours in a list mostly share a span.
    let mut last_run: Option<Run> = None;
    let is_block = |block: u64| {
        if !last_run.as_ref().is_some_and(|run| run.range.contains(&block)) {
            last_run = match state.map.span_entered_at(block / PAGE_SIZE) {
                Some(span) if span.class == class.number => span.run(&state.classes).ok(),
                _ => None,
            };
        }
        last_run.as_ref().is_some_and(|run| starts_block(run, class.size, block))
    };
    add_list(first, length, is_block, |block| read_link(state, block), free);
}

/// `None` if it is not at hand, which breaks the list.
fn read_link(state: &State, block: u64) -> Option<u64> {
    state.space.word(block).ok()
}

/// A list is sound if it ends after exactly `length` blocks. If it does not, any of its links may
/// have been overwritten with the address of a live block, so only its first block is surely free.
fn add_list(
    first: u64,
    length: u64,
    mut is_block: impl FnMut(u64) -> bool,
    link_in: impl Fn(u64) -> Option<u64>,
    free: &mut Found<u64>,
) {
    let before = free.items.len();
    let mut next = Some(first);
    let mut left = length;
    while let Some(block) = next
        && left > 0
        && is_block(block)
    {
        free.items.push(block);
        next = link_in(block);
        left -= 1;
    }
    if left != 0 || next != Some(0) {
        free.items.truncate(before + 1);
        free.gap = Some(Unchecked::BrokenLists);
    }
}
