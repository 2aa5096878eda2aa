//! Why a program aborted: an exception reached [`terminate`], or `free` got a [`bad_free`].

mod bad_free;
mod code;
mod exception;
mod freed_pointer;
mod terminate;

use tracing::debug;

use self::freed_pointer::Freed;
use super::blame::Case;
use crate::abi::Program;
use crate::analysis::operand::Operand;
use crate::analysis::show::show;
use crate::debuggee::Thread;
use crate::image::AddressSpace;
use crate::memory::Memory;
use crate::report::abort::BadFreeKind;
use crate::report::crash::{Cause, Crash, GaveUp};
use crate::report::notes::{Doubt, Note};
use crate::report::show::Show;
use crate::runtime::abort::{Complaint, message_address};

/// A longer message is cut, and then ends in [`CUT_MARK`].
const MAX_MESSAGE_LENGTH: usize = 4096;
const CUT_MARK: &str = "...";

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
        let mut exception = exception::describe(program, &fatal.header);
        exception::add_throw_site(program, fatal.callers, &mut exception);
        report.cause = Cause::Exception;
        report.stopped_at = None;
        report.gave_up = None;
        report.this = Some(exception.address);
        report.report = Some(show_placed(program, memory, &exception::operand(&exception)));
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

/// For an object of which it is known why it does not start its block.
fn show_placed(program: &Program, memory: &Memory, operand: &Operand) -> Show {
    let mut object = show(program, memory, operand);
    object.limits.notes.retain(|note| !matches!(note, Note::Doubt(Doubt::InsideBlock { .. })));
    object
}

/// `None` if it runs into memory that cannot be read.
fn text_at(space: &AddressSpace, address: u64) -> Option<String> {
    if let Some(bytes) = space.c_string(address, MAX_MESSAGE_LENGTH) {
        return Some(String::from_utf8_lossy(&bytes).into_owned());
    }
    let bytes = space.read_up_to(address, MAX_MESSAGE_LENGTH);
    if bytes.len() < MAX_MESSAGE_LENGTH {
        debug!("the text at {address:#x} cannot be read to its end");
        return None;
    }
    Some(String::from_utf8_lossy(&bytes).into_owned() + CUT_MARK)
}
