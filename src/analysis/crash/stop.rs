//! What stopped a thread first. A signal handler that aborts, or crashes too, sits on top of that.

use tracing::debug;

use crate::abi::Program;
use crate::cpu::{self, Frame, Functions, GaveUp, Touch};
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Fault, Signal};
use crate::image::AddressSpace;
use crate::runtime::library::ABORT;

/// How many frames lie between the system call that raises a signal and `abort`, at most.
const ABORT_DEPTH: usize = 5;

pub(super) struct Stop<'a> {
    /// From the one that was stopped on.
    pub frames: &'a [Frame],
    pub kind: Kind,
    /// A signal handler has run since.
    pub is_handled: bool,
}

impl Stop<'_> {
    /// Whether the thread may not touch the very end of its own stack.
    pub fn is_stack_overflow(&self, space: &AddressSpace) -> bool {
        let stack_pointer = self.frames[0].registers.stack_pointer(space.arch().cpu);
        matches!((self.kind, stack_pointer), (Kind::Touch(touch), Some(end)) if touch.address.abs_diff(end) < PAGE)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// The instruction may not touch this memory.
    Touch(Touch),
    /// The thread has arrived at something that is not code.
    Arrival,
    /// The instruction would jump to this, which is not code. x86-64 refuses the jump itself if the
    /// address is not even well formed.
    Jump(u64),
    Trap,
    /// The handler for pure virtual calls runs in the frame at this depth.
    PureCall {
        depth: usize,
    },
    /// The program has called `abort`.
    Abort,
    /// It has faulted at an instruction that cannot be read.
    Unread(GaveUp),
    /// Arithmetic has failed, a signal was sent, or the thread has not crashed at all.
    Other,
}

/// The outermost place on a stack at which the thread is seen to have failed.
pub(super) fn first_stop<'a>(
    program: &Program,
    functions: &Functions,
    frames: &'a [Frame],
    signal: Option<Signal>,
) -> Stop<'a> {
    // Any signal may have interrupted a frame, so the failure must show in the frame itself.
    for depth in (1..frames.len()).rev().filter(|depth| frames[*depth].is_interrupted) {
        let frames = &frames[depth..];
        let kind = by_callers(program, frames).or_else(|| by_instruction(functions, frames, None));
        debug!(depth, ?kind, "a signal interrupted {:#x}", frames[0].registers.pc);
        if let Some(kind) = kind {
            return Stop { frames, kind, is_handled: true };
        }
    }

    // A handler that sends the signal again may return first, to the instruction that faulted.
    let fault = signal.filter(|signal| !signal.is_abort());
    let kind = by_callers(program, frames)
        .or_else(|| by_instruction(functions, frames, fault?.address))
        .unwrap_or(match signal {
            Some(signal) if signal.is_abort() => Kind::Abort,
            Some(signal) if !signal.is_sent => {
                let touches = cpu::touches(&program.space, &frames[0].registers);
                touches.map_or_else(Kind::Unread, |_| Kind::Other)
            }
            _ => Kind::Other,
        });
    debug!(?kind, "the thread stopped at {:#x}", frames[0].registers.pc);
    Stop { frames, kind, is_handled: false }
}

/// A failure that the runtime is in the middle of reporting.
fn by_callers(program: &Program, frames: &[Frame]) -> Option<Kind> {
    let space = &program.space;
    let own_count = 1 + frames[1..].iter().take_while(|frame| !frame.is_interrupted).count();
    let own = &frames[..own_count];

    let is_in_handler = |frame: &Frame| {
        let function = cpu::function_range(space, frame.inside());
        function.is_some_and(|function| program.is_pure_handler(function.start))
    };
    if let Some(depth) = own.iter().position(is_in_handler) {
        return Some(Kind::PureCall { depth });
    }
    let mut names =
        own.iter().take(ABORT_DEPTH).flat_map(|frame| space.symbols_containing(frame.inside()));
    names.any(|symbol| symbol.name == ABORT).then_some(Kind::Abort)
}

/// `reported` is the address that the kernel gave with the signal.
fn by_instruction(functions: &Functions, frames: &[Frame], reported: Option<u64>) -> Option<Kind> {
    let space = functions.space;
    let registers = &frames[0].registers;
    if !space.is_code(registers.pc) {
        return Some(Kind::Arrival);
    }
    if cpu::is_trap(space, registers.pc) {
        return Some(Kind::Trap);
    }

    // An instruction that cannot be read shows no failure.
    let touches = cpu::touches(space, registers).ok()?;
    let is_reported = |touch: &&Touch| {
        let start = space.arch().untagged(touch.address);
        reported.is_some_and(|address| !touch.is_exact || address.wrapping_sub(start) < touch.size)
    };
    let refused = touches.iter().find(|touch| is_forbidden(space, touch));
    if let Some(touch) = touches.iter().find(is_reported).or(refused) {
        return Some(Kind::Touch(*touch));
    }

    let target = functions.activation(frames).ok()?.target()?.number().ok()?;
    (!space.is_code(target)).then_some(Kind::Jump(target))
}

fn is_forbidden(space: &AddressSpace, touch: &Touch) -> bool {
    let last = touch.address.wrapping_add(touch.size.saturating_sub(1));
    [touch.address, last].into_iter().any(|address| match space.mapping_at(address) {
        Some(mapping) if touch.is_write => !mapping.writable,
        Some(mapping) => mapping.is_protected(),
        None => space.unsigned(address, 1) == Err(Fault::Unmapped),
    })
}
