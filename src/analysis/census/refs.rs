//! What points at an object.

use std::ops::Range;

use crate::abi::Program;
use crate::analysis::census::scan_limits;
use crate::analysis::describe;
use crate::analysis::members::member_at;
use crate::analysis::operand::Operand;
use crate::analysis::verdict::examine;
use crate::cpu;
use crate::debuggee::{Registers, Thread};
use crate::memory::Memory;
use crate::memory::instance::instance_around;
use crate::memory::instance::instance_starting_block;
use crate::memory::scan::Piece;
use crate::report::census::{Holder, Reference, References};
use crate::report::{Address, SCHEMA};

#[derive(Default)]
struct Hits {
    /// Where, and to what.
    first: Vec<(u64, u64)>,
    live: u64,
    stale: u64,
}

pub fn references(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    limit: usize,
) -> References {
    let free = memory.heap.free_blocks();
    let (range, class, size_estimated) = extent(program, memory, operand);
    let visit = |hits: &mut Hits, piece: &Piece| {
        piece.each_pointer(&[range.clone(), 0..0], |address, value| {
            if range.contains(&address) || memory.heap.is_own_state(address) {
                return;
            }
            let is_dead_stack =
                memory.stacks().iter().any(|it| (it.range.start..it.live_from).contains(&address));
            if is_dead_stack || free.contains(address) {
                hits.stale += 1;
            } else {
                hits.live += 1;
                hits.first.extend(Some((address, value)).filter(|_| hits.first.len() < limit));
            }
        });
    };
    let (hits, unread) = memory.scan(Hits::default, visit);
    let mut stored: Vec<_> = hits.iter().flat_map(|it| it.first.iter().copied()).collect();
    stored.sort_unstable();
    let (threads, arch) =
        (program.space.debuggee().threads().unwrap_or_default(), program.space.arch());
    let mut in_registers = Vec::new();
    for thread in &threads {
        for (name, value) in Registers::names(arch.cpu).iter().zip(thread.registers.general) {
            let holder = Holder::Register { thread: thread.id, name: (*name).into() };
            let value = value.map(|it| arch.untagged(it)).filter(|it| range.contains(it));
            in_registers.extend(value.map(|it| Reference {
                address: None,
                offset: it - range.start,
                holder,
            }));
        }
    }
    let total = hits.iter().map(|it| it.live).sum::<u64>() + in_registers.len() as u64;
    let reference = |(address, value): (u64, u64)| Reference {
        address: Some(Address(address)),
        offset: value - range.start,
        holder: holder_of(program, memory, address, &threads),
    };
    let references: Vec<_> =
        stored.into_iter().map(reference).chain(in_registers).take(limit).collect();
    let (partial, limits) = scan_limits(program, memory, unread);
    References {
        schema: SCHEMA,
        address: Address(range.start),
        class,
        size: range.end - range.start,
        size_estimated,
        more: total - references.len() as u64,
        references,
        stale: hits.iter().map(|it| it.stale).sum(),
        partial,
        limits,
    }
}

/// The bytes of the object, its class, and whether its size is an estimate.
fn extent(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
) -> (Range<u64>, Option<String>, bool) {
    let address = program.space.arch().untagged(operand.address);
    let instance = examine(program, memory, operand).0.instance;
    let start = instance.as_ref().map_or(address, |it| it.top);
    let size = instance.as_ref().and_then(|it| program.size(&it.layout));
    let in_block = || {
        memory
            .heap
            .block_at(start)
            .filter(|it| it.start == start && it.end - start < 1 << 16)
            .map(|it| it.end - start)
    };
    let in_symbol =
        || program.space.symbols_at(start).first().map(|it| it.size).filter(|it| *it > 0);
    let least = instance.as_ref().map_or(1, |it| it.layout.least_size(&program.space));
    let length = size.or_else(in_symbol).or_else(in_block).unwrap_or(least);
    (start..start.saturating_add(length), instance.map(|it| it.label()), size.is_none())
}

fn holder_of(program: &Program, memory: &Memory, address: u64, threads: &[Thread]) -> Holder {
    if let Some(id) =
        memory.stacks().iter().find(|it| it.range.contains(&address)).and_then(|it| it.thread)
    {
        let thread = threads.iter().find(|it| it.id == id);
        let frames =
            thread.map(|it| cpu::frames(&program.space, &it.registers)).unwrap_or_default();
        let ends_above = |pair: &&[cpu::Frame]| {
            pair[1].registers.stack_pointer(program.space.arch().cpu) > Some(address)
        };
        let function = frames
            .windows(2)
            .find(ends_above)
            .and_then(|pair| describe::sole_name(&program.space, pair[0].inside()));
        return Holder::Stack { thread: id, function: function.map(|it| it.0) };
    }
    if program.space.module_at(address).is_some() {
        return Holder::Global { name: describe::label(&program.space, address) };
    }
    let block = memory.heap.block_at(address);
    let inside = instance_around(program, address)
        .filter(|it| block.as_ref().is_none_or(|block| block.contains(&it.top)));
    match (inside.or_else(|| instance_starting_block(program, memory, address)), block) {
        (Some(object), _) => Holder::Object {
            class: object.label(),
            address: Address(object.top),
            member: member_at(program, &object.layout, address - object.top).map(|it| it.path),
        },
        (None, Some(block)) => {
            Holder::Heap { address: Address(block.start), size: block.end - block.start }
        }
        (None, None) => Holder::Other,
    }
}
