//! The dominator tree, by the Semi-NCA algorithm of Georgiadis, Tarjan and Werneck.
//!
//! A node dominates another if every path from the starts to the other goes through it.

use super::Edges;
use crate::heap::BlockId;

/// The place of a node in the order of a depth-first search.
type Rank = u32;

/// Stands for all the starts together. The nodes have the ranks after it.
const TOP: Rank = 0;

pub(super) struct Dominators {
    /// The node of each rank after [`TOP`]. A node comes after those that dominate it.
    pub nodes: Vec<BlockId>,
    /// For each rank, that of its nearest dominator.
    pub nearest: Vec<Rank>,
}

pub(super) fn dominators(edges: &Edges, starts: &[BlockId]) -> Dominators {
    let Search { nodes, ranks, parents } = Search::of(edges, starts);
    let incoming = incoming(edges, &nodes, &ranks);
    let mut semi: Vec<Rank> = (0..parents.len() as Rank).collect();
    for start in starts {
        semi[ranks[*start as usize] as usize] = TOP;
    }

    let mut forest = Forest { ancestors: parents.clone(), least: semi.clone(), path: Vec::new() };
    for rank in (1..parents.len() as Rank).rev() {
        let candidates = incoming.of(rank).iter().map(|from| forest.least_above(*from, rank));
        let least = candidates.fold(semi[rank as usize], Rank::min);
        semi[rank as usize] = least;
        forest.least[rank as usize] = least;
    }

    let mut nearest = parents;
    for rank in 1..nearest.len() {
        while nearest[rank] > semi[rank] {
            nearest[rank] = nearest[nearest[rank] as usize];
        }
    }
    Dominators { nodes, nearest }
}

struct Search {
    nodes: Vec<BlockId>,
    /// Of each node; [`TOP`] if it was not reached.
    ranks: Vec<Rank>,
    /// By rank.
    parents: Vec<Rank>,
}

impl Search {
    fn of(edges: &Edges, starts: &[BlockId]) -> Self {
        let mut search =
            Self { nodes: Vec::new(), ranks: vec![TOP; edges.node_count()], parents: vec![TOP] };
        let mut pending = vec![(TOP, starts.iter())];
        while let Some((parent, targets)) = pending.last_mut() {
            let Some(&node) = targets.find(|node| search.ranks[**node as usize] == TOP) else {
                pending.pop();
                continue;
            };
            let rank = search.parents.len() as Rank;
            search.ranks[node as usize] = rank;
            search.nodes.push(node);
            search.parents.push(*parent);
            pending.push((rank, edges.of(node).iter()));
        }
        search
    }
}

/// The edges turned around, between ranks.
fn incoming(edges: &Edges, nodes: &[BlockId], ranks: &[Rank]) -> Edges {
    let all = || {
        let sources = (1..).zip(nodes);
        sources.flat_map(|(from, node)| edges.of(*node).iter().map(move |to| (from, *to)))
    };
    // Each rank's entry first counts its edges, then marks their end, and at last their start.
    let mut starts = vec![0; nodes.len() + 2];
    all().for_each(|(_, to)| starts[ranks[to as usize] as usize] += 1);
    let mut end = 0;
    for entry in &mut starts {
        end += *entry;
        *entry = end;
    }
    let mut targets = vec![TOP; end as usize];
    for (from, to) in all() {
        let entry = &mut starts[ranks[to as usize] as usize];
        *entry -= 1;
        targets[*entry as usize] = from;
    }
    Edges { starts, targets }
}

/// The tree of the search, whose paths are shortened as they are walked.
struct Forest {
    ancestors: Vec<Rank>,
    /// The least semidominator between a rank and its ancestor.
    least: Vec<Rank>,
    path: Vec<Rank>,
}

impl Forest {
    /// The least semidominator from `rank` up to the ranks not above `current`, or else `rank`.
    fn least_above(&mut self, rank: Rank, current: Rank) -> Rank {
        if rank <= current {
            return rank;
        }
        let mut upper = rank;
        while self.ancestors[upper as usize] > current {
            self.path.push(upper);
            upper = self.ancestors[upper as usize];
        }
        while let Some(lower) = self.path.pop() {
            self.least[lower as usize] = self.least[lower as usize].min(self.least[upper as usize]);
            self.ancestors[lower as usize] = self.ancestors[upper as usize];
            upper = lower;
        }
        self.least[rank as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::super::NO_BLOCK;
    use super::*;

    const NODES: u32 = 14;

    fn random_edges(random: &mut fastrand::Rng) -> Edges {
        let mut edges = Edges { starts: vec![0], targets: Vec::new() };
        for _ in 0..NODES {
            for _ in 0..random.u32(0..4) {
                edges.targets.push(random.u32(0..NODES));
            }
            edges.starts.push(edges.targets.len() as u32);
        }
        edges
    }

    #[test]
    fn a_node_dominates_what_is_cut_off_without_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (edges, starts) = (random_edges(&mut random), [0, random.u32(0..NODES)]);
            let Dominators { nodes, nearest } = dominators(&edges, &starts);
            for (removed_rank, removed) in (1..).zip(&nodes) {
                let mut parents = vec![NO_BLOCK; NODES as usize];
                parents[*removed as usize] = *removed;
                edges.spread(starts, &mut parents, &mut Vec::new());

                for (rank, node) in (1..).zip(&nodes).filter(|(_, node)| *node != removed) {
                    let above = |rank: &Rank| (*rank != TOP).then(|| nearest[*rank as usize]);
                    let mut chain = std::iter::successors(Some(rank), above);
                    let is_cut_off = parents[*node as usize] == NO_BLOCK;
                    assert_eq!(chain.any(|rank| rank == removed_rank), is_cut_off);
                }
            }
        }
    }
}
