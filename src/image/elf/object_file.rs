//! A file as a linker sees it: its sections with their relocations applied, and its symbols.

use anyhow::{Result, ensure};
use bytes::Bytes;
use object::{
    Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind, RelocationTarget, SectionIndex,
};

use super::file::Elf;
use super::section;
use crate::debuggee::Arch;
use crate::image::LinkSymbol;

/// Joined sections may be this many times the file's size. Compression gains far less, so more
/// means headers that repeat a section.
const MAX_GROWTH: usize = 256;

/// All sections of one name, joined: each type unit has a section to itself.
pub(super) fn relocated(file: &Elf, name: &str) -> Result<Bytes> {
    let parsed = object::File::parse(&file.data[..])?;
    let mut joined = Vec::new();
    for (index, section) in file.sections.iter().enumerate() {
        if section.name != name {
            continue;
        }
        let start = joined.len();
        joined.extend_from_slice(&section::contents(file, section)?.whole()?);
        ensure!(joined.len() / MAX_GROWTH <= file.data.len(), "{name} is repeated beyond belief");

        for (offset, relocation) in parsed.section_by_index(SectionIndex(index))?.relocations() {
            if let Some(rest) = joined[start..].get_mut(offset as usize..) {
                apply(&relocation, &parsed, file.arch(), rest)?;
            }
        }
    }
    Ok(joined.into())
}

/// Applies a relocation to the first of `bytes`. DWARF's own offsets and addresses are absolute and
/// take 4 or 8 bytes, so any other relocation is passed over.
fn apply(relocation: &Relocation, file: &object::File, arch: Arch, bytes: &mut [u8]) -> Result<()> {
    let RelocationTarget::Symbol(symbol) = relocation.target() else { return Ok(()) };
    let size = usize::from(relocation.size()) / u8::BITS as usize;
    if relocation.kind() != RelocationKind::Absolute || !matches!(size, 4 | 8) {
        return Ok(());
    }
    let Some(place) = bytes.get_mut(..size) else { return Ok(()) };

    let stored = if relocation.has_implicit_addend() { arch.unsigned(place) } else { 0 };
    let base = file.symbol_by_index(symbol)?.address().wrapping_add(stored);
    arch.store(base.wrapping_add_signed(relocation.addend()), place);
    Ok(())
}

pub(super) fn link_symbols(file: &Elf, is_wanted: fn(&str) -> bool) -> Result<Vec<LinkSymbol>> {
    let parsed = object::File::parse(&file.data[..])?;
    let mut symbols = Vec::new();
    for symbol in parsed.symbols().chain(parsed.dynamic_symbols()) {
        // A name that is not text is not one of the mangled names that callers want.
        let Ok(versioned) = symbol.name() else { continue };
        if is_wanted(versioned) {
            let name = versioned.split_once('@').map_or(versioned, |(name, _version)| name);
            symbols.push(LinkSymbol {
                name: name.to_owned(),
                is_defined: !symbol.is_undefined(),
                is_weak: symbol.is_weak() || symbol.is_local(),
            });
        }
    }
    Ok(symbols)
}
