//! One pass over all the memory that can hold objects, on all cores.

mod absence;
mod plan;
mod pointers;
mod regions;
mod signs;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

pub use absence::absence;
use plan::{Origin, Part};
pub use pointers::each_pointer;
use regions::{Region, regions};

use super::Memory;
use crate::debuggee::headers::PAGE;
use crate::debuggee::ranges;
use crate::heap::Piece;
use crate::host::progress::Progress;
use crate::image::AddressSpace;
use crate::locked;

pub struct Scanned<State> {
    /// One for each thread.
    pub states: Vec<State>,
    /// How many bytes could not be read.
    pub unread: u64,
}

/// Gives each thread a state from `start`, and its share of the pieces in address order.
pub fn scan<State: Send>(
    memory: &Memory,
    start: impl Fn() -> State + Sync,
    visit: impl Fn(&mut State, &Piece) + Sync,
) -> Scanned<State> {
    scan_regions(memory, &regions(memory), start, visit)
}

/// Like [`scan`], but only within some ranges, which are sorted and disjoint.
pub fn scan_within<State: Send>(
    memory: &Memory,
    wanted: &[Range<u64>],
    start: impl Fn() -> State + Sync,
    visit: impl Fn(&mut State, &Piece) + Sync,
) -> Scanned<State> {
    let mut within = Vec::new();
    for Region { range, kind } in regions(memory) {
        within.extend(ranges::inside(&range, wanted).map(|range| Region { range, kind }));
    }
    scan_regions(memory, &within, start, visit)
}

fn scan_regions<State: Send>(
    memory: &Memory,
    regions: &[Region],
    start: impl Fn() -> State + Sync,
    visit: impl Fn(&mut State, &Piece) + Sync,
) -> Scanned<State> {
    let size_of = |parts: &[Part]| parts.iter().map(|part| ranges::size(&part.range)).sum();
    let parts = plan::parts(memory, regions);
    let progress = Progress::new("Scanning", size_of(&parts));
    let unread = AtomicU64::new(0);
    let batches = Mutex::new(plan::batches(&parts));
    let next_batch = || locked(&batches).next();

    let states = on_all_cores(|| {
        let mut state = start();
        let mut buffer = Vec::new();
        while let Some(batch) = next_batch() {
            for part in batch {
                let missed =
                    read(memory.space, part, &mut buffer, |piece| visit(&mut state, piece));
                if missed > 0 && part.origin != Origin::DebuggeeIfReadable {
                    unread.fetch_add(missed, Ordering::Relaxed);
                }
            }
            progress.advance(size_of(batch));
        }
        state
    });
    Scanned { states, unread: unread.into_inner() }
}

/// Runs `work` once on each core. It does not use rayon's threads, since a visit may wait for
/// debug info that those are reading.
fn on_all_cores<Output: Send>(work: impl Fn() -> Output + Sync) -> Vec<Output> {
    std::thread::scope(|scope| {
        let others: Vec<_> =
            (1..rayon::current_num_threads()).map(|_| scope.spawn(&work)).collect();
        let own = work();
        let joined = others.into_iter().map(|other| other.join().expect("a scan does not panic"));
        joined.chain([own]).collect()
    })
}

/// Visits a part in one piece if it can, and else page by page. Returns how many of its bytes
/// could not be read.
fn read(
    space: &AddressSpace,
    part: &Part,
    buffer: &mut Vec<u8>,
    mut visit: impl FnMut(&Piece),
) -> u64 {
    let range = &part.range;
    if part.origin == Origin::ModuleFile {
        let bytes = space.bytes(range.clone());
        if !bytes.is_empty() {
            visit(&Piece::new(space, range.start, &bytes));
        }
        return ranges::size(range) - bytes.len() as u64;
    }

    let length = ranges::size(range) as usize;
    if let Some(bytes) = space.debuggee().borrow(range.start).and_then(|held| held.get(..length)) {
        visit(&Piece::new(space, range.start, bytes));
        return 0;
    }

    if buffer.len() < length {
        buffer.resize(length, 0);
    }
    let buffer = &mut buffer[..length];
    if space.read(range.start, buffer).is_ok() {
        visit(&Piece::new(space, range.start, buffer));
        return 0;
    }

    let mut unread = 0;
    for (start, page) in range.clone().step_by(PAGE as usize).zip(buffer.chunks_mut(PAGE as usize))
    {
        match space.read(start, page) {
            Ok(()) => visit(&Piece::new(space, start, page)),
            Err(_) => unread += page.len() as u64,
        }
    }
    unread
}
