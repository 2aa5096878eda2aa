//! Whether an address can be read, and whether the program still owns what is there.

use std::ops::Range;

use super::fill;
use super::finding::{Finding, Refused};
use super::running::{self, Use};
use crate::abi::Program;
use crate::analysis::operand::Operand;
use crate::debuggee::{Fault, Mapping, ranges};
use crate::heap::{self, FreeBlock};
use crate::image::AddressSpace;
use crate::memory::instance::{Instance, expired_storage_at, owner_of_vptr};
use crate::memory::{LEAST_STACK_SIZE, Memory, Stack, StackUse};
use crate::report::Address;
use crate::report::evidence::{Evidence, Poison, Unreadable};
use crate::report::notes::Doubt;
use crate::report::show::Storage;

/// Below this, an unmapped address is taken for an offset from null. It is the usual value of
/// Linux's `vm.mmap_min_addr`, which keeps those pages empty for this very purpose.
const NEAR_NULL: u64 = 64 << 10;

/// What is known of the storage at a readable address.
#[derive(Debug)]
pub(super) struct Ownership {
    pub storage: Storage,
    /// Set if the program has given the storage up.
    pub released: Option<Released>,
    /// The block around the address, unless it is known to be free.
    pub heap_block: Option<Range<u64>>,
    /// The checks that could not settle it.
    pub doubts: Vec<Doubt>,
}

#[derive(Debug)]
pub enum Released {
    ToAllocator(FreeBlock),
    /// `thread` is `None` if it has ended, or if only AddressSanitizer's shadow tells.
    WithFrame {
        thread: Option<u64>,
    },
}

/// A word as the program itself would read it. A dump or a debugger can have the bytes of a page
/// that the program may not touch.
pub(super) fn word_for_program(space: &AddressSpace, address: u64) -> Result<u64, Fault> {
    let is_protected = space.mapping_at(address).is_some_and(Mapping::is_protected);
    if is_protected { Err(Fault::Unmapped) } else { space.word(address) }
}

/// The evidence for an address whose read failed.
pub(super) fn unreadable(program: &Program, address: u64, fault: Fault) -> Evidence {
    let reason = match fault {
        Fault::NotDumped if program.space.debuggee().is_dump() => Unreadable::NotDumped,
        Fault::NotDumped => Unreadable::NotPagedIn,
        Fault::Unmapped if address == 0 => Unreadable::Null,
        Fault::Unmapped if address < NEAR_NULL => Unreadable::NearNull,
        Fault::Unmapped => {
            let fill = fill::in_low_half(address);
            match program.space.mapping_at(address) {
                Some(_) => Unreadable::Protected { fill },
                None => Unreadable::Unmapped { fill },
            }
        }
    };
    Evidence::Unreadable { address: Address(address), reason }
}

pub(super) fn ownership_at(program: &Program, memory: &Memory, address: u64) -> Ownership {
    let mut ownership = ownership_by_place(program, memory, address);
    if ownership.released.is_some() {
        return ownership;
    }
    // Under AddressSanitizer, a local can be dead in a live frame, and be in no thread's stack.
    if poison_at(memory, address).is_some_and(|poison| poison != Poison::Redzone) {
        ownership.storage = Storage::Stack;
        ownership.released = Some(Released::WithFrame { thread: None });
    } else if matches!(ownership.storage, Storage::Unchecked { .. })
        && memory.heap.is_in_marked_frame(address)
    {
        ownership.storage = Storage::Stack;
    }
    ownership
}

fn poison_at(memory: &Memory, address: u64) -> Option<Poison> {
    let heap = &memory.heap;
    if heap.is_marked_returned(address) {
        Some(Poison::Returned)
    } else if heap.is_marked_out_of_scope(address) {
        Some(Poison::OutOfScope)
    } else {
        heap.is_marked_redzone(address).then_some(Poison::Redzone)
    }
}

fn ownership_by_place(program: &Program, memory: &Memory, address: u64) -> Ownership {
    let mut ownership =
        Ownership { storage: Storage::Global, released: None, heap_block: None, doubts: vec![] };
    if program.space.module_at(address).is_some() {
        let variable = program.space.symbols_containing(address);
        let size = variable.first().map(|symbol| symbol.size);
        if let Some(stack) = supplied_stack(memory, address, size) {
            ownership.place_on(&stack, address);
        }
        return ownership;
    }
    if may_be_protected(&program.space, address) {
        ownership.doubts.push(Doubt::MayBeProtected);
    }

    ownership.storage = match memory.heap.storage(address) {
        heap::Storage::Free(block) => {
            let released = Some(Released::ToAllocator(block));
            return Ownership { storage: Storage::Free, released, ..ownership };
        }
        heap::Storage::InUse => Storage::Heap,
        heap::Storage::Unchecked(reason) if memory.heap.manages(address) => {
            Storage::Unchecked { reason }
        }
        heap::Storage::Unchecked(reason) => {
            match memory.stacks().iter().find(|stack| stack.range.contains(&address)) {
                Some(stack) => ownership.place_on(&stack, address),
                None => ownership.storage = Storage::Unchecked { reason },
            }
            return ownership;
        }
    };

    // A block's bounds do not depend on whether it is free.
    let block = memory.heap.block_at(address);
    if let Some(stack) = supplied_stack(memory, address, block.as_ref().map(ranges::size)) {
        ownership.place_on(&stack, address);
        return ownership;
    }
    if block.is_none() && ownership.storage == Storage::Heap && memory.heap.may_skip_blocks() {
        ownership.doubts.push(Doubt::BlockNotSought);
    }
    Ownership { heap_block: block, ..ownership }
}

