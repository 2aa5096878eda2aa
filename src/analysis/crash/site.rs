//! Naming a place in the code.

use super::declarations::debug_info_at;
use super::stop::{Kind, Stop};
use crate::abi::Program;
use crate::abi::symbol::readable;
use crate::analysis::describe;
use crate::cpu::Frame;
use crate::debuginfo::SourceFrame;
use crate::image::AddressSpace;
use crate::report::Address;
use crate::report::crash::Site;
use crate::runtime::library::{is_runtime_file, is_standard_header};

/// How many frames a report lists.
const MAX_FRAMES: usize = 5;

/// The functions at an address, innermost first. Empty without debug info.
pub(super) fn source_frames(program: &Program, address: u64) -> Vec<SourceFrame> {
    match debug_info_at(program, address) {
        Some((module, debug_info)) => debug_info.frames(module.to_file(address)),
        None => Vec::new(),
    }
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
pub(super) fn stopped_at(space: &AddressSpace, stop: &Stop) -> u64 {
    telling_frames(space, stop)[0].inside()
}

fn telling_frames<'a>(space: &AddressSpace, stop: &Stop<'a>) -> &'a [Frame] {
    let first = match stop.kind {
        Kind::PureCall { depth } => Some(depth + 1).filter(|caller| *caller < stop.frames.len()),
        Kind::Abort => stop.frames.iter().position(|frame| !is_in_runtime(space, frame.inside())),
        _ => None,
    };
    &stop.frames[first.unwrap_or(0)..]
}

pub(super) fn is_in_runtime(space: &AddressSpace, address: u64) -> bool {
    space.module_at(address).is_some_and(|module| is_runtime_file(&module.name()))
}

/// The first few frames. The runtime's own are left out, unless the fault is in one.
pub(super) fn backtrace(program: &Program, stop: &Stop) -> Vec<Site> {
    let space = &program.space;
    let mut sites = Vec::new();
    for (depth, frame) in telling_frames(space, stop).iter().enumerate() {
        let address = frame.inside();
        if sites.len() == MAX_FRAMES || (depth > 0 && frame.is_interrupted) {
            break;
        }
        if depth > 0 && is_in_runtime(space, address) {
            continue;
        }
        let site = programs_own_site(program, address);
        let is_main =
            site.inlined_in.as_ref().or(site.function.as_ref()).is_some_and(|name| name == "main");
        sites.push(site);
        if is_main {
            break;
        }
    }
    sites
}

/// Names the innermost function that is not the standard library's, if there is one.
fn programs_own_site(program: &Program, address: u64) -> Site {
    let frames = source_frames(program, address);
    let is_standard = |frame: &SourceFrame| {
        frame.location.as_ref().is_some_and(|location| is_standard_header(&location.file))
    };
    let first = frames.iter().position(|frame| !is_standard(frame)).unwrap_or(0);
    site_within(&program.space, address, &frames[first..])
}
