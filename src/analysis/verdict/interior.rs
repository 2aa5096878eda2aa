//! Addresses that are inside a sound object, but not at one of its vptrs.

use super::bad_word::BadWord;
use super::finding::{Finding, Refused, in_object};
use crate::abi::{NoVtable, Program};
use crate::analysis::members::member_at;
use crate::analysis::operand::Operand;
use crate::memory::Memory;
use crate::memory::instance::{Instance, instance_around, instance_starting_block};
use crate::report::Address;
use crate::report::evidence::{Evidence, Part};
use crate::runtime::control_block::ControlBlock;

/// The object that a word is in, unless a polymorphic object of its own should start there.
pub(super) fn check(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    word: &BadWord,
) -> Result<Finding, Refused> {
    let around = object_around(program, memory, operand, word.address)?;
    let offset = around.offset_of(word.address);
    let member = member_at(program, &around.layout, offset as u64);

    // An object that should start here is broken, and not merely inside another.
    if ControlBlock::of_class(&around.label()).is_some() {
        return Err(Refused("it is in a make_shared block, which holds an object of its own"));
    }
    if member.as_ref().is_some_and(|member| member.starts_polymorphic) {
        return Err(Refused("a polymorphic member should start here"));
    }

    let layout = &around.layout;
    let part = match layout.at(offset).next() {
        Some(base) => Some(Part::Base(layout.subobjects[base].class.label())),
        None => member.map(|member| Part::Member(member.path)),
    };
    let is_certain = program.size(layout).is_some()
        || layout.subobjects.iter().any(|subobject| subobject.offset >= offset);
    if word.refusal != NoVtable::NotOne {
        return Err(Refused("the word may be a vptr whose class cannot be read"));
    }

    let within = in_object(&around, offset);
    let evidence = Evidence::Interior { address: Address(word.address), within, part, is_certain };
    Ok(Finding::about(around, evidence))
}

fn object_around(
    program: &Program,
    memory: &Memory,
    operand: &Operand,
    address: u64,
) -> Result<Instance, Refused> {
    if let Some(around) = instance_around(program, address) {
        return Ok(around);
    }

    // Sharing a block with an object is weaker evidence, and the expression's type outweighs it.
    let first = instance_starting_block(program, memory, address)
        .ok_or(Refused("no sound object reaches it, or starts its block"))?;
    if operand.class.as_ref().is_some_and(|class| class.has_vptr == Some(true)) {
        return Err(Refused("it only shares a block with an object, and its type has a vptr"));
    }
    Ok(first)
}
