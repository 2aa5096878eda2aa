//! The bytes that each class keeps alive: those that would be lost without one of its objects.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Graph;
use super::dominators::{Dominators, dominators};
use super::lost::each_family;
use super::objects::Objects;
use crate::abi::Program;
use crate::memory::Memory;
use crate::report::census::Census;
use crate::report::graph::NoGraph;

/// Adds the figure to each class of a census, and ranks them by it.
pub fn add_retained(
    program: &Program,
    memory: &Memory,
    census: &mut Census,
) -> Result<(), NoGraph> {
    let by_class = retained(program, memory)?;
    for count in &mut census.classes {
        count.retained = Some(by_class.get(&count.class).copied().unwrap_or(0));
    }
    census.classes.sort_by_key(|count| Reverse(count.retained));
    Ok(())
}

/// By the name of the class. Its own blocks are included, and each block counts once for a class.
fn retained(program: &Program, memory: &Memory) -> Result<HashMap<String, u64>, NoGraph> {
    let graph = Graph::of(program, memory)?;
    let objects = Objects::find(program, memory, &graph.blocks, |_| true);
    let mut starts: Vec<_> = graph.roots.iter().map(|root| root.target).collect();
    // A lost object fills the heap all the same.
    each_family(program, &graph, &objects, &mut graph.parents(), |family, _| {
        starts.push(family.leader);
    });
    let Dominators { nodes, nearest } = dominators(&graph.edges, &starts);

    let sizes = nodes.iter().map(|block| graph.blocks.size(*block));
    let mut bytes: Vec<u64> = [0].into_iter().chain(sizes).collect();
    let mut descendants = vec![1_u32; nearest.len()];
    for rank in (1..nearest.len()).rev() {
        bytes[nearest[rank] as usize] += bytes[rank];
        descendants[nearest[rank] as usize] += descendants[rank];
    }

    let places = places_in_tree(&nearest, &descendants);
    let mut rank_of = vec![0; graph.edges.node_count()];
    (1..).zip(&nodes).for_each(|(rank, block)| rank_of[*block as usize] = rank);
    let mut instances: Vec<(_, u32)> =
        objects.named_blocks().map(|(block, class)| (class, rank_of[block as usize])).collect();
    instances.sort_by_cached_key(|(class, rank)| (*class, places[*rank as usize]));

    let mut by_class = HashMap::new();
    for of_class in instances.chunk_by(|left, right| left.0 == right.0) {
        let (mut total, mut counted_until) = (0, 0);
        for rank in of_class.iter().map(|(_, rank)| *rank as usize) {
            if places[rank] >= counted_until {
                total += bytes[rank];
                counted_until = places[rank] + descendants[rank];
            }
        }
        by_class.insert(objects.name(of_class[0].0).to_owned(), total);
    }
    Ok(by_class)
}

/// Numbers the ranks so that each is directly followed by all that it dominates.
fn places_in_tree(nearest: &[u32], descendants: &[u32]) -> Vec<u32> {
    let mut places = vec![0; nearest.len()];
    let mut next_free = vec![1; nearest.len()];
    for rank in 1..nearest.len() {
        let above = nearest[rank] as usize;
        places[rank] = next_free[above];
        next_free[above] += descendants[rank];
        next_free[rank] = places[rank] + 1;
    }
    places
}
