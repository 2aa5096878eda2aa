//! The frames that a report on a crash lists.

use super::stop::{Kind, Stop};
use crate::abi::Program;
use crate::analysis::source::site::{is_in_runtime, site_within, source_frames};
use crate::cpu::Frame;
use crate::debuginfo::SourceFrame;
use crate::image::AddressSpace;
use crate::report::crash::Site;
use crate::runtime::library::is_standard_header;

const MAX_FRAMES: usize = 5;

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
