//! The source line of an instruction, and the functions that are inlined there (6.2, 3.3.8).

use gimli::AttributeValue;

use super::die::Die;
use super::{Dwarf, scopes};
use crate::debuginfo::{Location, SourceFrame};

/// The function around an instruction, and those inlined there, innermost first.
pub(super) fn at(dwarf: &Dwarf, address: u64) -> Vec<SourceFrame> {
    let Some(scopes) = scopes::at(dwarf, address) else { return Vec::new() };
    let mut location = scopes.unit.line_at(address);
    if scopes.functions.is_empty() && location.is_some() {
        // Assembly, or a split unit whose file is missing.
        return vec![SourceFrame { function: None, location }];
    }

    let mut frames = Vec::new();
    for function in &scopes.functions {
        frames.push(SourceFrame { function: name(&function.entry), location });
        location = call_site(&function.entry);
    }
    frames
}

/// g++ records no mangled name for a function with internal linkage.
fn name(function: &Die) -> Option<String> {
    function.origins().find_map(|origin| origin.linkage_name().or_else(|| origin.name()))
}

/// The line from which an inlined function is called (3.3.8.2).
fn call_site(inlined: &Die) -> Option<Location> {
    let line = inlined.number(gimli::DW_AT_call_line).filter(|line| *line != 0)?;
    let AttributeValue::FileIndex(index) = inlined.value(gimli::DW_AT_call_file)? else {
        return None;
    };
    Some(Location { file: inlined.unit.file_path(index)?, line })
}
