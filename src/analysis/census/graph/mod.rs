//! The heap as a graph: `why`, `leaks` and `census --retained`.
//!
//! Its nodes are the blocks in use, and any aligned word that points into a block is an edge. A
//! *root* is such a word outside the heap. A block that no root reaches is *lost*.

mod build;
mod dominators;
mod leaks;
mod lost;
mod objects;
mod retained;
mod root;
mod steps;
mod vector_ends;
mod why;

pub use leaks::leaks;
pub use retained::add_retained;
pub use why::why;

use crate::heap::{BlockId, Blocks};

/// Stands for "no block" in an array that has an entry for each.
const NO_BLOCK: BlockId = BlockId::MAX;

struct Graph {
    blocks: Blocks,
    edges: Edges,
    /// The most telling ones first.
    roots: Vec<root::Root>,
    /// How many bytes the scan could not read.
    unread: u64,
}

/// The edges of all nodes, one node's after the other's.
struct Edges {
    /// Where each node's edges start in `targets`, and where the last node's end.
    starts: Vec<u32>,
    targets: Vec<BlockId>,
}

impl Edges {
    fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    fn of(&self, node: BlockId) -> &[BlockId] {
        let node = node as usize;
        &self.targets[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    /// Goes breadth first from some nodes to all that have no parent yet, and gives them one. A
    /// start is its own parent. `reached` gets the nodes in the order in which they are met.
    fn spread(
        &self,
        starts: impl IntoIterator<Item = BlockId>,
        parents: &mut [BlockId],
        reached: &mut Vec<BlockId>,
    ) {
        reached.clear();
        for start in starts {
            if parents[start as usize] == NO_BLOCK {
                parents[start as usize] = start;
                reached.push(start);
            }
        }
        let mut next = 0;
        while let Some(&node) = reached.get(next) {
            for &target in self.of(node) {
                if parents[target as usize] == NO_BLOCK {
                    parents[target as usize] = node;
                    reached.push(target);
                }
            }
            next += 1;
        }
    }
}

impl Graph {
    /// For each block, the one before it on a shortest path from a root. [`NO_BLOCK`] if it is lost.
    fn parents(&self) -> Vec<BlockId> {
        let mut parents = vec![NO_BLOCK; self.edges.node_count()];
        let starts = self.roots.iter().map(|root| root.target);
        self.edges.spread(starts, &mut parents, &mut Vec::new());
        parents
    }
}

/// From the start that [`Edges::spread`] came from, to a node.
fn path_to(parents: &[BlockId], end: BlockId) -> Vec<BlockId> {
    let parent = |node: &BlockId| Some(parents[*node as usize]).filter(|parent| parent != node);
    let mut path: Vec<_> = std::iter::successors(Some(end), parent).collect();
    path.reverse();
    path
}
