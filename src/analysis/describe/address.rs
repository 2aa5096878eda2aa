//! Addresses as a report gives them: with a symbol, a module or a source line.

use crate::abi::symbol::{is_mangled, readable};
use crate::debuginfo::Location;
use crate::image::AddressSpace;
use crate::report::show::CodePointer;
use crate::report::{Address, ModuleOffset, SourceLine};

/// For a file on its own, the address in the file; or 0 for what another file defines.
pub fn shown(space: &AddressSpace, address: u64) -> Address {
    if space.has_run() {
        return Address(address);
    }
    // A table with no slots ends where its vptr points, which may be the end of the module too.
    match space.module_at(address.wrapping_sub(1)) {
        Some(module) => Address(module.to_file(address)),
        None => Address(0),
    }
}

pub fn source_line(Location { file, line }: Location) -> SourceLine {
    SourceLine { file, line }
}

/// Where a pointer leads in its module's file.
pub fn place(space: &AddressSpace, pointer: u64) -> Option<ModuleOffset> {
    let address = space.arch().code_address(pointer);
    let module = space.module_at(address)?;
    Some(ModuleOffset { module: module.name(), offset: Address(module.to_file(address)) })
}

/// The name of what covers an address and the offset into that, unless folding gave it several.
pub fn sole_name(space: &AddressSpace, address: u64) -> Option<(String, u64)> {
    let symbols = space.symbols_containing(address);
    let start = symbols.first()?.address;
    let mut names: Vec<_> = symbols.iter().map(|symbol| readable(symbol.name)).collect();
    names.dedup();
    if names.len() > 1 && symbols.iter().any(|symbol| is_mangled(symbol.name)) {
        return None;
    }

    // C libraries give one function several aliases, of which the shortest is the public one.
    let name = names.into_iter().min_by_key(String::len)?;
    Some((name, address - start))
}

/// `name+8`, `module+0x1234` or the bare address.
pub fn label(space: &AddressSpace, address: u64) -> String {
    match (sole_name(space, address), place(space, address)) {
        (Some((name, 0)), _) => name,
        (Some((name, offset)), _) => format!("{name}+{offset}"),
        (None, Some(place)) => place.to_string(),
        (None, None) => Address(address).to_string(),
    }
}

/// It is named only if it points at the very start of a function.
pub fn code_pointer(space: &AddressSpace, pointer: u64) -> CodePointer {
    let function = match sole_name(space, space.arch().code_address(pointer)) {
        Some((name, 0)) => Some(name),
        _ => None,
    };
    CodePointer { address: Address(pointer), function, place: place(space, pointer) }
}
