//! The lost blocks, grouped by what owns them.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::super::coverage::coverage;
use super::lost::{Family, each_family};
use super::objects::{ClassId, Objects};
use super::steps::Paths;
use super::{Graph, NO_BLOCK};
use crate::abi::Program;
use crate::debuggee::ranges;
use crate::heap::{BlockId, is_lost_by_allocator};
use crate::memory::Memory;
use crate::report::census::ScanGap;
use crate::report::graph::{Group, GroupKind, Leaks, LostClass, NoGraph};
use crate::report::{Address, SCHEMA};

/// What the families of one group have in common.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Owner {
    Object(ClassId),
    /// The classes on the way, sorted and each once.
    Cycle(Vec<ClassId>),
    /// A plain block, and the nearest class that it keeps.
    BlockBefore(ClassId),
    /// A plain block of this size, which keeps no object.
    Block(u64),
}

#[derive(Default)]
struct Tally {
    families: u64,
    blocks: u64,
    bytes: u64,
    /// The largest family is the example.
    example_bytes: u64,
    example_leader: BlockId,
    example_cycle: Vec<BlockId>,
}

/// Describes the `limit` largest groups.
pub fn leaks(program: &Program, memory: &Memory, limit: usize) -> Result<Leaks, NoGraph> {
    let graph = Graph::of(program, memory)?;
    let mut parents = graph.parents();
    let is_lost = |block: BlockId| parents[block as usize] == NO_BLOCK;
    let mut objects = Objects::find(program, memory, &graph.blocks, is_lost);
    objects.all.retain(|&(block, class)| {
        let is_allocators = is_lost_by_allocator(&objects.classes[class as usize].name);
        if is_allocators {
            parents[block as usize] = block;
        }
        !is_allocators
    });

    let mut tallies: FxHashMap<Owner, Tally> = FxHashMap::default();
    each_family(program, &graph, &objects, &mut parents, |family, class_of| {
        tallies.entry(owner_of(&graph, &family, class_of)).or_default().add(&graph, family);
    });
    let mut tallies: Vec<_> = tallies.into_iter().collect();
    tallies.sort_by_cached_key(|(owner, tally)| (Reverse(tally.bytes), owner.clone()));

    let paths = Paths { program, memory, graph: &graph, objects: &objects };
    let largest = tallies.iter().take(limit);
    let groups: Vec<_> = largest.map(|(owner, tally)| group(&paths, owner, tally)).collect();
    let coverage = coverage(program, memory, vec![ScanGap::Unread(graph.unread)]);
    Ok(Leaks {
        schema: SCHEMA,
        classes: lost_classes(&objects),
        more: tallies.len() - groups.len(),
        groups,
        lost_blocks: tallies.iter().map(|(_, tally)| tally.blocks).sum(),
        lost_bytes: tallies.iter().map(|(_, tally)| tally.bytes).sum(),
        total_blocks: graph.blocks.ranges().len() as u64,
        total_bytes: ranges::total_size(graph.blocks.ranges()),
        partial: coverage.is_partial,
        limits: coverage.limits,
    })
}

fn owner_of(
    graph: &Graph,
    family: &Family,
    class_of: &dyn Fn(BlockId) -> Option<ClassId>,
) -> Owner {
    let mut on_cycle: Vec<_> = family.cycle.iter().filter_map(|block| class_of(*block)).collect();
    on_cycle.sort_unstable();
    on_cycle.dedup();
    // A cycle of plain blocks is most often a list or a tree.
    if !on_cycle.is_empty() {
        return Owner::Cycle(on_cycle);
    }
    if let Some(class) = class_of(family.leader) {
        return Owner::Object(class);
    }
    let nearest = family.blocks.iter().find_map(|block| class_of(*block));
    nearest.map_or_else(|| Owner::Block(graph.blocks.size(family.leader)), Owner::BlockBefore)
}

impl Tally {
    fn add(&mut self, graph: &Graph, family: Family) {
        let bytes = family.blocks.iter().map(|block| graph.blocks.size(*block)).sum();
        self.families += 1;
        self.blocks += family.blocks.len() as u64;
        self.bytes += bytes;
        if bytes >= self.example_bytes {
            self.example_bytes = bytes;
            self.example_leader = family.leader;
            self.example_cycle = family.cycle;
        }
    }
}

fn group(paths: &Paths, owner: &Owner, tally: &Tally) -> Group {
    let leader = tally.example_leader;
    let (kind, class) = match owner {
        Owner::Object(class) => (GroupKind::Object, Some(*class)),
        Owner::Cycle(_) => (GroupKind::Cycle, paths.objects.class_of(leader)),
        Owner::BlockBefore(class) => (GroupKind::Block, Some(*class)),
        Owner::Block(_) => (GroupKind::Block, None),
    };
    let class = class.map(|class| paths.objects.name(class).to_owned());
    let cycle = if kind == GroupKind::Cycle { &tally.example_cycle[..] } else { &[] };
    Group {
        kind,
        count: tally.families,
        blocks: tally.blocks,
        bytes: tally.bytes,
        example: paths
            .main_object(leader)
            .map_or(paths.plain(leader).address, |object| Address(object.top)),
        example_block_size: paths.graph.blocks.size(leader),
        cycle: paths.steps(cycle, leader),
        class,
    }
}

fn lost_classes(objects: &Objects) -> Vec<LostClass> {
    let mut counts = vec![0; objects.classes.len()];
    for (_, class) in &objects.all {
        counts[*class as usize] += 1;
    }
    let counted = objects.classes.iter().zip(counts).filter(|(_, count)| *count > 0);
    let mut classes: Vec<_> = counted
        .map(|(class, objects)| LostClass {
            class: class.name.clone(),
            objects,
            bytes: class.size.saturating_mul(objects),
        })
        .collect();
    classes.sort_by_key(|class| Reverse(class.bytes));
    classes
}
