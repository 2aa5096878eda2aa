//! Doing the dynamic loader's work on a copy of a file's segments.

use super::file::Elf;
use super::relocations::{Relocation, Relocations};
use crate::image::unloaded::{Imports, PatchedSegment, Relocated};

pub(super) fn relocate(
    file: &Elf,
    relocations: &Relocations,
    bias: u64,
    imports: &mut Imports,
) -> Relocated {
    let arch = file.arch();
    let mut relocated = Relocated::default();
    // Headers that repeat a segment must not multiply the work.
    let mut unread = file.data.len();
    for segment in file.headers.loads() {
        let inside = relocations.within(segment.address..segment.end());
        let stored = file.bytes_at(segment.address).unwrap_or_default();
        if inside.is_empty() || stored.len() > unread {
            continue;
        }
        unread -= stored.len();

        let mut bytes = stored.to_vec();
        for relocation in inside {
            if relocation.is_copy {
                relocated.copied_symbols.push(relocation.address);
                continue;
            }
            let Some(value) = value_of(relocation, relocations, bias, imports) else { continue };
            let rest = bytes.get_mut((relocation.address - segment.address) as usize..);
            if let Some(word) = rest.and_then(|rest| rest.get_mut(..arch.word as usize)) {
                arch.store(value, word);
            }
        }
        relocated
            .segments
            .push(PatchedSegment { start: segment.address.wrapping_add(bias), bytes });
    }
    relocated
}

/// The address that the loader would store. `None` where it stores something else.
fn value_of(
    relocation: &Relocation,
    relocations: &Relocations,
    bias: u64,
    imports: &mut Imports,
) -> Option<u64> {
    if let Some(target) = relocation.target {
        return Some(target.wrapping_add(bias));
    }
    let name = relocations.symbol_name(relocation)?;
    Some(imports.address_of(name).wrapping_add_signed(relocation.addend))
}
