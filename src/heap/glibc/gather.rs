//! Following every free list to its end, on all cores.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use tracing::debug;

use super::arena::Arena;
use super::chunk::Chunks;
use super::lists::{self, Broken, Direction, Step, Walk};
use super::tcache::Tcache;
use crate::heap::free_blocks::{FreeBlocks, Unsorted};
use crate::locked;

/// A longer bin is worth a second thread.
const SHORT_BIN: usize = 4096;

/// Multiplying by 2^64 divided by the golden ratio spreads addresses evenly over the top bits.
const FIBONACCI_HASH: u64 = 0x9e37_79b9_7f4a_7c15;
/// One block in 256 is a meeting point: those whose hash starts with this many zeros.
const MEETING_POINT_BITS: u32 = 8;

enum FreeList<'a> {
    Tcache { tcache: &'a Tcache, class: usize },
    Top(&'a Arena),
    FastBin { head: u64 },
    Bin { bin: u64 },
}

pub fn free_blocks(chunks: &Chunks, arenas: &[Arena], tcaches: &[Tcache]) -> FreeBlocks {
    let mut lists = Vec::new();
    for tcache in tcaches {
        lists.extend(tcache.filled_classes().map(|class| FreeList::Tcache { tcache, class }));
    }
    for arena in arenas.iter().filter(|arena| !arena.is_unused) {
        lists.push(FreeList::Top(arena));
        lists.extend(arena.fast_bins(chunks).map(|head| FreeList::FastBin { head }));
        lists.extend(arena.bins().map(|bin| FreeList::Bin { bin }));
    }

    let parts: Vec<_> = lists.par_iter().map(|list| list.blocks(chunks)).collect();
    parts.into_iter().fold(Unsorted::default(), Unsorted::joined).sorted()
}

/// Whether the fast bins and the bins have more chunks than this in all. Tcaches are short.
pub fn has_more_chunks_than(chunks: &Chunks, arenas: &[Arena], count: usize) -> bool {
    let lists = arenas.iter().filter(|arena| !arena.is_unused).flat_map(|arena| {
        let fast_bins = arena.fast_bins(chunks).map(|head| Walk::fast_bin(chunks, head));
        fast_bins.chain(arena.bins().map(|bin| Walk::bin(chunks, bin, Direction::Forward)))
    });
    lists.flatten().nth(count).is_some()
}

impl FreeList<'_> {
    fn blocks(&self, chunks: &Chunks) -> Unsorted {
        let blocks = match *self {
            Self::Tcache { tcache, class } => collect(tcache.list(chunks, class)),
            Self::Top(arena) => Unsorted {
                ranges: Vec::from_iter(lists::top(chunks, arena).map(|block| block.range)),
                is_partial: arena.top.is_empty(),
            },
            Self::FastBin { head } => collect(Walk::fast_bin(chunks, head)),
            Self::Bin { bin } => whole_bin(chunks, bin),
        };
        if blocks.is_partial {
            self.log_damage(blocks.ranges.len());
        }
        blocks
    }

    fn log_damage(&self, blocks_read: usize) {
        let (list, address) = match *self {
            Self::Tcache { tcache, .. } => ("list of the tcache", tcache.range.start),
            Self::Top(arena) => ("top chunk", arena.top.start),
            Self::FastBin { head } => ("fast bin", head),
            Self::Bin { bin } => ("bin", bin),
        };
        debug!(blocks_read, "the {list} at {address:#x} is damaged or not dumped");
    }
}

fn collect(steps: impl IntoIterator<Item = Step>) -> Unsorted {
    let mut blocks = Unsorted::default();
    for step in steps {
        match step {
            Ok(block) => blocks.ranges.push(block.range),
            Err(Broken) => blocks.is_partial = true,
        }
    }
    blocks
}

/// Each step along a bin waits for memory, so two threads start from the two ends of a long one.
fn whole_bin(chunks: &Chunks, bin: u64) -> Unsorted {
    let mut forward = Walk::bin(chunks, bin, Direction::Forward);
    let start = collect(forward.by_ref().take(SHORT_BIN));
    if forward.next().is_none() {
        return start;
    }

    let meeting = Meeting::default();
    let walk = |direction| {
        collect(Walk::bin(chunks, bin, direction).take_while(|step| meeting.goes_on_to(step)))
    };
    let (front, back) = rayon::join(|| walk(Direction::Forward), || walk(Direction::Backward));
    front.joined(back)
}

/// Tells two walks towards each other when they have covered a bin. They may overlap a little.
#[derive(Default)]
struct Meeting {
    /// The meeting points that either walk has taken.
    passed: Mutex<HashSet<u64>>,
    has_happened: AtomicBool,
}

impl Meeting {
    /// Whether a walk should take this step. A meeting point that it announces, it always takes.
    #[inline]
    fn goes_on_to(&self, step: &Step) -> bool {
        let Ok(block) = step else { return true };
        if self.has_happened.load(Ordering::Relaxed) {
            return false;
        }

        let hash = block.range.start.wrapping_mul(FIBONACCI_HASH);
        let is_meeting_point = hash.leading_zeros() >= MEETING_POINT_BITS;
        if is_meeting_point && !locked(&self.passed).insert(block.range.start) {
            self.has_happened.store(true, Ordering::Relaxed);
            return false;
        }
        true
    }
}
