//! The exceptions that are in flight: being thrown, unwinding a stack, or in a `catch` block.

pub(super) mod thrown;

use super::limits::limits;
use super::source::site::is_named;
use crate::abi::Program;
use crate::cpu::{self, Frame, Functions};
use crate::debuggee::Thread;
use crate::memory::Memory;
use crate::memory::exceptions::in_flight;
use crate::report::abort::{ExceptionInFlight, Exceptions, Flight, NotListed};
use crate::runtime::exception::is_throw;

/// Those of each thread, the newest first. The thread that has a signal, or is selected, leads.
pub fn exceptions(program: &Program, memory: &Memory) -> anyhow::Result<Exceptions> {
    let mut found = Exceptions::default();
    for thread in program.space.threads()? {
        match of_thread(program, memory, &thread) {
            Ok(exceptions) => found.in_flight.extend(exceptions),
            Err(reason) => found.unread_threads.push((thread.id, reason)),
        }
    }
    found.limits = limits(program);
    Ok(found)
}

fn of_thread(
    program: &Program,
    memory: &Memory,
    thread: &Thread,
) -> Result<Vec<ExceptionInFlight>, NotListed> {
    let frames = cpu::frames(&program.space, &thread.registers);
    let mut flights = Vec::new();
    for exception in in_flight(&program.space, thread, &frames)? {
        let flight = if exception.is_caught { Flight::Caught } else { Flight::Unwinding };
        flights.push((exception.header.object, exception.header.typeinfo, flight));
    }
    if let Some((object, typeinfo)) = being_thrown(program, &frames) {
        flights.retain(|(known, ..)| *known != object);
        flights.insert(0, (object, typeinfo, Flight::Thrown));
    }

    let describe = |(position, (object, typeinfo, flight))| {
        let mut exception = thrown::describe(program, object, typeinfo);
        // A frame that throws is still on the stack only for the newest, and only if nothing has
        // been unwound for it.
        if position == 0 {
            thrown::add_throw_site(program, &frames, &mut exception);
        }
        let object = thrown::show_placed(program, memory, &thrown::operand(&exception));
        ExceptionInFlight { object, exception, thread: thread.id, flight }
    };
    Ok(flights.into_iter().enumerate().map(describe).collect())
}

/// The object and its typeinfo, where a debugger has stopped a thread as it throws. The runtime has
/// yet to list it, but they are the first two arguments (Itanium ABI for exceptions, 2.4.3).
fn being_thrown(program: &Program, frames: &[Frame]) -> Option<(u64, u64)> {
    if !is_named(&program.space, frames.first()?.inside(), is_throw) {
        return None;
    }
    let functions = Functions::new(&program.space);
    let throw = functions.activation(frames).ok()?;
    throw.received(0).number().ok().zip(throw.received(1).number().ok())
}
