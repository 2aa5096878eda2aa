//! Whether an object is sound, and if not, what is wrong with it.

mod bad_vptr;
mod finding;

use finding::Finding;

use super::members::member_at;
use super::operand::Operand;
use crate::abi::Program;
use crate::abi::{AddressPoint, NoVtable, SlotKind};
use crate::analysis::verdict::bad_vptr::bad_vptr;
use crate::analysis::verdict::bad_vptr::unreadable;
use crate::heap::{self, FreeBlock, List};
use crate::memory::Memory;
use crate::memory::instance::Instance;
use crate::memory::instance::derived_around;
use crate::memory::instance::disagreement;
use crate::memory::instance::has_expired;
use crate::memory::instance::instance_around;
use crate::memory::instance::instance_at;
use crate::memory::instance::instance_starting_block;
use crate::memory::instance::owner_of_vptr;
use crate::names::spelling::may_be_same;
use crate::report::Address;
use crate::report::show::{NextCommand, Storage, Transition, Verdict};
use crate::runtime::smart_pointer::is_inplace_block;

/// The object that an operand means, if it is one whose tables are in force.
pub fn sound_object(program: &Program, memory: &Memory, operand: &Operand) -> Option<Instance> {
    let (finding, _) = examine(program, memory, operand);
    finding.instance.filter(|_| {
        matches!(finding.verdict, Verdict::Valid | Verdict::InTransition | Verdict::Interior)
    })
}

pub fn examine(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
) -> (Finding, Option<Storage>) {
    let address = program.space.arch().untagged(operand.address);
    if let Err(fault) = program.space.word(address) {
        return (unreadable(program, address, fault), None);
    }
    let (storage, free) = storage_at(program, memory, address);
    let has_expired =
        |it: &Instance| has_expired(program, it.top, |at| program.space.word(at).unwrap_or(1));
    let finding = match (free, instance_at(program, address)) {
        (Some(block), found) => freed(program, address, &block, found.ok()),
        (None, found) if operand.is_expired || found.as_ref().is_ok_and(has_expired) => {
            let evidence = "Its last shared_ptr has destroyed the object; only weak_ptrs remain.";
            Finding { instance: found.ok(), ..Finding::new(Verdict::Freed, evidence.into()) }
        }
        (None, Ok(instance)) => with_vptr(program, memory, operand, address, instance),
        (None, Err(refusal)) => without_vptr(program, memory, operand, address, refusal),
    };
    let is_plain = operand.class.as_ref().is_some_and(|it| it.has_vptr == Some(false));
    let has_holders =
        finding.verdict.is_wrong() && finding.verdict != Verdict::NotDumped && !is_plain;
    (
        if has_holders { finding.next(NextCommand::Refs(Address(address))) } else { finding },
        Some(storage),
    )
}

fn storage_at(program: &Program, memory: &Memory, address: u64) -> (Storage, Option<FreeBlock>) {
    if program.space.module_at(address).is_some() {
        return (Storage::Global, None);
    }
    match memory.heap.storage(address) {
        heap::Storage::Free(block) => (Storage::Free, Some(block)),
        heap::Storage::InUse => (Storage::Heap, None),
        heap::Storage::Unchecked(_)
            if memory.stacks().iter().any(|it| it.range.contains(&address)) =>
        {
            (Storage::Stack, None)
        }
        heap::Storage::Unchecked(reason) => (Storage::Unchecked { reason }, None),
    }
}

fn freed(program: &Program, address: u64, block: &FreeBlock, found: Option<Instance>) -> Finding {
    let (start, size) = (Address(block.range.start), block.range.end - block.range.start);
    let holder = match block.list {
        List::Tcache => {
            format!("a free block of {size} bytes at {start}, in a thread's cache (tcache)")
        }
        List::FastBin => format!("a free block of {size} bytes at {start}, in a fast bin"),
        List::Bin => format!("a free block of {size} bytes at {start}, in a bin"),
        List::Top => format!("the free space at the top of its heap, from {start}"),
    };
    let finding =
        Finding::new(Verdict::Freed, format!("malloc holds {address:#x}: it is in {holder}."));
    let finding =
        finding.likely("use after free: the object was deleted while this pointer was kept");
    match found
        .or_else(|| owner_of_vptr(program, address).filter(|it| block.range.contains(&it.top)))
    {
        // Destructors set the vptr back to each base in turn, unless they are optimised.
        Some(it) => finding
            .and(format!(
                "A leftover vptr says that it was of class {}, or derived from it.",
                it.label()
            ))
            .about(it),
        None => finding,
    }
}

