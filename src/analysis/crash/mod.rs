//! Which object is to blame for a crash, if any is.
//!
//! [`stop`] finds what stopped the thread first, and [`search`] follows the evidence from there to
//! a [`blame::Blame`]. This file fills that out to a report: with the [`method`] that was meant, the
//! broken [`holder`] that the pointer came from, and what is [`running`] on the object. [`aborts`]
//! explains exceptions and bad frees.

mod aborts;
mod bad_pointer;
mod blame;
mod dynamic_cast;
mod failed_call;
mod frames;
mod holder;
mod lost_pointer;
mod method;
mod provenance;
mod pure_call;
mod pure_search;
mod running;
mod search;
mod slots;
mod special_calls;
mod stop;
mod table_read;
#[cfg(test)]
mod tests;
mod trap;
mod wrong_function;

use anyhow::{Result, bail};
use tracing::debug;

use self::blame::{Blame, Case};
use self::holder::broken_holders;
use self::provenance::{Provenance, provenance};
pub(super) use self::running::{may_inline_class, special_name};
use self::search::{Outcome, search};
pub(super) use self::special_calls::{SpecialCall, has_nameless_call, special_calls};
use self::stop::{Kind, Stop, first_stop};
use super::limits::limits;
use crate::abi::Program;
use crate::analysis::source::site::site;
use crate::cpu::{self, Convention, Functions};
use crate::debuggee::{Signal, Thread};
use crate::memory::Memory;
use crate::report::Address;
use crate::report::crash::{Access, Cause, Crash, Fault, Holder, Unanswerable};
use crate::report::show::{NextCommand, Show, Verdict};

/// How many of the objects that a search has found are listed.
const MAX_CANDIDATES: usize = 8;

pub fn crash(program: &Program, memory: &Memory) -> Result<Crash> {
    if Convention::of(program.space.arch().cpu).is_none() {
        bail!(Unanswerable::UnsupportedCpu);
    }
    let threads = program.space.threads()?;
    let Some(first) = threads.first() else { bail!(Unanswerable::NoThreads) };

    // The thread that got the signal comes first. A program that hangs in its crash handler, or
    // sits at a breakpoint, has no signal, and then any thread may be the one.
    let signal = first.signal.filter(Signal::is_fatal);
    let suspects = if signal.is_some() { &threads[..1] } else { &threads[..] };
    let functions = Functions::new(&program.space);
    let inquiry = Inquiry { program, memory, functions: &functions, threads: &threads, signal };

    let mut report = suspects.iter().find_map(|thread| inquiry.of(thread)).unwrap_or_default();
    // Last, since it lists the files that the steps above could not open.
    report.limits = limits(program);
    Ok(report)
}

struct Inquiry<'a> {
    program: &'a Program,
    memory: &'a Memory<'a>,
    functions: &'a Functions<'a>,
    threads: &'a [Thread],
    signal: Option<Signal>,
}

