//! What a stored pointer is a part of.

use crate::abi::Program;
use crate::analysis::describe;
use crate::analysis::members::member_at;
use crate::cpu;
use crate::debuggee::Thread;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::memory::instance::{instance_around, instance_starting_block};
use crate::report::Address;
use crate::report::census::Holder;

pub fn holder_at(program: &Program, memory: &Memory, threads: &[Thread], address: u64) -> Holder {
    let space = &program.space;
    let stack = memory.stacks().iter().find(|stack| stack.range.contains(&address));
    if let Some(id) = stack.and_then(|stack| stack.thread) {
        let thread = threads.iter().find(|thread| thread.id == id);
        let function = thread.and_then(|thread| function_of_frame(space, thread, address));
        return Holder::Stack { thread: id, function };
    }
    if space.module_at(address).is_some() {
        return Holder::Global { name: describe::label(space, address) };
    }
    holder_in_heap(program, memory, address)
}

fn function_of_frame(space: &AddressSpace, thread: &Thread, address: u64) -> Option<String> {
    let frames = cpu::frames(space, &thread.registers);
    let (frame, _) = cpu::frame_around(space, &frames, address)?;
    function_of(space, frame)
}

pub(super) fn function_of(space: &AddressSpace, frame: &cpu::Frame) -> Option<String> {
    describe::sole_name(space, frame.inside()).map(|(name, _)| name)
}

fn holder_in_heap(program: &Program, memory: &Memory, address: u64) -> Holder {
    let block = memory.heap.block_at(address);
    // An object that starts in another block is only a leftover that seems to reach this far.
    let around = instance_around(program, address)
        .filter(|object| block.as_ref().is_none_or(|block| block.contains(&object.top)));

    if let Some(object) = around.or_else(|| instance_starting_block(program, memory, address)) {
        let member = member_at(program, &object.layout, address - object.top);
        return Holder::Object {
            class: object.label(),
            address: Address(object.top),
            member: member.map(|member| member.path),
        };
    }
    match block {
        Some(block) => {
            Holder::Heap { address: Address(block.start), size: block.end - block.start }
        }
        None => Holder::Other,
    }
}
