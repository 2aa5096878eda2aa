//! Why a program aborted: an exception reached [`terminate`], or `free` got a [`bad_free`].

mod bad_free;
mod code;
mod freed_pointer;
mod terminate;

use tracing::debug;

use self::freed_pointer::Freed;
use super::blame::Case;
use crate::analysis::exception::thrown::{self, show_placed, text_at};
use crate::analysis::operand::Operand;
use crate::debuggee::Thread;
use crate::image::AddressSpace;
use crate::report::abort::BadFreeKind;
use crate::report::crash::{Cause, Crash, GaveUp};
use crate::runtime::abort::{Complaint, message_address};

/// What the C library printed before it aborted.
pub(super) fn abort_message(space: &AddressSpace) -> Option<String> {
    match message_address(space) {
        Ok(address) => Some(text_at(space, address?)?.trim_end_matches('\n').to_owned()),
        Err(fault) => {
            debug!(?fault, "the C library's abort message cannot be read");
            None
        }
    }
}

/// Fills in the cause, if an exception or a bad free ended this thread. The report must have its
/// `abort_message` already.
pub(super) fn explain(case: &Case, thread: &Thread, report: &mut Crash) {
    let Case { program, memory, functions, frames } = *case;
    if let Some(fatal) = terminate::fatal_exception(functions, thread, frames) {
        let mut exception = thrown::describe(program, fatal.header.object, fatal.header.typeinfo);
        thrown::add_throw_site(program, fatal.callers, &mut exception);
        report.cause = Cause::Exception;
        report.stopped_at = None;
        report.gave_up = None;
        report.this = Some(exception.address);
        report.report = Some(show_placed(program, memory, &thrown::operand(&exception)));
        report.exception = Some(exception);
        return;
    }

    let complaint = report.abort_message.as_deref().map(Complaint::in_message);
    let Some(freed) = freed_pointer::find(functions, frames) else { return };
    let Some(bad_free) = bad_free::explain(program, memory, &freed, complaint) else {
        if matches!(freed, Freed::Among(_)) {
            report.gave_up = Some(GaveUp::FreedPointerLost);
        }
        return;
    };
    report.gave_up = None;
    if bad_free.kind != BadFreeKind::InsideBlock {
        report.cause = Cause::BrokenObject;
        report.this = Some(bad_free.pointer);
        report.report = Some(show_placed(program, memory, &Operand::at(bad_free.pointer.0)));
    }
    report.bad_free = Some(bad_free);
}
