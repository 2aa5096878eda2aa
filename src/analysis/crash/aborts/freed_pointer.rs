//! The pointer that `free`, `realloc` or `operator delete` was working on.

use std::iter::successors;

use super::code::{callee, forwards_to, passed, received};
use crate::analysis::source::site::{is_in_runtime, is_named};
use crate::cpu::{Frame, Functions};
use crate::image::AddressSpace;
use crate::runtime::abort::{CHUNK_HEADER_WORDS, is_deallocator};

/// A sized `operator delete[]` jumps to the plain one, that to `operator delete`, and that to `free`.
const MAX_FORWARDS: usize = 4;

pub(super) enum Freed {
    /// It was followed from the call.
    Traced(u64),
    /// The caller kept no copy. The allocator's own registers stand for these blocks, and most
    /// likely one of them is it.
    Among(Vec<u64>),
}

/// `None` if the thread is in none of those functions.
pub(super) fn find(functions: &Functions, frames: &[Frame]) -> Option<Freed> {
    let space = functions.space;
    let frees = |address: u64| {
        let Some(module) = space.module_at(address) else { return false };
        is_named(space, address, |name| is_deallocator(name, module))
    };
    // After a tail call `free` has no frame, and only its caller's instruction names it.
    let calls_free = |depth: usize| {
        let called = callee(functions, &frames[depth..]);
        let chain = successors(called, |function| forwards_to(functions, *function));
        chain.take(MAX_FORWARDS).any(frees)
    };
    let caller = (1..frames.len()).find(|&depth| {
        let (inner, frame) = (&frames[depth - 1], &frames[depth]);
        frees(inner.inside())
            || (is_in_runtime(space, inner.inside())
                && !is_in_runtime(space, frame.inside())
                && !frame.is_interrupted
                && calls_free(depth))
    })?;

    let mut pointer = None;
    if frees(frames[caller - 1].inside()) {
        pointer = received(functions, &frames[caller - 1..]);
    }
    if pointer.is_none() && calls_free(caller) {
        pointer = passed(functions, &frames[caller..]);
    }
    Some(match pointer {
        Some(pointer) => Freed::Traced(space.arch().untagged(pointer)),
        None => Freed::Among(blocks_in_registers(space, &frames[..caller], &frames[caller])),
    })
}

/// What the allocator's last two frames have put in their registers, each taken for a chunk.
fn blocks_in_registers(space: &AddressSpace, allocator: &[Frame], caller: &Frame) -> Vec<u64> {
    const FREE_AND_ITS_WORKER: usize = 2;
    let header_size = CHUNK_HEADER_WORDS * space.arch().word;
    let mut blocks = Vec::new();
    for frame in allocator.iter().rev().take(FREE_AND_ITS_WORKER) {
        for (own, callers) in frame.registers.general.iter().zip(&caller.registers.general) {
            if let Some(chunk) = own
                && own != callers
            {
                blocks.push(chunk.wrapping_add(header_size));
            }
        }
    }
    blocks.sort_unstable();
    blocks.dedup();
    blocks
}