fn with_vptr(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    address: u64,
    instance: Instance,
) -> Finding {
    if let Some(point) = disagreement(program, &instance) {
        return disagreeing(program, instance, point);
    }
    let name = instance.label();
    if let Some(construction) = &instance.layout.construction {
        let whole = construction.complete.clone();
        let part = whole.as_ref().map_or("a derived class".into(), String::clone);
        let evidence = format!(
            "The vptr points at a construction vtable: {name} is in charge, as a base of \
                 {part}."
        );
        return in_transition(program, instance, whole, evidence);
    }
    if let Some(outer) = derived_around(program, memory, &instance) {
        let is_derived =
            outer.layout.subobjects.iter().any(|it| it.class.is(instance.layout.class()));
        let whole = outer.layout.class().name.clone().filter(|_| is_derived);
        let (offset, part) =
            (outer.offset_of(instance.top), whole.as_deref().unwrap_or("a derived class"));
        let evidence = format!(
            "{name} is in charge here, but the vptr {offset} bytes earlier says that it is a \
                 base of {part}."
        );
        return in_transition(program, instance, whole, evidence);
    }
    if program.group(&instance.layout).is_abstract {
        let evidence = format!(
            "{name} is in charge, and it is abstract, so no complete object has this vtable."
        );
        return in_transition(program, instance, None, evidence);
    }
    type_mismatch(operand, address, &instance).unwrap_or_else(|| Finding::valid(instance))
}

fn in_transition(
    program: &Program,
    instance: Instance,
    complete: Option<String>,
    evidence: String,
) -> Finding {
    let group = program.group(&instance.layout);
    let mut pure_calls = Vec::new();
    for table in &group.tables {
        for (index, slot) in
            table.slots.iter().enumerate().filter(|(_, it)| it.kind == SlotKind::Pure)
        {
            let place = if table.point.offset == 0 {
                String::new()
            } else {
                format!(" at {:+}", table.point.offset)
            };
            let call =
                slot.function.as_ref().map_or(format!("slot {index}{place}"), |it| it.full.clone());
            pure_calls.extend(Some(call).filter(|call| !pure_calls.contains(call)));
        }
    }
    let cause = format!(
        "a constructor or destructor of {} is running, or the object is already destroyed",
        instance.label()
    );
    let mut finding = Finding::new(Verdict::InTransition, evidence).likely(&cause);
    if !pure_calls.is_empty() {
        finding = finding
            .and(format!("A call of {} would be pure.", pure_calls.join(" or ")))
            .next(NextCommand::Crash);
    }
    finding.transition =
        Some(Transition { in_charge: instance.layout.class().name.clone(), complete, pure_calls });
    finding.about(instance)
}

fn disagreeing(program: &Program, instance: Instance, point: AddressPoint) -> Finding {
    let (name, at) = (instance.label(), instance.address_of(point.offset));
    let subject = format!(
        "One vptr is that of a {name} at {:#x}, but its vptr at {:+}",
        instance.top, point.offset
    );
    let other = match instance_at(program, at) {
        Ok(other) => other,
        Err(refusal) => return bad_vptr(program, at, &subject, refusal).about(instance),
    };
    let is_base_of = |inner: &Instance, outer: &Instance| {
        let is_it = |part: usize| outer.layout.subobjects[part].class.is(inner.layout.class());
        outer.layout.at(outer.offset_of(inner.top)).any(is_it)
    };
    let built = [&other, &instance].into_iter().find_map(|it| it.layout.construction.as_ref());
    let evidence = format!("{subject} is one of {}.", other.label());
    match built.map(|it| it.complete.clone()) {
        complete if is_base_of(&instance, &other) => {
            let complete = complete.unwrap_or(other.layout.class().name.clone());
            in_transition(program, instance, complete, evidence)
        }
        Some(complete) => in_transition(program, other, complete, evidence),
        None if is_base_of(&other, &instance) => {
            in_transition(program, other, Some(name), evidence)
        }
        None => Finding::new(Verdict::TypeMismatch, evidence)
            .likely("the storage was reused for another object")
            .about(instance),
    }
}

