//! What points at an object.

use std::ops::Range;

use super::coverage::coverage;
use super::holder::holder_of;
use crate::abi::Program;
use crate::analysis::operand::Operand;
use crate::analysis::verdict::examine;
use crate::debuggee::{Arch, Registers, Thread};
use crate::heap::{Heap, Piece};
use crate::image::AddressSpace;
use crate::memory::scan::{Scanned, each_pointer, scan};
use crate::memory::{Memory, threads};
use crate::report::census::{Holder, Reference, References};
use crate::report::{Address, SCHEMA};

/// A larger block is more likely a pool or an array that starts with the object.
const MAX_OWN_BLOCK: u64 = 64 << 10;

/// What pointers are sought to.
struct Target {
    range: Range<u64>,
    class: Option<String>,
    is_size_estimated: bool,
}

/// Ordered by where it is stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pointer {
    address: u64,
    value: u64,
}

/// What one thread of the scan has met.
#[derive(Default)]
struct Pointers {
    /// The first of the live ones.
    first: Vec<Pointer>,
    live: u64,
    stale: u64,
}

pub fn references(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    limit: usize,
) -> References {
    let Target { range, class, is_size_estimated } = target_of(program, memory, operand);
    let Scanned { states: shares, unread } = pointers_into(memory, &range, limit);
    let mut stored: Vec<_> = shares.iter().flat_map(|share| &share.first).collect();
    stored.sort_unstable();

    let threads = threads(&program.space);
    let in_registers = in_registers(program.space.arch(), &threads, &range);
    let total = shares.iter().map(|share| share.live).sum::<u64>() + in_registers.len() as u64;

    let in_memory = stored.into_iter().map(|pointer| Reference {
        address: Some(Address(pointer.address)),
        offset: pointer.value - range.start,
        holder: holder_of(program, memory, &threads, pointer.address),
    });
    let references: Vec<_> = in_memory.chain(in_registers).take(limit).collect();

    let coverage = coverage(program, &memory.heap, unread);
    References {
        schema: SCHEMA,
        address: Address(range.start),
        class,
        size: range.end - range.start,
        size_estimated: is_size_estimated,
        more: total - references.len() as u64,
        references,
        stale: shares.iter().map(|share| share.stale).sum(),
        partial: coverage.is_partial,
        limits: coverage.limits,
    }
}

/// The whole object that an operand means, or else the memory at its address.
fn target_of(program: &Program, memory: &Memory, operand: &Operand) -> Target {
    let space = &program.space;
    let instance = examine(program, memory, operand).0.instance;
    let (start, layout) = match &instance {
        Some(instance) => (instance.top, Some(&instance.layout)),
        None => (space.arch().untagged(operand.address), None),
    };

    let exact_size = layout.and_then(|layout| program.size(layout));
    let size = exact_size
        .or_else(|| size_of_global(space, start))
        .or_else(|| size_of_own_block(&memory.heap, start))
        .unwrap_or_else(|| layout.map_or(1, |layout| layout.least_size(space)));
    Target {
        range: start..start.saturating_add(size),
        class: instance.map(|instance| instance.label()),
        is_size_estimated: exact_size.is_none(),
    }
}

fn size_of_global(space: &AddressSpace, start: u64) -> Option<u64> {
    let size = space.symbols_at(start).first()?.size;
    (size > 0).then_some(size)
}

fn size_of_own_block(heap: &Heap, start: u64) -> Option<u64> {
    let block = heap.block_at(start)?;
    let size = block.end - block.start;
    (block.start == start && size < MAX_OWN_BLOCK).then_some(size)
}

/// Each thread keeps its first `limit` live pointers, so the first `limit` of all are among them.
fn pointers_into(memory: &Memory, target: &Range<u64>, limit: usize) -> Scanned<Pointers> {
    let free_blocks = memory.heap.free_blocks();
    let targets = [target.clone(), 0..0];

    scan(memory, Pointers::default, |pointers: &mut Pointers, piece: &Piece| {
        each_pointer(piece, &targets, |address, value| {
            if target.contains(&address) || memory.heap.is_metadata(address) {
                return;
            }
            let is_in_unused_stack =
                memory.stacks().iter().any(|stack| stack.is_unused_at(address));
            if is_in_unused_stack || free_blocks.contains(address) {
                pointers.stale += 1;
                return;
            }

            pointers.live += 1;
            if pointers.first.len() < limit {
                pointers.first.push(Pointer { address, value });
            }
        });
    })
}

fn in_registers(arch: Arch, threads: &[Thread], target: &Range<u64>) -> Vec<Reference> {
    let mut references = Vec::new();
    for thread in threads {
        for (name, value) in Registers::names(arch.cpu).iter().zip(thread.registers.general) {
            let Some(value) = value else { continue };
            let pointer = arch.untagged(value);
            if target.contains(&pointer) {
                references.push(Reference {
                    address: None,
                    offset: pointer - target.start,
                    holder: Holder::Register { thread: thread.id, name: (*name).into() },
                });
            }
        }
    }
    references
}
