//! What keeps an object alive.

use super::super::coverage::coverage;
use super::lost::each_family;
use super::objects::Objects;
use super::steps::Paths;
use super::{Graph, NO_BLOCK, path_to, root};
use crate::abi::Program;
use crate::heap::{BlockId, Storage};
use crate::memory::Memory;
use crate::memory::instance::instance_at;
use crate::report::census::ScanGap;
use crate::report::graph::{NoGraph, Root, Step, Why};
use crate::report::{Address, Limits, SCHEMA};

/// `address` is readable, and not known to be freed.
pub fn why(program: &Program, memory: &Memory, address: u64) -> Result<Why, NoGraph> {
    // Any block can be asked about, also one that has no polymorphic object.
    let (top, class) = match instance_at(program, address) {
        Ok(object) => (object.top, Some(object.label())),
        Err(_) => (address, None),
    };
    let mut report = Why {
        schema: SCHEMA,
        address: Address(top),
        root: None,
        path: Vec::new(),
        cycle: Vec::new(),
        partial: false,
        limits: Limits::default(),
    };
    let last_step = Step { address: Address(top), class, member: None, blocks: 1 };

    let graph = Graph::of(program, memory)?;
    match graph.blocks.around(address) {
        Some(block) => add_path(program, memory, &graph, block, &mut report),
        None if memory.heap.storage(address) == Storage::InUse || memory.heap.manages(address) => {
            return Err(NoGraph::NotInBlock(Address(address)));
        }
        // What is outside the heap needs nothing to hold it.
        None => {
            let place = root::place_of(&program.space, top);
            let own = root::describe(program, memory, place);
            report.root = Some(Root { is_the_object: true, ..own });
        }
    }
    report.path.push(last_step);

    let coverage = coverage(program, memory, vec![ScanGap::Unread(graph.unread)]);
    Ok(Why { partial: coverage.is_partial, limits: coverage.limits, ..report })
}

fn add_path(program: &Program, memory: &Memory, graph: &Graph, block: BlockId, report: &mut Why) {
    let mut parents = graph.parents();
    let is_held = parents[block as usize] != NO_BLOCK;
    let objects = if is_held {
        let mut path = path_to(&parents, block);
        path.sort_unstable();
        Objects::find(program, memory, &graph.blocks, |block| path.binary_search(&block).is_ok())
    } else {
        Objects::find(program, memory, &graph.blocks, |block| parents[block as usize] == NO_BLOCK)
    };
    let paths = Paths { program, memory, graph, objects: &objects };

    if !is_held {
        each_family(program, graph, &objects, &mut parents, |family, _| {
            if family.blocks.contains(&block) {
                report.cycle = paths.steps(&family.cycle, family.leader);
            }
        });
    }
    let path = path_to(&parents, block);
    report.path = paths.steps(&path[..path.len() - 1], block);
    report.root = root::most_telling(program, memory, &graph.roots, path[0]);
}
