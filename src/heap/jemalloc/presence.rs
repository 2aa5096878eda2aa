//! Which module has jemalloc in it. That may be any, as it is often linked statically.

use super::layout::{PAGE, WORD};
use crate::debuggee::ranges;
use crate::image::{AddressSpace, Module};

/// Each thread remembers so many leaves of the page map (`rtree_ctx_t`).
const REMEMBERED_LEAVES: usize = 24;
/// Each of those starts as `RTREE_LEAFKEY_INVALID` and a null pointer.
const NO_LEAF: [u64; 2] = [1, 0];

/// No version of `tsd_t` is smaller.
const MIN_THREAD_LOCALS: u64 = 1024;
/// The first values of thread-local variables are searched this far.
pub const MAX_THREAD_LOCALS: u64 = 1 << 20;
/// The root of the page map alone takes this much.
const MIN_GLOBALS: u64 = 256 << 10;

/// Whether a module is jemalloc and nothing else.
pub fn is_library(module: &Module) -> bool {
    module.name().starts_with("libjemalloc")
}

pub fn has_jemalloc(space: &AddressSpace, module: &Module) -> bool {
    is_library(module) || has_thread_state(space, module)
}

/// Linkers put the first values of thread-local variables at the start of the writable data.
fn has_thread_state(space: &AddressSpace, module: &Module) -> bool {
    let thread_locals = module.thread_local_size();
    if thread_locals < MIN_THREAD_LOCALS {
        return false;
    }
    let segments: Vec<_> = module.writable_segments().collect();
    if ranges::total_size(&segments) < MIN_GLOBALS {
        return false;
    }

    let no_leaves = NO_LEAF.repeat(REMEMBERED_LEAVES);
    let pattern: Vec<u8> = no_leaves.into_iter().flat_map(u64::to_le_bytes).collect();
    let start = segments[0].start - segments[0].start % WORD;
    let end = start.saturating_add(thread_locals.min(MAX_THREAD_LOCALS) + PAGE);
    memchr::memmem::find(&space.bytes(start..end), &pattern).is_some()
}
