//! The virtual calls on the line at which a frame is stopped, and what each will reach.

use std::rc::Rc;

use serde::Deserialize;
use tracing::debug;

use super::call;
use crate::abi::Program;
use crate::analysis::describe;
use crate::analysis::limits::limits;
use crate::analysis::operand::{Operand, StaticClass};
use crate::analysis::show::show;
use crate::analysis::source::c_table::is_c_table;
use crate::analysis::source::site::source_frames;
use crate::analysis::source::static_type::AtPlace;
use crate::analysis::verdict::sound_object;
use crate::cpu::{self, Activation, Convention, Functions, VirtualCall};
use crate::debuginfo::{Location, SourceFrame};
use crate::memory::{Memory, threads};
use crate::report::call::{CallOnLine, LineCalls, LineRefusal, Timing};
use crate::report::{Address, SCHEMA};

/// A frame, as a debugger describes it.
#[derive(Deserialize)]
pub struct Position {
    pub thread: u64,
    pub pc: u64,
    pub stack_pointer: u64,
    /// In an inlined function, the line of that function.
    pub line: Option<u64>,
}

pub fn calls_on_line(
    program: &Program,
    memory: &Memory,
    position: &Position,
) -> Result<LineCalls, LineRefusal> {
    let space = &program.space;
    Convention::of(space.arch().cpu).ok_or(LineRefusal::UnsupportedCpu)?;
    let thread = threads(space).into_iter().find(|thread| thread.id == position.thread);
    let frames = cpu::frames(space, &thread.ok_or(LineRefusal::FrameNotFound)?.registers);
    let depth = frames.iter().position(|frame| {
        frame.registers.pc == position.pc
            && frame.registers.stack_pointer(space.arch().cpu) == Some(position.stack_pointer)
    });
    let functions = Functions::new(space);
    let here = functions.activation(&frames[depth.ok_or(LineRefusal::FrameNotFound)?..]);
    let here = here.map_err(|reason| {
        debug!(?reason, "the selected frame's function is not read");
        LineRefusal::CodeNotRead
    })?;

    let line = position.line.and_then(|line| location_of(program, here.at, line));
    let is_wanted = |call: &VirtualCall| match &line {
        Some(line) => locations(program, call.address).any(|location| location == *line),
        // With no lines, it is the call that the code is about to make.
        None => here.function.runs_straight(here.at, call.address),
    };
    let wanted = here.function.virtual_calls().into_iter().filter(is_wanted);
    let calls = wanted.filter_map(|found| foresee(program, memory, &here, &found)).collect();
    Ok(LineCalls {
        schema: SCHEMA,
        source: line.map(describe::source_line),
        calls,
        limits: limits(program),
    })
}

/// The line of an instruction, and of each call by which its code was inlined.
fn locations(program: &Program, address: u64) -> impl Iterator<Item = Location> {
    source_frames(program, address).into_iter().filter_map(|SourceFrame { location, .. }| location)
}

/// Optimised code can have several lines at one address, and a debugger may show any of them.
fn location_of(program: &Program, address: u64, line: u64) -> Option<Location> {
    let exact = locations(program, address).find(|location| location.line == line);
    exact.or_else(|| Some(Location { line, ..locations(program, address).last()? }))
}

/// `None` for a call through one of C's tables.
fn foresee(
    program: &Program,
    memory: &Memory,
    here: &Rc<Activation>,
    found: &VirtualCall,
) -> Option<CallOnLine> {
    let (timing, run) = match here.looking_ahead_to(found.address) {
        Some(sight) if sight.is_provisional => (Timing::AfterOtherCode, sight.activation),
        Some(sight) => (Timing::Next, sight.activation),
        None => (Timing::Past, Rc::clone(here)),
    };
    // Why it is not known makes no difference to the user.
    let this = run.evaluate(found.this).ok();
    let slot = found.slot(&run);

    // The variables that tell its type are those at the call itself.
    let at_call = here.at_rest(found.address);
    let declared = AtPlace::of(program, &at_call.trace(found.this), slot);
    if is_c_table(program, found.address, this, &declared) {
        return None;
    }
    let class = declared.class();
    let method = class
        .as_ref()
        .zip(slot)
        .and_then(|(class, slot)| class.method_in(program, slot, found.address));

    let mut entry = CallOnLine {
        address: Address(found.address),
        timing,
        slot,
        method,
        call: None,
        report: None,
    };
    let (Some(this), Some(slot)) = (this, slot) else { return Some(entry) };
    let name = class.filter(|class| class.is_sure).map(|class| class.name);
    let class = Some(StaticClass { name, has_vptr: Some(true) });
    let operand = Operand { class, called_slot: Some(slot), ..Operand::at(this) };
    let object = sound_object(program, memory, &operand);
    match object.map(|object| call(program, &operand, &object.instance, &slot.to_string())) {
        Some(Ok(reached)) => entry.call = Some(reached),
        Some(Err(_)) | None => entry.report = Some(show(program, memory, &operand)),
    }
    Some(entry)
}
