//! How a breakpoint tells the object's calls from those of others.
//!
//! The calling convention says where `this` is only at a function's first instruction. Unoptimised
//! code then copies its arguments into its frame, and until it has, the debugger shows garbage for
//! them. There the breakpoint goes past the prologue, and the debugger reads `this` itself.

use super::entries::Entry;
use crate::abi::Program;
use crate::analysis::source::site::source_frames;
use crate::cpu::{self, Convention, Functions, ThisPosition};
use crate::debuggee::Registers;
use crate::debuginfo::{Home, Shape};
use crate::names::MemberName;
use crate::report::stops::StopRefusal;

const THIS: &str = "this";

pub struct Plan {
    pub address: u64,
    pub condition: Condition,
}

/// It holds if any of the arguments has any of the values.
pub struct Condition {
    pub arguments: Vec<Argument>,
    pub values: Vec<u64>,
}

pub enum Argument {
    /// As debug info describes it.
    This,
    Register(&'static str),
    Stack {
        pointer: &'static str,
        offset: u64,
    },
}

/// `body` is where the debugger takes the prologue to end.
pub fn plan(program: &Program, entry: &Entry, body: Option<u64>) -> Result<Plan, StopRefusal> {
    let functions = Functions::new(&program.space);
    let values = entry.receivers.iter().copied().collect();
    if let Some(body) = body.filter(|body| is_better_place(program, &functions, entry, *body)) {
        let condition = Condition { arguments: vec![Argument::This], values };
        return Ok(Plan { address: body, condition });
    }

    let arch = program.space.arch();
    let convention = Convention::of(arch.cpu).ok_or(StopRefusal::UnsupportedCpu)?;
    let position = position_by_debug_info(program, convention, entry.function_address)
        .or_else(|| returns_no_class(program, entry).then_some(ThisPosition::First))
        .or_else(|| cpu::this_position(&functions, entry.function_address))
        .or_else(|| cpu::this_position(&functions, entry.address));
    let positions: &[usize] = match position {
        Some(ThisPosition::First) => &[0],
        Some(ThisPosition::Second) => &[1],
        None => &[0, 1],
    };
    let names = Registers::names(arch.cpu);
    let argument = |position: &usize| match convention.arguments.get(*position) {
        Some(register) => Argument::Register(names[*register]),
        // The return address is on top.
        None => Argument::Stack {
            pointer: names[convention.stack_pointer],
            offset: (*position as u64 + 1) * arch.word,
        },
    };
    let condition = Condition { arguments: positions.iter().map(argument).collect(), values };
    Ok(Plan { address: entry.address, condition })
}

fn is_better_place(program: &Program, functions: &Functions, entry: &Entry, body: u64) -> bool {
    let is_in_frame = |address| {
        let home = home_of_this(program, address);
        matches!(home, Some(Home::AtFrame { .. } | Home::AtRegister { .. }))
    };
    // The debugger may take folded code for a function that has no `this`.
    !entry.code.is_thunk
        && !entry.code.is_folded
        && is_in_frame(entry.address)
        && is_in_frame(body)
        && !is_in_inlined_code(program, body)
        && cpu::is_passed_once(functions, entry.address, body)
        && cpu::has_stored_arguments(functions, body)
}

fn position_by_debug_info(
    program: &Program,
    convention: &Convention,
    function: u64,
) -> Option<ThisPosition> {
    let Home::Value { register, offset: 0 } = home_of_this(program, function)? else { return None };
    match convention.arguments.iter().position(|argument| *argument == register)? {
        0 => Some(ThisPosition::First),
        1 => Some(ThisPosition::Second),
        _ => None,
    }
}

fn returns_no_class(program: &Program, entry: &Entry) -> bool {
    // Folded functions need not return the same.
    if entry.code.is_folded {
        return false;
    }
    let name = entry.code.function.clone().and_then(MemberName::parse);
    let returns_pointer = || {
        let module = program.space.module_at(entry.function_address)?;
        let debug_info = program.debug_info_of(module)?;
        let result = debug_info.result_type(module.to_file(entry.function_address))?;
        Some(matches!(debug_info.shape(result), Shape::Pointer(_)))
    };
    name.is_some_and(|name| name.is_destructor()) || returns_pointer() == Some(true)
}

/// Where inlined code starts at the address, this is the outermost `this` that has a home.
fn home_of_this(program: &Program, address: u64) -> Option<Home> {
    let module = program.space.module_at(address)?;
    let locals = program.debug_info_of(module)?.locals(module.to_file(address));
    Some(locals.iter().rfind(|local| local.name.as_deref() == Some(THIS))?.home)
}

/// There `this` may mean another object.
fn is_in_inlined_code(program: &Program, address: u64) -> bool {
    source_frames(program, address).len() > 1
}
