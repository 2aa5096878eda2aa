//! What tells one ELF file from another when a build id does not.

use object::Endianness;
use object::read::elf::FileHeader;

use super::file::{Elf, by_class};
use super::relocations::Relocations;
use crate::image::format::OwnPointer;

/// BOLT derives the build id from its input's, so all that it makes of one input share an id.
pub(super) fn is_rewritten(file: &Elf) -> bool {
    file.section(".note.bolt_info").is_some()
}

pub(super) fn header_size(file: &Elf) -> u64 {
    by_class!(file, size_of()) as u64
}

/// Whether the header at the start of `page` is this file's, or was before either was stripped.
pub(super) fn has_same_header(file: &Elf, page: &[u8]) -> bool {
    // Where either cannot be parsed, they are not seen to be the same.
    by_class!(file, headers_agree(&file.data, page, file.endian())).unwrap_or(false)
}

fn headers_agree<Header: FileHeader<Endian = Endianness>>(
    left: &[u8],
    right: &[u8],
    endian: Endianness,
) -> object::Result<bool> {
    let left = Header::parse(left)?;
    let right = Header::parse(right)?;
    // The section headers follow the symbols and the debug info, so their place gives the size of
    // those away. Stripping moves them too, but it also leaves fewer.
    let has_other_symbols = left.e_shnum(endian) == right.e_shnum(endian)
        && left.e_shoff(endian).into() != right.e_shoff(endian).into();
    Ok(left.e_entry(endian).into() == right.e_entry(endian).into()
        && left.e_phnum(endian) == right.e_phnum(endian)
        && !has_other_symbols)
}

pub(super) fn own_pointers(file: &Elf, relocations: &Relocations) -> Vec<OwnPointer> {
    let arch = file.arch();
    let mut pointers = Vec::new();
    for range in file.pointer_constants() {
        for relocation in relocations.within(range.clone()) {
            if let Some(target) = relocation.target
                && !relocation.is_copy
                && !relocation.is_indirect
            {
                pointers.push(OwnPointer { address: relocation.address, target });
            }
        }
        if !file.is_fixed() {
            continue;
        }

        // A file with fixed addresses stores them as they are.
        let first = range.start.checked_next_multiple_of(arch.word).unwrap_or(range.end);
        let addresses = (first..range.end).step_by(arch.word as usize);
        for (address, target) in addresses.zip(arch.words(file.bytes_at(first).unwrap_or_default()))
        {
            if file.segment_at(target).is_some() && relocations.at(address).is_none() {
                pointers.push(OwnPointer { address, target });
            }
        }
    }
    pointers
}
