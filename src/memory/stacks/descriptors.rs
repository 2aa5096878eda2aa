//! glibc's record of each thread that it has made, `struct pthread` in `nptl/descr.h`.
//!
//! The record says exactly where the thread's stack is, which mappings do not: the kernel joins
//! neighbouring ones, and from glibc 2.42 a guard is no mapping of its own. The records are on
//! three lists, for stacks in use, stacks that the program supplied, and stacks kept for reuse.
//! The offsets of the fields change between versions, so they are found by their values.

use std::collections::BTreeSet;
use std::ops::Range;

use tracing::debug;

use crate::debuggee::headers::PAGE;
use crate::image::{AddressSpace, Module};
use crate::memory::thread_locals;

/// The heads of the lists are in the loader from glibc 2.34, and in libpthread before that.
const LOADER_NAMES: [&str; 4] = ["ld-linux", "ld-2.", "ld.so", "ld64.so"];
const THREAD_LIBRARY_NAME: &str = "libpthread";
/// How much of one data segment is searched for them. A static program's can be vast.
const MAX_SEARCHED: u64 = 16 << 20;
/// More than the kernel's default limit on threads allows.
const MAX_THREADS: usize = 1 << 20;

/// The record has about 2,300 bytes on 64-bit targets, so this much from `list` covers its rest.
const BYTES_FROM_LINKS: usize = 2048;
/// `tid` follows the two links.
const WORDS_BEFORE_ID: usize = 2;
/// `specific_1stblock` has 32 entries of two words. The word after it, `specific[0]`, points at it.
const FIRST_KEY_BLOCK_WORDS: usize = 64;
/// `tcbhead_t` comes before the links. It is largest on x86-64, with 704 bytes.
const MAX_HEADER_SIZE: u64 = 1024;
/// `PTHREAD_STACK_MIN` is at least this.
pub const LEAST_STACK_SIZE: u64 = 16 << 10;

pub struct Descriptor {
    /// The kernel's id of the thread. `None` once it has ended.
    pub thread: Option<u64>,
    /// The address of its `list` member.
    pub links: u64,
    /// Where the record starts, on targets whose thread pointer points there: x86 and s390x.
    pub thread_pointer: Option<u64>,
    /// From above the guard to the end of the record and the thread-local data. `None` for the
    /// first thread, whose stack is the kernel's.
    pub block: Option<Range<u64>>,
}

/// Empty for another C library, or where a dump lacks the lists.
pub fn find(space: &AddressSpace) -> Vec<Descriptor> {
    let mut descriptors = Vec::new();
    let mut seen = BTreeSet::new();
    for module in owners_of_lists(space) {
        for head in module.writable_segments().flat_map(|segment| list_heads(space, segment)) {
            follow_list(space, head, &mut seen, &mut descriptors);
        }
    }
    debug!("{} thread descriptors were found", descriptors.len());
    descriptors
}

/// The [`Descriptor::block`] of each thread that has not ended, whether or not the source lists it.
pub fn blocks_of_running_threads(space: &AddressSpace) -> Vec<Range<u64>> {
    let running = find(space).into_iter().filter(|descriptor| descriptor.thread.is_some());
    running.filter_map(|descriptor| descriptor.block).collect()
}

pub fn descriptor_of(space: &AddressSpace, thread: u64) -> Option<Descriptor> {
    find(space).into_iter().find(|descriptor| descriptor.thread == Some(thread))
}

fn owners_of_lists(space: &AddressSpace) -> impl Iterator<Item = &Module> {
    let is_loader =
        |module: &Module| LOADER_NAMES.iter().any(|name| module.name().starts_with(name));
    let is_static = !space.modules().iter().any(is_loader);
    space.modules().iter().filter(move |module| {
        is_loader(module)
            || module.name().starts_with(THREAD_LIBRARY_NAME)
            || (is_static && module.is_executable)
    })
}

/// The places in a segment that head a circular list whose members lie outside all modules.
fn list_heads(space: &AddressSpace, segment: Range<u64>) -> Vec<u64> {
    let arch = space.arch();
    let Some(start) = segment.start.checked_next_multiple_of(arch.word) else { return Vec::new() };
    let bytes = space.bytes(start..segment.end.min(start.saturating_add(MAX_SEARCHED)));

    let places = (start..).step_by(arch.word as usize);
    let heads = places.zip(arch.words(&bytes)).filter(|(head, first)| {
        let is_member = space.mapping_at(*first).is_some_and(|mapping| mapping.writable)
            && space.module_at(*first).is_none();
        is_member && space.pointer(first.wrapping_add(arch.word)) == Ok(*head)
    });
    heads.map(|(head, _)| head).collect()
}

/// Stops at the first member that is no descriptor, so another kind of list costs one read.
fn follow_list(
    space: &AddressSpace,
    head: u64,
    seen: &mut BTreeSet<u64>,
    descriptors: &mut Vec<Descriptor>,
) {
    let mut current = head;
    while let Ok(next) = space.pointer(current)
        && next != head
        && descriptors.len() < MAX_THREADS
        && seen.insert(next)
        && let Some(descriptor) = read(space, next)
    {
        descriptors.push(descriptor);
        current = next;
    }
}

/// The descriptor whose `list` member is at `links`, if there is one.
fn read(space: &AddressSpace, links: u64) -> Option<Descriptor> {
    let arch = space.arch();
    let words: Vec<_> = arch.words(&space.read_up_to(links, BYTES_FROM_LINKS)).collect();
    let address_of = |index: usize| links.wrapping_add(index as u64 * arch.word);
    let keys = (FIRST_KEY_BLOCK_WORDS..words.len())
        .find(|index| words[*index] == address_of(index - FIRST_KEY_BLOCK_WORDS))?;

    // The id becomes 0 when the thread ends, and -1 when it is joined.
    let Ok(id) = space.signed(address_of(WORDS_BEFORE_ID), size_of::<i32>() as u64) else {
        return None;
    };
    Some(Descriptor {
        thread: if id > 0 { Some(id as u64) } else { None },
        links,
        thread_pointer: start_of_header(space, links),
        block: words[keys..].array_windows().find_map(|fields| block_around(links, *fields)),
    })
}

/// Takes three words for `stackblock`, `stackblock_size` and `guardsize`, if they can be those.
fn block_around(links: u64, [start, size, guard_size]: [u64; 3]) -> Option<Range<u64>> {
    let end = start.checked_add(size)?;
    let bottom = start.checked_add(guard_size)?;
    // The first thread has a null `stackblock`, and the top of the kernel's stack as its size.
    let is_block = start >= PAGE
        && size >= LEAST_STACK_SIZE
        && guard_size.is_multiple_of(PAGE)
        && (bottom..end).contains(&links);
    // The record is at the top, or on Arm just below the thread-local data.
    (is_block && end - links <= thread_locals::MAX_SIZE + PAGE).then_some(bottom..end)
}

/// A `tcbhead_t` has its own address as its first and third words, `tcb` and `self`.
fn start_of_header(space: &AddressSpace, links: u64) -> Option<u64> {
    let arch = space.arch();
    let lowest = links.checked_sub(MAX_HEADER_SIZE)?;
    let words: Vec<_> = arch.words(&space.bytes(lowest..links)).collect();
    let mut places = (lowest..links).step_by(arch.word as usize).zip(words.array_windows());
    let (address, _) =
        places.find(|(address, [tcb, _dtv, own])| tcb == address && own == address)?;
    Some(address)
}
