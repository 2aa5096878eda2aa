//! Holding the size of a class against that of a heap block.

use std::ops::Range;

use super::finding::Refused;
use crate::abi::Program;
use crate::memory::Memory;
use crate::memory::instance::Instance;
use crate::report::Address;
use crate::report::evidence::Evidence;

/// malloc rounds a size up by less than this many words, unless it splits a free block.
const SLACK_WORDS: u64 = 4;

/// Whether a block is one that malloc would hand out for an object of this size.
pub(super) fn is_block_for(program: &Program, block_size: u64, object_size: u64) -> bool {
    let slack = block_size.checked_sub(object_size);
    slack.is_some_and(|slack| slack < SLACK_WORDS * program.space.arch().word)
}

/// An object that does not fit in the heap block that one of its vptrs is in.
pub(super) fn larger_than_block(
    program: &Program,
    memory: &Memory,
    instance: &Instance,
    heap_block: Option<&Range<u64>>,
) -> Result<Evidence, Refused> {
    let block = heap_block.ok_or(Refused("it is in no known block"))?;
    let exact_size = program.size(&instance.layout);
    let size = exact_size.unwrap_or_else(|| instance.layout.least_size(&program.space));
    if block.start <= instance.top && instance.top.saturating_add(size) <= block.end {
        return Err(Refused("it fits"));
    }

    // A block with pages of its own is told only by its header, and a size can be overwritten.
    let after_next_size = block.end.wrapping_add(program.space.arch().word);
    let next = memory.heap.block_at(after_next_size);
    if !memory.heap.manages(block.start) || next.is_none_or(|next| next.start != after_next_size) {
        return Err(Refused("no block that follows bears out the bounds of its own"));
    }
    Ok(Evidence::LargerThanBlock {
        class: instance.label(),
        top: Address(instance.top),
        size,
        is_exact: exact_size.is_some(),
        block: block.clone(),
    })
}
