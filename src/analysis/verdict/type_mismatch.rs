//! Whether a sound object has the class that the expression's type promises.

use super::finding::Refused;
use crate::abi::{Class, Program};
use crate::analysis::operand::Operand;
use crate::memory::instance::Instance;
use crate::names::spelling::may_be_same;
use crate::report::Address;
use crate::report::evidence::Evidence;

/// The evidence that `instance` has not the operand's class at `address`, or not its slot.
pub(super) fn check(
    program: &Program,
    operand: &Operand,
    address: u64,
    instance: &Instance,
) -> Result<Evidence, Refused> {
    by_class(operand, address, instance).or_else(|refusal| match operand.called_slot {
        Some(slot) => by_slot(program, slot, address, instance),
        None => Err(refusal),
    })
}

fn by_slot(
    program: &Program,
    slot: u64,
    address: u64,
    instance: &Instance,
) -> Result<Evidence, Refused> {
    let group = program.group(&instance.layout);
    let table =
        group.table_at(instance.offset_of(address)).ok_or(Refused("it has no table there"))?;
    let slots = table.slots.len() as u64;
    if slot < slots {
        return Err(Refused("its class fits, as far as can be told, and its table has the slot"));
    }
    Ok(Evidence::NoSuchSlot { class: instance.label(), slot, slots })
}

fn by_class(operand: &Operand, address: u64, instance: &Instance) -> Result<Evidence, Refused> {
    let static_class = operand.class.as_ref().ok_or(Refused("the operand has no type"))?;
    let expected = static_class.name.as_ref().ok_or(Refused("any class will do"))?;

    let offset = instance.offset_of(address);
    let base_offsets = offsets_of_class(instance, expected);
    if base_offsets.contains(&offset) {
        return Err(Refused("the object has that class at this address"));
    }
    if !instance.layout.is_whole {
        return Err(Refused("not checked, since not all of the object's bases are known"));
    }
    if instance.layout.subobjects.iter().any(|part| is_still_mangled(&part.class)) {
        return Err(Refused("not checked, since the name of one of its classes is not understood"));
    }

    match base_offsets.first() {
        Some(&base_offset) => Ok(Evidence::BaseElsewhere {
            expected: expected.clone(),
            class: instance.label(),
            offset,
            base_offset,
            base_address: Address(instance.address_of(base_offset)),
        }),
        None if static_class.has_vptr == Some(true) => {
            Ok(Evidence::NotDerived { expected: expected.clone(), class: instance.label() })
        }
        None => Err(Refused("a class with no vptr can start with a member that has one")),
    }
}

/// The offsets of the subobjects that may be of this class. One with no name may be of any.
fn offsets_of_class(instance: &Instance, class: &str) -> Vec<i64> {
    let parts = instance.layout.subobjects.iter();
    parts
        .filter(|part| part.class.name.as_ref().is_none_or(|name| may_be_same(name, class)))
        .map(|part| part.offset)
        .collect()
}

/// A name that could not be demangled stands as it is, and so differs from every spelling.
fn is_still_mangled(class: &Class) -> bool {
    class.name.is_some() && class.name == class.mangled
}
