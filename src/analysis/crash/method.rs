//! Naming the method that a failed call was meant to reach.

use std::sync::Arc;

use super::Blame;
use crate::abi::Program;
use crate::abi::{Definition, SlotKind};
use crate::analysis::members::{pointee_at, with_bases};
use crate::cpu::{Function, Origin, Value};
use crate::memory::instance::instance_at;
use crate::names::MemberName;

pub(super) fn intended_method(program: &Program, blame: &Blame) -> Option<String> {
    let slot = blame.slot?;
    let by_object = || {
        let this = blame.this?;
        let instance = instance_at(program, this).ok()?;
        let group = program.group(&instance.layout);
        let entry = group.table_at(instance.offset_of(this))?.slots.get(slot as usize)?;
        entry.function.clone().filter(|_| entry.kind == SlotKind::Pure)
    };
    let by_type = || {
        let (class, offset) = pointee_of(program, &blame.activation.function, blame.call?.this, 0)?;
        let sharers = with_bases(program, &class).into_iter().filter(|(_, at)| *at == offset);
        sharers.map(|(part, _)| part).find_map(|part| {
            part.name_of(part.class.methods.iter().find(|it| it.slot == Some(slot))?)
        })
    };
    by_object().or_else(by_type).map(|name: MemberName| name.full)
}

/// The class that a value points into and how far, where it is a parameter or is loaded
/// from a member of one.
fn pointee_of(
    program: &Program,
    function: &Function,
    value: Value,
    depth: usize,
) -> Option<(Definition, u64)> {
    let class = match function.machine.origin(value.term().filter(|_| depth < 8)?) {
        Origin::Entry(register) => {
            let position =
                function.machine.convention.arguments.iter().position(|it| *it == register)?;
            let module = program.space.module_at(function.start)?;
            // A specialised copy, such as `f.isra.0`, takes other arguments than its source.
            let is_whole =
                module.symbols_at(function.start).iter().all(|it| !it.name.contains('.'));
            let debug_info = program.debug_info_of(module).filter(|_| is_whole)?;
            let declared = debug_info.argument_pointee(module.to_file(function.start), position)?;
            Definition {
                class: debug_info.completed(declared, program.reach)?,
                debug_info: Arc::clone(&debug_info),
            }
        }
        Origin::Loaded { from, .. } => {
            let (holder, offset) = pointee_of(program, function, from, depth + 1)?;
            pointee_at(program, &holder, offset, 0)?
        }
        _ => return None,
    };
    Some((class, u64::try_from(value.offset).ok()?))
}
