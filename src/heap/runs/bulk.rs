//! What a pass over all memory asks of the runs.

use rayon::prelude::*;

use super::{Contents, Found, Run, RunReader};
use crate::heap::free_blocks::Unsorted;
use crate::heap::{FreeBlocks, Hit, Piece, Placement};

/// So many runs are one thread's share at a time.
const RUNS_AT_ONCE: usize = 256;

pub fn free_blocks<'a>(
    reader: &impl RunReader<'a>,
    runs: &Found<Run>,
    cached: &Found<u64>,
) -> FreeBlocks {
    let of_some = |runs: &[Run]| {
        let mut free = Unsorted::default();
        for run in runs {
            add_free_blocks(reader, run, &cached.items, &mut free);
        }
        free
    };
    let shares = runs.items.par_chunks(RUNS_AT_ONCE).map(of_some);
    let mut free = shares.reduce(Unsorted::default, Unsorted::joined);
    free.is_partial |= runs.gap.is_some();
    free.sorted()
}

fn add_free_blocks<'a>(
    reader: &impl RunReader<'a>,
    run: &Run,
    cached: &[u64],
    free: &mut Unsorted,
) {
    let Contents::Blocks { size, .. } = run.contents else {
        return free.ranges.push(run.range.clone());
    };
    let Found { items: mut starts, gap } = reader.free_in(run);
    let from_run = &cached[cached.partition_point(|start| *start < run.range.start)..];
    starts.extend(from_run.iter().take_while(|start| **start < run.range.end));
    starts.sort_unstable();
    free.ranges.extend(starts.into_iter().map(|start| start..start.saturating_add(size)));
    free.is_partial |= gap.is_some();
}

/// `kinds` is the number of kinds of hits.
pub fn place(runs: &[Run], piece: &Piece, kinds: usize, hits: &mut [Hit]) {
    let mut ahead = &runs[runs.partition_point(|run| run.range.end <= piece.range().start)..];
    // The smallest block that each kind has been seen to start.
    let mut usual_sizes = vec![u32::MAX; kinds];
    for hit in hits {
        while let [run, rest @ ..] = ahead
            && run.range.end <= hit.address
        {
            ahead = rest;
        }
        if let Some(Run { range, contents: Contents::Blocks { size, .. } }) = ahead.first()
            && hit.address >= range.start
            && (hit.address - range.start).is_multiple_of(*size)
            && let Ok(usable) = u32::try_from(*size)
        {
            let usual = &mut usual_sizes[hit.kind];
            let is_usual = *usual == usable;
            *usual = usable.min(*usual);
            hit.placement = if is_usual {
                Placement::StartsUsualBlock
            } else {
                Placement::StartsBlock { usable }
            };
        }
    }
}
