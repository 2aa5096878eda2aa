//! Finding all edges and roots, in one pass over memory.

use std::sync::atomic::{AtomicU32, Ordering};

use super::root::{self, Root};
use super::vector_ends::VectorEnds;
use super::{Edges, Graph};
use crate::abi::Program;
use crate::heap::{BlockId, Blocks, Piece};
use crate::memory::Memory;
use crate::memory::scan::{Scanned, each_pointer, scan};
use crate::report::graph::NoGraph;

/// What one thread of the scan has met.
struct Share<'a> {
    /// The start of each piece, and the targets of the pointers in its blocks.
    targets: Vec<(u64, Vec<BlockId>)>,
    roots: Vec<Root>,
    vector_ends: VectorEnds<'a>,
}

impl Graph {
    pub(super) fn of(program: &Program, memory: &Memory) -> Result<Self, NoGraph> {
        let blocks = memory.heap.blocks_in_use().map_err(NoGraph::BlocksUnknown)?;
        let degrees: Vec<_> = (0..=blocks.ranges().len()).map(|_| AtomicU32::new(0)).collect();
        let start = || Share {
            targets: Vec::new(),
            roots: Vec::new(),
            vector_ends: VectorEnds::new(program, &blocks),
        };
        let Scanned { states: shares, unread } =
            scan(memory, start, |share, piece| share.add(memory, &blocks, &degrees, piece));

        let mut roots = root::in_registers(&program.space, &blocks);
        let mut pieces = Vec::new();
        for share in shares {
            roots.extend(share.roots);
            pieces.extend(share.targets);
        }
        roots.sort_unstable();
        let edges = joined(degrees, pieces)?;
        Ok(Self { blocks, edges, roots, unread })
    }
}

impl Share<'_> {
    fn add(&mut self, memory: &Memory, blocks: &Blocks, degrees: &[AtomicU32], piece: &Piece) {
        let mut pointers = Vec::new();
        let mut holder_at = blocks.ascending(piece.range().start);
        each_pointer(piece, &[blocks.span(), 0..0], |address, value| {
            pointers.push((address, holder_at(address), value));
        });
        // Each search waits for memory. In a loop of their own, the processor runs several at once.
        let found: Vec<_> = pointers.iter().map(|(_, _, value)| blocks.around(*value)).collect();

        let mut targets = Vec::new();
        let mut last_edge = None;
        for ((address, holder, value), target) in pointers.into_iter().zip(found) {
            let Some(target) = target else { continue };
            let Some(holder) = holder else {
                self.roots.extend(root::in_memory(memory, blocks, address, value, target));
                continue;
            };
            let adds_nothing = holder == target || last_edge == Some((holder, target));
            if !adds_nothing && !self.vector_ends.is_one(piece, holder, address, value, target) {
                degrees[holder as usize].fetch_add(1, Ordering::Relaxed);
                targets.push(target);
                last_edge = Some((holder, target));
            }
        }
        targets.shrink_to_fit();
        self.targets.push((piece.range().start, targets));
    }
}

/// Blocks are numbered in address order, so the pieces' targets are in order once the pieces are.
fn joined(degrees: Vec<AtomicU32>, mut pieces: Vec<(u64, Vec<BlockId>)>) -> Result<Edges, NoGraph> {
    let total: usize = pieces.iter().map(|(_, targets)| targets.len()).sum();
    if total >= u32::MAX as usize {
        return Err(NoGraph::TooLarge);
    }
    let mut end = 0;
    let start_of = |degree: AtomicU32| {
        let start = end;
        end += degree.into_inner();
        start
    };
    let starts = degrees.into_iter().map(start_of).collect();

    pieces.sort_unstable_by_key(|(start, _)| *start);
    let mut targets = Vec::with_capacity(total);
    pieces.into_iter().for_each(|(_, of_piece)| targets.extend(of_piece));
    Ok(Edges { starts, targets })
}
