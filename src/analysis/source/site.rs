//! Naming a place in the code.

use super::declarations::debug_info_at;
use crate::abi::Program;
use crate::abi::symbol::readable;
use crate::analysis::describe;
use crate::debuginfo::SourceFrame;
use crate::image::{AddressSpace, without_clone_suffix};
use crate::report::Address;
use crate::report::crash::Site;
use crate::runtime::library::is_runtime_file;

/// The functions at an address, innermost first. Empty without debug info.
pub fn source_frames(program: &Program, address: u64) -> Vec<SourceFrame> {
    match debug_info_at(program, address) {
        Some((module, debug_info)) => debug_info.frames(module.to_file(address)),
        None => Vec::new(),
    }
}

pub fn site(program: &Program, address: u64) -> Site {
    site_within(&program.space, address, &source_frames(program, address))
}

/// `frames` start at the function to name, and end at the one that it is inlined in.
pub fn site_within(space: &AddressSpace, address: u64, frames: &[SourceFrame]) -> Site {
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

pub fn is_in_runtime(space: &AddressSpace, address: u64) -> bool {
    space.module_at(address).is_some_and(|module| is_runtime_file(&module.name()))
}

/// Whether any readable name of the function around an address passes.
pub fn is_named(space: &AddressSpace, inside: u64, passes: impl Fn(&str) -> bool) -> bool {
    let symbols = space.symbols_containing(inside);
    symbols.iter().any(|symbol| passes(&readable(without_clone_suffix(symbol.name))))
}