fn type_mismatch(operand: &Operand, address: u64, instance: &Instance) -> Option<Finding> {
    let (expected, layout) = (operand.class.as_ref()?, &instance.layout);
    let wanted = expected.name.as_ref()?;
    let may_be_it = |part: &&crate::abi::Subobject| {
        part.class.name.as_ref().is_none_or(|it| may_be_same(it, wanted))
    };
    let places: Vec<_> =
        layout.subobjects.iter().filter(may_be_it).map(|part| part.offset).collect();
    let (offset, name) = (instance.offset_of(address), instance.label());
    // A class with no vptr of its own can start with a member that has one.
    if places.contains(&offset)
        || !layout.is_whole
        || (places.is_empty() && expected.has_vptr != Some(true))
    {
        return None;
    }
    let finding = match places.first() {
        Some(&real) => {
            let there = instance.address_of(real);
            Finding::new(
                Verdict::TypeMismatch,
                format!(
                    "The type says {wanted}, but in this {name} that base is at {real:+} \
                         ({there:#x}), not at {offset:+}."
                ),
            )
            .likely(
                "a cast through void*, a C-style cast of an incomplete type or a \
                     reinterpret_cast skipped the offset",
            )
            .next(NextCommand::Show(Address(there)))
        }
        None => Finding::new(
            Verdict::TypeMismatch,
            format!(
                "The type says {wanted}, but the object is a {name}, which does not derive \
                     from it."
            ),
        )
        .likely(
            "a wrong downcast, storage that was freed and reused, or a derived class whose \
                 constructor or destructor is not in charge",
        ),
    };
    Some(finding.about(instance.clone()))
}

fn without_vptr(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    address: u64,
    refusal: NoVtable,
) -> Finding {
    let plain = operand.class.as_ref().filter(|class| class.has_vptr == Some(false));
    if let Some(owner) = owner_of_vptr(program, address).filter(|_| plain.is_none()) {
        let (name, offset) = (owner.label(), owner.offset_of(address));
        let told =
            format!("Another vptr says that this is {offset:+} in a {name} at {:#x}.", owner.top);
        return bad_vptr(program, address, &format!("The vptr at {address:#x}"), refusal)
            .and(told)
            .about(owner);
    }
    let interior =
        as_interior(program, memory, operand, address).filter(|_| refusal == NoVtable::NotOne);
    match (interior, plain) {
        (Some(finding), _) => finding,
        (None, Some(class)) => Finding::new(
            Verdict::NotAVptr,
            format!(
                "{} has no vptr: it has no virtual function and no virtual base.",
                class.name.as_deref().unwrap_or("The class")
            ),
        ),
        (None, None) => bad_vptr(program, address, &format!("The word at {address:#x}"), refusal),
    }
}

fn as_interior(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    address: u64,
) -> Option<Finding> {
    let needs_vptr = operand.class.as_ref().is_some_and(|class| class.has_vptr == Some(true));
    let around = instance_around(program, address);
    let around = around
        .or_else(|| instance_starting_block(program, memory, address).filter(|_| !needs_vptr))?;
    let (name, offset) = (around.label(), around.offset_of(address));
    let member = member_at(program, &around.layout, offset as u64);
    // A member or a make_shared object that should start here is broken, not merely inside.
    let is_holder = is_inplace_block(&name);
    if is_holder || member.as_ref().is_some_and(|it| it.starts_polymorphic) {
        return None;
    }
    let base = around.layout.at(offset).next().map(|part| {
        format!(", where its base {} starts", around.layout.subobjects[part].class.label())
    });
    let what = base.or(member.map(|it| format!(", in its member {}", it.path))).unwrap_or_default();
    let is_certain = program.size(&around.layout).is_some()
        || around.layout.subobjects.iter().any(|it| it.offset >= offset);
    let holder = if is_certain { "a" } else { "storage that starts with a" };
    let evidence = format!(
        "{address:#x} is not at a vptr. It is {offset} bytes into {holder} {name} at \
             {:#x}{what}.",
        around.top
    );
    Some(
        Finding::new(Verdict::Interior, evidence)
            .next(NextCommand::Layout(Address(around.top)))
            .about(around),
    )
}
