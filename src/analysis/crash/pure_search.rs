//! Searching memory for the object of a pure virtual call, once the registers have lost it.
//!
//! Only an object that is half built, half destroyed or dead has a pure slot, so there are few.

use rustc_hash::{FxHashMap, FxHashSet};
use tracing::debug;

use super::blame::Case;
use super::slots::pure_slots;
use crate::abi::Program;
use crate::analysis::source::site::is_in_runtime;
use crate::analysis::verdict::released_at;
use crate::cpu::Frame;
use crate::memory::instance::may_be_vptr;
use crate::memory::scan::{each_pointer, scan};

/// Past this many words with an abstract class's vptr, none could be singled out anyway.
const MAX_HITS: usize = 1 << 16;
/// How much of the callers' stack is looked at for pointers, and how much behind each of those.
const STACK_BYTES: u64 = 2048;
const POINTEE_BYTES: u64 = 128;

/// The vptrs, by address, that have a pure slot and that the call could have been made on.
pub(super) fn objects_with_pure_slot(case: &Case, callers: &[Frame]) -> Vec<u64> {
    let program = case.program;
    let in_reach = pointers_in_reach(program, callers);

    // Freed memory and stacks are full of old vptrs, and of copies that are in no object.
    let is_lasting = |address: u64| {
        released_at(program, case.memory, address).is_none()
            && !case.memory.stacks().iter().any(|stack| stack.range.contains(&address))
    };
    let mut found = abstract_vptrs(case);
    found.retain(|&address| {
        (in_reach.contains(&address) || is_lasting(address))
            && !pure_slots(program, address).is_empty()
    });
    found.sort_unstable();
    debug!("these have a pure slot: {found:x?}");
    found
}

/// What the callers' registers and frames point at, directly or through one more pointer.
fn pointers_in_reach(program: &Program, callers: &[Frame]) -> FxHashSet<u64> {
    let (space, arch) = (&program.space, program.space.arch());
    let Some(caller) = callers.first() else { return FxHashSet::default() };
    let words_at = |start: u64, size| -> Vec<u64> {
        arch.words(&space.bytes(start..start.saturating_add(size))).collect()
    };

    let mut near: Vec<u64> = caller.registers.general.iter().flatten().copied().collect();
    if let Some(stack_pointer) = caller.registers.stack_pointer(arch.cpu) {
        near.extend(words_at(stack_pointer, STACK_BYTES));
    }
    let pointers = near.iter().filter(|word| space.mapping_at(**word).is_some());
    let further: Vec<u64> =
        pointers.flat_map(|pointer| words_at(*pointer, POINTEE_BYTES)).collect();
    near.into_iter().chain(further).map(|word| arch.untagged(word)).collect()
}

#[derive(Default)]
struct Hits {
    is_abstract: FxHashMap<u64, bool>,
    addresses: Vec<u64>,
}

fn abstract_vptrs(case: &Case) -> Vec<u64> {
    let (program, space) = (case.program, &case.program.space);
    let targets = space.module_spans();
    // Tables point at tables too, and the runtime's own data is in no object of the program.
    let may_be_object = |address| {
        !is_in_runtime(space, address)
            && !space.module_at(address).is_some_and(|module| module.is_constant(address))
    };
    let scanned = scan(case.memory, Hits::default, |hits, piece| {
        each_pointer(piece, &targets, |address, value| {
            if may_be_vptr(program, value)
                && may_be_object(address)
                && *hits.is_abstract.entry(value).or_insert_with(|| is_abstract(program, value))
                && hits.addresses.len() < MAX_HITS
            {
                hits.addresses.push(address);
            }
        });
    });
    scanned.states.into_iter().flat_map(|hits| hits.addresses).collect()
}

fn is_abstract(program: &Program, value: u64) -> bool {
    let layout = program.prefix(value).and_then(|prefix| program.layout(&prefix, None));
    layout.is_ok_and(|layout| layout.construction.is_some() || program.is_abstract(&layout))
}
