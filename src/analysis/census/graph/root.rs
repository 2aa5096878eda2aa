//! Which pointers are roots, and what they are called.

use super::super::holder::function_of;
use crate::abi::Program;
use crate::analysis::describe;
use crate::analysis::source::variables::{global_at, local_at, local_in_register};
use crate::cpu;
use crate::debuggee::Registers;
use crate::heap::{BlockId, Blocks};
use crate::image::AddressSpace;
use crate::memory::{Memory, is_loaders_table, thread_with_local_at, threads};
use crate::report::Address;
use crate::report::graph::{self, RootKind};

/// Naming a root takes a walk up a stack, so only this many of a block's are named.
const MAX_COMPARED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Root {
    pub place: Place,
    pub target: BlockId,
}

/// Of two paths of one length, that from the earlier kind is shown, as it is less often stale.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Global(u64),
    OtherMemory(u64),
    Register { thread: u64, number: usize },
}

/// For a pointer that lies in no block in use.
pub(super) fn in_memory(
    memory: &Memory,
    blocks: &Blocks,
    address: u64,
    value: u64,
    target: BlockId,
) -> Option<Root> {
    let (space, heap) = (memory.space(), &memory.heap);
    if heap.manages(address) || heap.is_metadata(address) || heap.free_blocks().contains(address) {
        return None;
    }
    let is_unused = memory.stacks().iter().any(|stack| stack.is_unused_at(address));
    let counts = !is_unused || is_loaders_table(space, value, blocks.range(target));
    counts.then(|| Root { place: place_of(space, address), target })
}

pub(super) fn place_of(space: &AddressSpace, address: u64) -> Place {
    match space.module_at(address) {
        Some(_) => Place::Global(address),
        None => Place::OtherMemory(address),
    }
}

pub(super) fn in_registers(space: &AddressSpace, blocks: &Blocks) -> Vec<Root> {
    let mut roots = Vec::new();
    for thread in threads(space) {
        for (number, value) in thread.registers.general.into_iter().enumerate() {
            let place = Place::Register { thread: thread.id, number };
            let target = value.and_then(|value| blocks.around(space.arch().untagged(value)));
            roots.extend(target.map(|target| Root { place, target }));
        }
    }
    roots
}

/// Of the roots of one block, the one that is least likely to be a stale word.
pub(super) fn most_telling(
    program: &Program,
    memory: &Memory,
    roots: &[Root],
    block: BlockId,
) -> Option<graph::Root> {
    let own = roots.iter().filter(|root| root.target == block).take(MAX_COMPARED);
    let described = own.map(|root| describe(program, memory, root.place));
    described.min_by_key(|root| root.name.is_none() && root.kind != RootKind::ThreadLocal)
}

pub(super) fn describe(program: &Program, memory: &Memory, place: Place) -> graph::Root {
    let space = &program.space;
    match place {
        Place::Global(address) => {
            let name = describe::sole_name(space, address).map(|(name, _)| name);
            graph::Root {
                address: Some(Address(address)),
                name: Some(name.unwrap_or_else(|| describe::label(space, address))),
                member: global_at(program, address).and_then(|variable| variable.member),
                ..graph::Root::of_kind(RootKind::Global)
            }
        }
        Place::OtherMemory(address) => {
            graph::Root { address: Some(Address(address)), ..in_thread(program, memory, address) }
        }
        Place::Register { thread, number } => {
            let frame = frames_of(space, thread).into_iter().next();
            let local = frame.as_ref().and_then(|frame| local_in_register(program, frame, number));
            graph::Root {
                thread: Some(thread),
                register: Registers::names(space.arch().cpu)
                    .get(number)
                    .map(|name| name.to_string()),
                function: frame.and_then(|frame| function_of(space, &frame)),
                name: local.map(|local| local.name),
                ..graph::Root::of_kind(RootKind::Register)
            }
        }
    }
}

fn in_thread(program: &Program, memory: &Memory, address: u64) -> graph::Root {
    let space = &program.space;
    if let Some(thread) = thread_with_local_at(space, address) {
        return graph::Root { thread: Some(thread), ..graph::Root::of_kind(RootKind::ThreadLocal) };
    }
    let Some(stack) = memory.stacks().iter().find(|stack| stack.range.contains(&address)) else {
        return graph::Root::of_kind(RootKind::Other);
    };
    let mut root = graph::Root { thread: stack.thread, ..graph::Root::of_kind(RootKind::Stack) };

    let frames = stack.thread.map(|thread| frames_of(space, thread)).unwrap_or_default();
    if let Some((frame, end)) = cpu::frame_around(space, &frames, address) {
        root.function = function_of(space, frame);
        if let Some(local) = local_at(program, frame, end, address) {
            (root.name, root.member) = (Some(local.name), local.member);
        }
    }
    root
}

fn frames_of(space: &AddressSpace, id: u64) -> Vec<cpu::Frame> {
    let thread = threads(space).into_iter().find(|thread| thread.id == id);
    thread.map(|thread| cpu::frames(space, &thread.registers)).unwrap_or_default()
}
