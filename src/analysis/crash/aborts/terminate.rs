//! Whether a thread is in `std::terminate` because of an exception.
//!
//! The runtime marks such an exception as caught, and at once terminates. So it is on the same
//! list as one whose `catch` block merely aborts, and what tells them apart is the stack:
//!
//! ```text
//!   abort, and any signal handler
//!   the terminate handler
//!   the runtime's function that calls it
//!   std::terminate           the runtime may go round this
//!   the function that gave up on the exception
//! ```

use tracing::debug;

use super::code::{Operation, operations};
use crate::analysis::source::site::is_named;
use crate::cpu::{self, Frame, Functions};
use crate::debuggee::Thread;
use crate::memory::exceptions::{InFlight, in_flight};
use crate::runtime::exception::{BEGIN_CATCH, Header, TERMINATE, terminates_for_exception};

/// A landing pad branches once for each `catch`, and may jump to a cold part of its function.
const MAX_PATHS: usize = 8;

pub(super) struct Fatal<'a> {
    pub header: Header,
    /// The frames from `std::terminate` outwards. None if that was not found.
    pub callers: &'a [Frame],
}

pub(super) fn fatal_exception<'a>(
    functions: &Functions,
    thread: &Thread,
    frames: &'a [Frame],
) -> Option<Fatal<'a>> {
    let exceptions = match in_flight(functions.space, thread, frames) {
        Ok(exceptions) => exceptions,
        Err(reason) => {
            debug!(?reason, thread = thread.id, "the exceptions in flight are not known");
            return None;
        }
    };
    for InFlight { header, is_caught } in &exceptions {
        debug!(is_caught, "in flight: {:#x}", header.object);
    }
    let mut caught = exceptions.iter().filter(|one| one.is_caught).map(|one| one.header);
    let newest = caught.clone().next()?;
    let callers = from_terminate(functions, frames, &newest);

    // Only the runtime catches without a landing pad. But a handler that throws the exception
    // again to look at it, as libstdc++'s does, gives it one.
    if let Some(header) = caught.find(|header| header.landing_pad == 0) {
        return Some(Fatal { header, callers });
    }
    if has_given_up(functions, callers, &newest) {
        return Some(Fatal { header: newest, callers });
    }
    debug!("the exception at {:#x} is only being handled", newest.object);
    None
}

/// The frames from where `std::terminate` is, or would be, outwards.
fn from_terminate<'a>(
    functions: &Functions,
    frames: &'a [Frame],
    exception: &Header,
) -> &'a [Frame] {
    let space = functions.space;
    let is_terminate = |frame: &Frame| is_named(space, frame.inside(), |name| name == TERMINATE);
    if let Some(depth) = frames.iter().rposition(is_terminate) {
        return &frames[depth..];
    }

    // The handler may have jumped to a cold part of itself, or made a tail call.
    let handler = exception.terminate_handler;
    let in_handler = operations(functions, handler);
    let jumps = in_handler.iter().filter(|operation| !operation.is_call);
    let entered = jumps.filter_map(|jump| jump.target).chain([handler]);
    let pieces: Vec<_> = entered.filter_map(|target| cpu::function_range(space, target)).collect();
    let is_handler = |frame: &Frame| pieces.iter().any(|piece| piece.contains(&frame.inside()));
    let Some(depth) = frames.iter().rposition(is_handler) else { return &[] };
    let [_handler, invoker, from_terminate @ ..] = &frames[depth..] else { return &[] };

    // The runtime calls it through a pointer. A program may also call it by name.
    let in_invoker = operations(functions, invoker.inside());
    match in_invoker.iter().rfind(|operation| operation.address <= invoker.inside()) {
        Some(call) if call.target.is_none() => from_terminate,
        _ => &[],
    }
}

/// Whether the code that terminated did so for the exception, rather than while it was handled.
fn has_given_up(functions: &Functions, from_terminate: &[Frame], exception: &Header) -> bool {
    let space = functions.space;
    let [terminate, caller, ..] = from_terminate else { return false };
    let is_enforcer = |frame: &Frame| is_named(space, frame.inside(), terminates_for_exception);
    if is_enforcer(terminate) || is_enforcer(caller) {
        return true;
    }

    // Where the runtime has no names, it is the landing pad's first call that catches.
    let mut catchers = Vec::new();
    if !is_named(space, terminate.inside(), |_| true) {
        catchers = first_callees(functions, exception.landing_pad);
    }
    let catches = |operation: &Operation| {
        operation.target.is_some_and(|callee| {
            operation.is_call
                && (catchers.contains(&callee)
                    || is_named(space, callee, |name| name == BEGIN_CATCH))
        })
    };
    // `std::terminate` itself catches nothing, so this is the runtime going round it.
    if operations(functions, terminate.inside()).iter().any(catches) {
        return true;
    }

    let in_caller = operations(functions, caller.inside());
    let earlier = in_caller.iter().filter(|operation| operation.address <= caller.inside());
    let mut transfers = earlier.filter(|operation| operation.transfers_control()).rev();
    let (Some(call), Some(previous)) = (transfers.next(), transfers.next()) else { return false };
    let between = previous.address + 1..=call.address;
    let mut targets = in_caller.iter().filter_map(|operation| operation.target);
    // Of several such callees one may never return, and then what follows it is reached by a jump.
    if catchers.len() != 1 && targets.any(|target| between.contains(&target)) {
        return false;
    }
    // clang's landing pad for `noexcept` calls a function that catches and terminates.
    catches(previous) || in_caller.first().is_some_and(|entry| catchers.contains(&entry.address))
}

/// The first function that is called on each path from an address.
fn first_callees(functions: &Functions, start: u64) -> Vec<u64> {
    let mut callees = Vec::new();
    let mut pending = vec![start];
    for _ in 0..MAX_PATHS {
        let Some(address) = pending.pop() else { break };
        let operations = operations(functions, address);
        for operation in operations.iter().skip_while(|earlier| earlier.address < address) {
            if operation.is_call {
                callees.extend(operation.target);
                break;
            }
            pending.extend(operation.target);
            if operation.is_jump {
                break;
            }
        }
    }
    callees.sort_unstable();
    callees.dedup();
    callees
}
