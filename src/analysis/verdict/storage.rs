//! Whether an address can be read, and whether the program still owns what is there.

use std::cell::Cell;

use super::fill;
use super::finding::{Finding, Refused};
use crate::abi::Program;
use crate::analysis::operand::Operand;
use crate::debuggee::Fault;
use crate::heap::{self, FreeBlock};
use crate::memory::Memory;
use crate::memory::instance::{Instance, has_expired, owner_of_vptr};
use crate::report::Address;
use crate::report::evidence::{Evidence, Unreadable};
use crate::report::show::Storage;

/// Below this, an unmapped address is taken for an offset from null. It is the usual value of
/// Linux's `vm.mmap_min_addr`, which keeps those pages empty for this very purpose.
const NEAR_NULL: u64 = 64 << 10;

/// The evidence for an address whose read failed.
pub(super) fn unreadable(program: &Program, address: u64, fault: Fault) -> Evidence {
    let reason = match fault {
        Fault::NotDumped => Unreadable::NotDumped,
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

/// The kind of storage at a readable address, and the block if the allocator holds it.
pub(super) fn storage_at(
    program: &Program,
    memory: &Memory,
    address: u64,
) -> (Storage, Option<FreeBlock>) {
    if program.space.module_at(address).is_some() {
        return (Storage::Global, None);
    }
    match memory.heap.storage(address) {
        heap::Storage::Free(block) => (Storage::Free, Some(block)),
        heap::Storage::InUse => (Storage::Heap, None),
        heap::Storage::Unchecked(reason) => {
            if memory.stacks().iter().any(|stack| stack.range.contains(&address)) {
                (Storage::Stack, None)
            } else {
                (Storage::Unchecked { reason }, None)
            }
        }
    }
}

/// An address in a free block. `found` is the object whose vptr is still there, if one is.
pub(super) fn freed(
    program: &Program,
    address: u64,
    block: FreeBlock,
    found: Option<Instance>,
) -> Finding {
    // An allocator keeps its links at the start of a free block, but a later vptr can survive.
    let leftover = found.or_else(|| {
        owner_of_vptr(program, address).filter(|owner| block.range.contains(&owner.top))
    });
    let leftover_class = leftover.as_ref().map(Instance::label);
    let evidence = Evidence::Freed { address: Address(address), block, leftover_class };
    Finding { instance: leftover, evidence: Some(evidence) }
}

/// An object that its last `shared_ptr` has destroyed, in storage that `weak_ptr`s keep.
pub(super) fn expired(
    program: &Program,
    operand: &Operand,
    found: Option<&Instance>,
) -> Result<Finding, Refused> {
    if !operand.is_expired {
        let instance = found.ok_or(Refused("no vptr says where an object starts"))?;
        match is_in_expired_block(program, instance.top) {
            Ok(true) => {}
            Ok(false) => return Err(Refused("no control block without owners precedes it")),
            Err(Fault::Unmapped) => return Err(Refused("nothing is mapped before the object")),
            Err(Fault::NotDumped) => {
                return Err(Refused("not checked, since the words before it are not dumped"));
            }
        }
    }
    Ok(Finding { instance: found.cloned(), evidence: Some(Evidence::Expired) })
}

/// Whether the words before `top` are a control block with no owners, or why they cannot be read.
fn is_in_expired_block(program: &Program, top: u64) -> Result<bool, Fault> {
    // `has_expired` takes a reader that cannot fail, so its answer is void after a fault.
    let fault = Cell::new(None);
    let is_expired = has_expired(program, top, |address| {
        program.space.word(address).inspect_err(|error| fault.set(Some(*error))).unwrap_or_default()
    });
    match fault.get() {
        Some(fault) => Err(fault),
        None => Ok(is_expired),
    }
}
