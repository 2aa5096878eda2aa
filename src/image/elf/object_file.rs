//! A file as a linker sees it: its sections with their relocations applied, and its symbols.

use anyhow::{Result, ensure};
use bytes::Bytes;
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};

use super::file::Elf;
use super::section;
use crate::image::LinkSymbol;

/// All sections of one name, joined: each type unit has a section to itself.
pub(super) fn relocated(file: &Elf, name: &str) -> Result<Bytes> {
    let parsed = object::File::parse(&file.data[..])?;
    let mut joined = Vec::new();
    for (index, section) in file.sections.iter().enumerate().filter(|(_, it)| it.name == name) {
        let start = joined.len();
        joined.extend_from_slice(&section::contents(file, section)?.whole()?);
        ensure!(joined.len() / 256 <= file.data.len(), "{name} is repeated beyond belief");
        for (offset, relocation) in
            parsed.section_by_index(object::SectionIndex(index))?.relocations()
        {
            let size = usize::from(relocation.size() / 8);
            let place =
                joined[start..].get_mut(offset as usize..).and_then(|it| it.get_mut(..size));
            let (RelocationKind::Absolute, RelocationTarget::Symbol(symbol), Some(place), 4 | 8) =
                (relocation.kind(), relocation.target(), place, size)
            else {
                continue;
            };
            let stored =
                if relocation.has_implicit_addend() { file.arch().unsigned(place) } else { 0 };
            let base = parsed.symbol_by_index(symbol)?.address().wrapping_add(stored);
            file.arch().store(base.wrapping_add_signed(relocation.addend()), place);
        }
    }
    Ok(joined.into())
}

pub(super) fn link_symbols(file: &Elf, is_wanted: fn(&str) -> bool) -> Result<Vec<LinkSymbol>> {
    let parsed = object::File::parse(&file.data[..])?;
    let symbols = parsed.symbols().chain(parsed.dynamic_symbols()).filter_map(|symbol| {
        let name = symbol.name().ok().filter(|name| is_wanted(name))?;
        Some(LinkSymbol {
            name: name.split('@').next()?.to_owned(),
            is_defined: !symbol.is_undefined(),
            is_weak: symbol.is_weak() || symbol.is_local(),
        })
    });
    Ok(symbols.collect())
}
