//! One pass over all the memory that can hold objects, on all cores.

mod pointers;
mod regions;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

pub use pointers::each_pointer;
use regions::Plan;

use super::Memory;
use crate::debuggee::headers::PAGE;
use crate::heap::Piece;
use crate::host::progress::Progress;
use crate::image::AddressSpace;
use crate::locked;

/// Small enough to stay in the cache after it is copied from a process.
const PIECE_SIZE: u64 = 512 << 10;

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
    let plan = Plan::new(memory.space, &memory.heap);
    let progress = Progress::new("Scanning", plan.size());
    let unread = AtomicU64::new(plan.absent);
    let pieces = Mutex::new(plan.ranges.iter().flat_map(cut_into_pieces));
    let next_piece = || locked(&pieces).next();

    let states = on_all_cores(|| {
        let mut state = start();
        let mut buffer = Vec::new();
        while let Some(range) = next_piece() {
            let missed = read(memory.space, &range, &mut buffer, |piece| visit(&mut state, piece));
            unread.fetch_add(missed, Ordering::Relaxed);
            progress.advance(range.end - range.start);
        }
        state
    });
    Scanned { states, unread: unread.into_inner() }
}

fn cut_into_pieces(range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts = range.clone().step_by(PIECE_SIZE as usize);
    starts.map(|start| start..range.end.min(start.saturating_add(PIECE_SIZE)))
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

/// Visits a range in one piece if it can, and else page by page. Returns how many of its bytes
/// could not be read.
fn read(
    space: &AddressSpace,
    range: &Range<u64>,
    buffer: &mut Vec<u8>,
    mut visit: impl FnMut(&Piece),
) -> u64 {
    let length = (range.end - range.start) as usize;
    if let Some(bytes) = space.debuggee().borrow(range.start).and_then(|held| held.get(..length)) {
        visit(&Piece::new(space, range.start, bytes));
        return 0;
    }

    buffer.resize(length, 0);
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
