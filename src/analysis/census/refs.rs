//! What points at an object.

use std::ops::Range;

use super::coverage::{coverage, is_freed_memory_unknown};
use super::holder::holder_at;
use crate::abi::Program;
use crate::analysis::operand::Operand;
use crate::analysis::verdict::examine;
use crate::debuggee::{Arch, Registers, Thread};
use crate::heap::{Heap, Piece};
use crate::image::AddressSpace;
use crate::memory::scan::{Scanned, each_pointer, scan};
use crate::memory::{Memory, StackUse, threads};
use crate::report::census::{Holder, Reference, References, ScanGap};
use crate::report::show::Verdict;
use crate::report::{Address, SCHEMA};

/// A larger block is more likely a pool or an array that starts with the object.
const MAX_OWN_BLOCK: u64 = 64 << 10;

/// What pointers are sought to.
struct Target {
    range: Range<u64>,
    class: Option<String>,
    is_size_estimated: bool,
    verdict: Verdict,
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
    let Target { range, class, is_size_estimated, verdict } = target_of(program, memory, operand);
    let Scanned { states: shares, unread } = pointers_into(memory, &range, limit);
    let mut stored: Vec<_> = shares.iter().flat_map(|share| &share.first).collect();
    stored.sort_unstable();

    let threads = threads(&program.space);
    let in_registers = in_registers(program.space.arch(), &threads, &range);
    let total = shares.iter().map(|share| share.live).sum::<u64>() + in_registers.len() as u64;

    let in_memory = stored.into_iter().map(|pointer| {
        let holder = holder_at(program, memory, &threads, pointer.address);
        Reference {
            address: Some(Address(pointer.address)),
            offset: pointer.value - range.start,
            may_be_stale: may_be_stale(memory, &holder, pointer.address),
            holder,
        }
    });
    let references: Vec<_> = in_memory.chain(in_registers).take(limit).collect();

    let coverage = coverage(program, memory, vec![ScanGap::Unread(unread)]);
    References {
        schema: SCHEMA,
        address: Address(range.start),
        class,
        verdict,
        size: range.end - range.start,
        size_estimated: is_size_estimated,
        more: total - references.len() as u64,
        references,
        stale: shares.iter().map(|share| share.stale).sum(),
        partial: coverage.is_partial,
        limits: coverage.limits,
    }
}

/// Whether what holds a pointer would look the same if it had been freed or destroyed.
fn may_be_stale(memory: &Memory, holder: &Holder, address: u64) -> bool {
    let heap = &memory.heap;
    match holder {
        Holder::Global { .. } | Holder::Register { .. } => false,
        Holder::Stack { .. } => memory.stacks().iter().any(|stack| {
            stack.range.contains(&address) && stack.use_at(address) == StackUse::InDoubt
        }),
        Holder::Heap { .. } => is_freed_memory_unknown(heap),
        Holder::Object { address: top, .. } => {
            is_freed_memory_unknown(heap)
                || heap.block_at(top.0).is_none_or(|block| block.start != top.0)
        }
        Holder::Other => true,
    }
}

/// The whole object that an operand means, or else the memory at its address.
fn target_of(program: &Program, memory: &Memory, operand: &Operand) -> Target {
    let space = &program.space;
    let (finding, _) = examine(program, memory, operand);
    let verdict = finding.verdict();
    let instance = finding.instance;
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
        verdict,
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
                    may_be_stale: false,
                    holder: Holder::Register { thread: thread.id, name: (*name).into() },
                });
            }
        }
    }
    references
}
