//! Naming a place in the code.

use crate::abi::Program;
use crate::abi::symbol::readable;
use crate::analysis::describe;
use crate::cpu::{self, Frame};
use crate::debuggee::Thread;
use crate::debuginfo::SourceFrame;
use crate::image::AddressSpace;
use crate::report::Address;
use crate::report::crash::Site;
use crate::runtime::library::is_runtime_file;

/// The functions at an address, innermost first. Empty without debug info.
pub(super) fn source_frames(program: &Program, address: u64) -> Vec<SourceFrame> {
    if let Some(module) = program.space.module_at(address)
        && let Some(debug_info) = program.debug_info_of(module)
    {
        return debug_info.frames(module.to_file(address));
    }
    Vec::new()
}

pub(super) fn site(program: &Program, address: u64) -> Site {
    site_within(&program.space, address, &source_frames(program, address))
}

/// `frames` start at the function to name, and end at the one that it is inlined in.
pub(super) fn site_within(space: &AddressSpace, address: u64, frames: &[SourceFrame]) -> Site {
    let name_of = |frame: &SourceFrame| frame.function.as_deref().map(readable);
    let outermost = match describe::sole_name(space, address) {
        Some((name, _)) => Some(name),
        None => frames.last().and_then(name_of),
    };
    let inlined = match frames {
        [innermost, _, ..] => name_of(innermost),
        _ => None,
    };
    let location = frames.first().and_then(|frame| frame.location.clone());
    Site {
        address: Address(address),
        inlined_in: if inlined.is_some() { outermost.clone() } else { None },
        function: inlined.or(outermost),
        source: location.map(describe::source_line),
        place: describe::place(space, address),
    }
}

/// Where a thread faulted. Every abort ends in the same few functions of the runtime, so for one
/// of those it is their caller that tells.
pub(super) fn stopped_at(space: &AddressSpace, thread: &Thread) -> u64 {
    let pc = thread.registers.pc;
    if !thread.signal.is_some_and(|signal| signal.is_abort()) {
        return pc;
    }
    let is_in_runtime =
        |address| space.module_at(address).is_some_and(|module| is_runtime_file(&module.name()));
    let frames = cpu::frames(space, &thread.registers);
    frames.iter().map(Frame::inside).find(|address| !is_in_runtime(*address)).unwrap_or(pc)
}
