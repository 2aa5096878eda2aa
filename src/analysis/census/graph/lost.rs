//! Sharing out the lost blocks among *leaders*: those that nothing points at, and one block of each
//! cycle that nothing outside it points at.

use super::objects::{ClassId, Objects};
use super::{Graph, NO_BLOCK, path_to};
use crate::abi::Program;
use crate::heap::BlockId;
use crate::memory::instance::may_be_vptr;

/// Each step of a search waits for memory. The searches from so many leaders wait together.
const LEADERS_AT_ONCE: usize = 256;

/// A leader and what it keeps.
pub(super) struct Family<'a> {
    pub leader: BlockId,
    /// The leader first, and the nearest next. A block that several reach is in one family.
    pub blocks: &'a [BlockId],
    /// From the leader to the block that points back at it. Empty if there is no cycle.
    pub cycle: Vec<BlockId>,
}

/// `parents` are those of [`Graph::parents`], and get the paths from the leaders. `objects` covers
/// the lost blocks.
pub(super) fn each_family(
    program: &Program,
    graph: &Graph,
    objects: &Objects,
    parents: &mut [BlockId],
    mut visit: impl FnMut(Family, &dyn Fn(BlockId) -> Option<ClassId>),
) {
    let mut classes = vec![None; parents.len()];
    for (block, class) in objects.named_blocks() {
        classes[block as usize] = std::num::NonZeroU32::new(class + 1);
    }
    let class_of = |block: BlockId| classes[block as usize].map(|class| class.get() - 1);

    let mut blocks = Vec::new();
    let mut families = vec![Vec::new(); LEADERS_AT_ONCE];
    for leaders in unreferenced(graph, parents).chunks(LEADERS_AT_ONCE) {
        graph.edges.spread(leaders.iter().copied(), parents, &mut blocks);
        share_out(&blocks, parents, &mut families);
        for (&leader, family) in leaders.iter().zip(&mut families) {
            visit(Family { leader, blocks: family, cycle: Vec::new() }, &class_of);
            family.clear();
        }
    }

    // Whatever is left hangs from a cycle.
    let mut passes_object = vec![false; parents.len()];
    // Only a later start can reach an earlier one, so whatever is still left leads.
    for leader in starts(graph, objects, parents).into_iter().rev() {
        graph.edges.spread([leader], parents, &mut blocks);
        let Some((_, kept)) = blocks.split_first() else { continue };

        for &block in kept {
            let parent = parents[block as usize] as usize;
            passes_object[block as usize] = passes_object[parent] || class_of(block).is_some();
        }
        let closing = || kept.iter().filter(|block| graph.edges.of(**block).contains(&leader));
        let last = closing().find(|block| passes_object[**block as usize]).or_else(|| {
            let is_object = class_of(leader).is_some();
            closing().find(|block| !is_object || points_at_whole(program, graph, **block, leader))
        });
        let cycle = last.map(|last| path_to(parents, *last)).unwrap_or_default();
        visit(Family { leader, blocks: &blocks, cycle }, &class_of);
    }
}

/// Adds each block that one search has `reached` to the family of the start that it came from.
fn share_out(reached: &[BlockId], parents: &[BlockId], families: &mut [Vec<BlockId>]) {
    let mut family_at = Vec::with_capacity(reached.len());
    // The starts come first, and the other blocks in the order of their parents.
    let mut parent_at = 0;
    for (position, &block) in reached.iter().enumerate() {
        let parent = parents[block as usize];
        let family = if parent == block {
            position
        } else {
            while reached[parent_at] != parent {
                parent_at += 1;
            }
            family_at[parent_at]
        };
        family_at.push(family);
        families[family].push(block);
    }
}

/// The lost blocks that no block points at.
fn unreferenced(graph: &Graph, parents: &[BlockId]) -> Vec<BlockId> {
    let mut is_pointed_at = vec![false; parents.len()];
    for target in &graph.edges.targets {
        is_pointed_at[*target as usize] = true;
    }
    let leads =
        |block: &BlockId| parents[*block as usize] == NO_BLOCK && !is_pointed_at[*block as usize];
    (0..parents.len() as BlockId).filter(leads).collect()
}

/// Blocks from which all lost ones are reached, none from an earlier one. Objects come first, so
/// that one of them leads its cycle.
fn starts(graph: &Graph, objects: &Objects, parents: &mut [BlockId]) -> Vec<BlockId> {
    let (mut starts, mut reached, mut all_reached) = (Vec::new(), Vec::new(), Vec::new());
    let named = objects.named_blocks().map(|(block, _)| block);
    for block in named.chain(0..parents.len() as BlockId) {
        if parents[block as usize] == NO_BLOCK {
            graph.edges.spread([block], parents, &mut reached);
            starts.push(block);
            all_reached.extend_from_slice(&reached);
        }
    }
    // This was only a trial.
    for block in all_reached {
        parents[block as usize] = NO_BLOCK;
    }
    starts
}

/// The nodes of a list or a map point back at their container, which is a member. That is no cycle
/// of owners, as a pointer to the object itself or to one of its bases may be.
fn points_at_whole(program: &Program, graph: &Graph, holder: BlockId, object: BlockId) -> bool {
    let space = &program.space;
    let is_at_vptr = |value: u64| space.word(value).is_ok_and(|word| may_be_vptr(program, word));
    graph.pointers(space, holder, object).any(|(_, value)| is_at_vptr(value))
}