impl Ownership {
    fn place_on(&mut self, stack: &Stack, address: u64) {
        self.storage = Storage::Stack;
        match stack.use_at(address) {
            StackUse::InUse => {}
            StackUse::InDoubt => self.doubts.push(Doubt::FramesNotFollowed),
            StackUse::Unused => self.released = Some(Released::WithFrame { thread: stack.thread }),
        }
    }
}

/// The stack around an address, where the program has given a thread a heap block or a variable to
/// run on (`pthread_attr_setstack`). Most are too small for that, which spares finding the stacks.
fn supplied_stack<'a>(
    memory: &'a Memory,
    address: u64,
    storage_size: Option<u64>,
) -> Option<Stack<'a>> {
    if storage_size.is_some_and(|size| size < LEAST_STACK_SIZE) {
        return None;
    }
    memory.stacks().iter().find(|stack| !stack.is_borrowed() && stack.range.contains(&address))
}

/// `gcore` marks every page as readable, so one that the program may not touch looks read-only.
fn may_be_protected(space: &AddressSpace, address: u64) -> bool {
    space.debuggee().is_dump()
        && space.mapping_at(address).is_some_and(|mapping| {
            mapping.file.is_none() && !mapping.writable && !mapping.executable
        })
}

/// An address in storage that was given up. `found` is the object whose vptr is still there.
pub(super) fn freed(
    program: &Program,
    memory: &Memory,
    address: u64,
    released: Released,
    found: Option<Instance>,
) -> Finding {
    // An allocator keeps its links at the start of a free block, but a later vptr can survive.
    let leftover = match &released {
        Released::ToAllocator(block) => found.or_else(|| {
            owner_of_vptr(program, address).filter(|owner| block.range.contains(&owner.top))
        }),
        Released::WithFrame { .. } => found,
    };
    let leftover_class = leftover.as_ref().map(Instance::label);
    let poison = poison_at(memory, address);
    let address = Address(address);
    let evidence = match (released, poison) {
        (Released::WithFrame { thread: thread @ Some(_) }, _)
        | (Released::WithFrame { thread }, None) => {
            Evidence::Returned { address, thread, leftover_class }
        }
        (_, Some(poison)) => Evidence::Poisoned { address, poison, leftover_class },
        (Released::ToAllocator(block), None) => Evidence::Freed { address, block, leftover_class },
    };
    Finding::new(leftover, Some(evidence))
}

/// An object that its last `shared_ptr` has destroyed, in storage that `weak_ptr`s keep.
pub(super) fn expired(
    program: &Program,
    operand: &Operand,
    address: u64,
    found: Option<&Instance>,
    ownership: &mut Ownership,
) -> Result<Finding, Refused> {
    let top = found.map_or(address, |instance| instance.top);
    let start = match expired_storage_at(program, top, ownership.heap_block.as_ref()) {
        Ok(Some(start)) => start,
        _ if operand.is_expired => top,
        Ok(None) => return Err(Refused("no control block without owners is shown to reach it")),
        Err(_) if ownership.storage == Storage::Stack => {
            return Err(Refused(
                "a dump may start a stack at its stack pointer, below which no block lives",
            ));
        }
        Err(_) => {
            ownership.doubts.push(Doubt::ControlBlockNotDumped);
            return Err(Refused("not checked, since the words before it are not dumped"));
        }
    };
    unless_in_use(program, found, start, Evidence::Expired)
}

/// An optional or a variant that the debugger has seen to hold no object.
pub(super) fn empty_wrapper(
    program: &Program,
    operand: &Operand,
    found: Option<&Instance>,
) -> Result<Finding, Refused> {
    let wrapper = operand.empty_wrapper.clone().ok_or(Refused("the expression is none"))?;
    let evidence = Evidence::EmptyWrapper { wrapper, leftover_class: found.map(Instance::label) };
    unless_in_use(program, found, found.map_or(operand.address, |object| object.top), evidence)
}

/// The finding that an owner is empty from `start` on, unless a stack shows work on its object.
pub(super) fn unless_in_use(
    program: &Program,
    found: Option<&Instance>,
    start: u64,
    evidence: Evidence,
) -> Result<Finding, Refused> {
    let Some(object) = found else { return Ok(Finding::without_object(evidence)) };
    let evidence = match running::use_of(program, object, start) {
        Use::Certain => return Err(Refused("its object is being built or destroyed")),
        Use::Possible(running) => Evidence::PerhapsInUse { class: object.label(), running },
        Use::None => evidence,
    };
    Ok(Finding::about(object.clone(), evidence))
}
