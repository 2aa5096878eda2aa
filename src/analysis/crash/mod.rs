//! Whether a virtual call is to blame for a crash.
//!
//! A virtual call kills a process in three ways, and each has a file: one of its loads faults
//! ([`faulting_load`]), it jumps to something that is not code ([`wild_jump`]), or it reaches the
//! runtime's handler for pure virtual functions ([`pure_call`]). Each gives a [`Blame`], which is
//! then filled out with the [`method`] that was meant, and what is [`running`] on the object.

mod aborts;
mod blame;
mod c_table;
mod faulting_load;
mod method;
mod pure_call;
mod running;
mod site;
mod slots;
mod special_calls;
mod stack;
mod tail_calls;
#[cfg(test)]
mod tests;
mod wild_jump;

use anyhow::{Result, bail};
use tracing::debug;

use self::blame::Blame;
use self::c_table::is_c_table;
use self::method::intended_method;
use self::running::running_on;
pub(super) use self::running::{may_inline_class, special_name};
use self::site::{site, stopped_at};
pub(super) use self::special_calls::{SpecialCall, has_nameless_call, special_calls};
use self::stack::Stacks;
use super::limits::limits;
use super::operand::{Operand, StaticClass};
use super::show::show;
use crate::abi::Program;
use crate::cpu::{self, Convention, Frame};
use crate::debuggee::Thread;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::report::crash::{Cause, Crash, Unanswerable};
use crate::report::{Address, Limits, SCHEMA};

/// A thread that is in a failed virtual call.
struct Failure<'a> {
    thread: &'a Thread,
    cause: Cause,
    /// `None` for a pure virtual call whose caller cannot be found.
    blame: Option<Blame>,
}

pub fn crash(program: &Program, memory: &Memory) -> Result<Crash> {
    if Convention::of(program.space.arch().cpu).is_none() {
        bail!(Unanswerable::UnsupportedCpu);
    }
    let threads = program.space.debuggee().threads()?;
    let Some(first) = threads.first() else { bail!(Unanswerable::NoThreads) };

    // The thread that got the signal comes first. A program that hangs in its crash handler, or
    // sits at a breakpoint, has no signal, and then any thread may be the one.
    let fatal_signal = first.signal.filter(|signal| signal.is_fatal());
    let suspects = if fatal_signal.is_some() { &threads[..1] } else { &threads[..] };
    let stacks = Stacks::new(&program.space);
    let failure = suspects.iter().find_map(|thread| find_failure(program, &stacks, thread));

    let mut report = empty_report();
    report.signal = fatal_signal.and_then(|signal| signal.name()).map(str::to_owned);
    report.abort_message = aborts::abort_message(&program.space);
    if let Some(Failure { thread, cause, blame }) = failure {
        report.cause = cause;
        report.thread = Some(thread.id);
        if let Some(blame) = blame {
            describe_call(program, memory, &blame, &mut report);
            if let (Cause::PureVirtualCall, Some(this)) = (cause, blame.this) {
                report.running = running_on(program, &stacks, &threads, this);
            }
        }
    } else if fatal_signal.is_some() {
        report.thread = Some(first.id);
        report.stopped_at = Some(site(program, stopped_at(&program.space, first)));
        aborts::explain(program, memory, &stacks, first, &mut report);
    }
    // Last, since it lists the files that the steps above could not open.
    report.limits = limits(program);
    Ok(report)
}

/// A report that blames nothing.
fn empty_report() -> Crash {
    Crash {
        schema: SCHEMA,
        cause: Cause::Other,
        this: None,
        slot: None,
        report: None,
        method: None,
        stage: None,
        call_site: None,
        signal: None,
        thread: None,
        stopped_at: None,
        running: None,
        exception: None,
        bad_free: None,
        abort_message: None,
        limits: Limits::default(),
    }
}

/// Fills in what is known of the call that failed, and of its object.
fn describe_call(program: &Program, memory: &Memory, blame: &Blame, report: &mut Crash) {
    if let Some(this) = blame.this {
        // Whatever its class is, the call shows that it should have a vptr.
        let class = Some(StaticClass { name: None, has_vptr: Some(true) });
        report.this = Some(Address(this));
        report.report = Some(show(program, memory, &Operand { class, ..Operand::at(this) }));
    }
    report.slot = blame.slot;
    report.stage = blame.stage;
    report.method = intended_method(program, blame);
    report.call_site = Some(site(program, blame.activation.at));
}

fn find_failure<'a>(program: &Program, stacks: &Stacks, thread: &'a Thread) -> Option<Failure<'a>> {
    debug!(thread = thread.id, signal = ?thread.signal, "looking for a failed virtual call");
    let frames = cpu::frames(&program.space, &thread.registers);
    if let Some(callers) = pure_call::callers_of_handler(program, &frames) {
        let blame = pure_call::blame(program, stacks, callers);
        return Some(Failure { thread, cause: Cause::PureVirtualCall, blame });
    }

    let blame = blame_for_fault(&program.space, stacks, thread, &frames)?;
    if is_c_table(program, &blame) {
        debug!("the call at {:#x} goes through a C table, not a vtable", blame.activation.at);
        return None;
    }
    Some(Failure { thread, cause: Cause::VirtualCall, blame: Some(blame) })
}

/// Tries each frame that a signal interrupted, since a handler that aborts or raises the signal
/// again sits on top of the real fault.
fn blame_for_fault(
    space: &AddressSpace,
    stacks: &Stacks,
    thread: &Thread,
    frames: &[Frame],
) -> Option<Blame> {
    let has_faulted = thread.signal.is_some_and(|signal| signal.is_fatal() && !signal.is_abort());
    for (depth, frame) in frames.iter().enumerate() {
        let may_be_fault = if depth == 0 { has_faulted } else { frame.is_interrupted };
        if !may_be_fault {
            continue;
        }
        let pc = frame.registers.pc;
        let outcome = if space.is_code(pc) {
            faulting_load::blame(space, stacks, frames, depth)
        } else {
            wild_jump::blame(space, stacks, frame, &frames[depth + 1..])
        };
        match outcome {
            Ok(blame) => {
                let at = blame.activation.at;
                debug!(depth, stage = ?blame.stage, "a virtual call is to blame, at {at:#x}");
                return Some(blame);
            }
            Err(reason) => debug!(depth, ?reason, "no virtual call is blamed for {pc:#x}"),
        }
    }
    None
}