impl Inquiry<'_> {
    /// `None` if the thread has not failed.
    fn of(&self, thread: &Thread) -> Option<Crash> {
        let Self { program, memory, functions, signal, .. } = *self;
        debug!(thread = thread.id, ?signal, "looking for a failure");
        let all_frames = cpu::frames(&program.space, &thread.registers);
        let stop = first_stop(program, functions, &all_frames, signal);
        if signal.is_none() && matches!(stop.kind, Kind::Other) {
            return None;
        }

        let mut report = Crash {
            signal: signal.and_then(|signal| signal.name()).map(str::to_owned),
            thread: Some(thread.id),
            fault: fault(&stop, signal),
            is_stack_overflow: stop.is_stack_overflow(&program.space),
            is_handled: stop.is_handled,
            is_sent: matches!(stop.kind, Kind::Other)
                && signal.is_some_and(|signal| signal.is_sent),
            frames: frames::backtrace(program, &stop),
            abort_message: aborts::abort_message(&program.space),
            ..Crash::default()
        };
        let at_stop = stop.frames[0].registers.clone();
        let earlier =
            stop.is_handled.then(|| Memory::before_handler(&program.space, thread.id, at_stop));
        let memory = earlier.as_ref().unwrap_or(memory);
        let case = Case { program, memory, functions, frames: stop.frames };
        match search(&case, stop.kind) {
            Outcome::Blamed(blame) => self.describe(&case, *blame, &mut report),
            Outcome::Unexplained { pointer, gave_up } => {
                report.stopped_at = Some(site(program, frames::stopped_at(&program.space, &stop)));
                report.bad_pointer = pointer;
                report.gave_up = gave_up.filter(|_| !report.is_stack_overflow);
                aborts::explain(&case, thread, &mut report);
            }
        }
        report.report.iter_mut().for_each(leave_circle);
        Some(report)
    }

    /// Fills in what is known of the use that failed, and of its object.
    fn describe<'a>(&self, case: &Case<'a>, blame: Blame<'a>, report: &mut Crash) {
        let program = self.program;
        report.cause = blame.cause;
        report.slot = blame.slot;
        report.stage = blame.stage;
        report.vptr_use = blame.vptr_use;
        report.method = method::intended_method(program, &blame);
        report.call_site = blame.at.map(|at| site(program, at));
        report.static_class = blame.class().map(|class| class.name.clone());
        report.member = blame.member;
        report.candidates =
            blame.candidates.into_iter().take(MAX_CANDIDATES).map(Address).collect();

        let Some(object) = blame.object else { return };
        report.this = Some(Address(object.address));
        report.report = Some(case.show(&object));
        report.lacks_rtti = blame.vptr_use.is_some_and(|vptr_use| vptr_use.needs_rtti())
            && dynamic_cast::lacks_rtti(program, object.address);
        let verdict = report.report.as_ref().map(|shown| shown.verdict);
        if blame.cause == Cause::PureVirtualCall || verdict == Some(Verdict::InTransition) {
            report.running =
                running::running_on(program, self.functions, self.threads, object.address).or_else(
                    || running::running_at(program, report.thread?, blame.at?, object.address),
                );
        }

        let Some(pointer) = blame.pointer else { return };
        let holders = broken_holders(case, &pointer, object.address);
        report.holder = holders.into_iter().next().map(|holder| {
            let mut shown = case.show(&holder.object);
            leave_circle(&mut shown);
            Holder {
                address: Address(holder.object.address),
                class: holder.object.class.map(|class| class.name),
                member: holder.member,
                pointer_at: Address(holder.pointer_at),
                report: shown,
            }
        });

        // A pointer that leads nowhere tells nothing, but the place where it was kept does.
        if report.holder.is_none()
            && matches!(verdict, Some(Verdict::Null | Verdict::Unmapped))
            && let Provenance::Memory(link) = provenance(&pointer, object.address)
        {
            report.bad_pointer = Some(search::describe_link(case, &link));
        }
    }
}

fn fault(stop: &Stop, signal: Option<Signal>) -> Option<Fault> {
    let reported = signal.filter(|_| !stop.is_handled).and_then(|signal| signal.address);
    let (access, address) = match stop.kind {
        Kind::Touch(touch) => {
            let access = if touch.is_write { Access::Write } else { Access::Read };
            (Some(access), reported.or(touch.is_exact.then_some(touch.address))?)
        }
        Kind::Arrival => (Some(Access::Jump), stop.frames[0].registers.pc),
        Kind::Jump(target) => (Some(Access::Jump), target),
        // For a trap or for arithmetic, the kernel gives the instruction's own address.
        _ => (None, reported.filter(|address| *address != stop.frames[0].registers.pc)?),
    };
    Some(Fault { access, address: Address(address) })
}

/// A verdict may suggest `vtbl crash`, and so would the object's own view. Whoever still points at
/// the object is the way on.
fn leave_circle(object: &mut Show) {
    if let Some(explanation) = &mut object.explanation
        && explanation.next_command == Some(NextCommand::Crash)
    {
        explanation.next_command = Some(NextCommand::Refs(object.address));
    }
}
