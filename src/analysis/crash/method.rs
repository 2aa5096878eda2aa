//! Naming the method that a failed call was meant to reach.

use super::blame::Blame;
use super::slots::pure_slots;
use crate::abi::{Definition, Program};
use crate::analysis::members::{pointee_at, with_bases};
use crate::cpu::{Function, Origin, Value};
use crate::names::MemberName;

/// How many pointers are followed from a parameter, as in `session->owner->listener`.
const MAX_DEPTH: usize = 8;

/// A place in an object whose class the debug info gives.
struct Pointee {
    class: Definition,
    offset: u64,
}

pub(super) fn intended_method(program: &Program, blame: &Blame) -> Option<String> {
    let slot = blame.slot?;
    let name = blame
        .this
        .and_then(|this| by_object(program, this, slot))
        .or_else(|| by_static_type(program, &blame.activation.function, blame.call?.this, slot))?;
    Some(name.full)
}

/// Only a pure slot is believed. After any other failure, the object's table is suspect.
fn by_object(program: &Program, this: u64, slot: u64) -> Option<MemberName> {
    pure_slots(program, this)?.into_iter().find(|pure| pure.index == slot)?.function
}

/// By the class that the source gave to `this`, or a base that shares its vptr.
fn by_static_type(
    program: &Program,
    function: &Function,
    this: Value,
    slot: u64,
) -> Option<MemberName> {
    let pointee = pointee_of(program, function, this, 0)?;
    for (sharer, offset) in with_bases(program, &pointee.class) {
        if offset == pointee.offset
            && let Some(method) =
                sharer.class.methods.iter().find(|method| method.slot == Some(slot))
            && let Some(name) = sharer.name_of(method)
        {
            return Some(name);
        }
    }
    None
}

/// What a value points at, where it is a parameter or is loaded from a member of one.
fn pointee_of(
    program: &Program,
    function: &Function,
    value: Value,
    depth: usize,
) -> Option<Pointee> {
    if depth == MAX_DEPTH {
        return None;
    }
    let class = match function.origin_of(value)? {
        Origin::Entry(register) => {
            let arguments = function.convention().arguments;
            let position = arguments.iter().position(|argument| *argument == register)?;
            parameter_class(program, function.start(), position)?
        }
        Origin::Loaded(load) => {
            let holder = pointee_of(program, function, load.from, depth + 1)?;
            pointee_at(program, &holder.class, holder.offset)?
        }
        _ => return None,
    };
    // A pointer to before the object is to nothing that its class describes.
    let offset = u64::try_from(value.offset).ok()?;
    Some(Pointee { class, offset })
}

/// The class that an argument of the function at `start` is declared to point at.
fn parameter_class(program: &Program, start: u64, position: usize) -> Option<Definition> {
    let module = program.space.module_at(start)?;
    // A specialised copy, such as `f.isra.0`, takes other arguments than its source.
    let is_specialised = module.symbols_at(start).iter().any(|symbol| symbol.name.contains('.'));
    let debug_info = program.debug_info_of(module)?;
    if is_specialised {
        return None;
    }
    let declared = debug_info.argument_pointee(module.to_file(start), position)?;
    let class = debug_info.completed(declared, program.reach)?;
    Some(Definition { class, debug_info })
}
