//! Telling a dump from a program by how the file starts.

use std::io::{self, Read};
use std::path::Path;

use object::elf;

use super::Format;
use super::apport::Report;
use super::inflate::Compression;
use crate::host::file::open_regular;

/// `e_type` follows `e_ident` in both classes of ELF header.
const TYPE_OFFSET: usize = 16;
const BYTE_ORDER_OFFSET: usize = 5;
/// Enough for that, and for every magic number.
const START_SIZE: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// Any compressed file counts, since only dumps are read in that form.
    Dump,
    /// An executable, a library or an object file.
    Program,
    Other,
}

pub fn kind_of_file(path: &Path) -> io::Result<FileKind> {
    let mut start = Vec::new();
    open_regular(path)?.take(START_SIZE).read_to_end(&mut start)?;
    Ok(match Format::of(&start) {
        Some(Format::Elf) => kind_of_elf(&start).unwrap_or(FileKind::Other),
        Some(Format::Minidump) => FileKind::Dump,
        None if Compression::of(&start).is_some() || Report::of(&start).is_some() => FileKind::Dump,
        None => FileKind::Other,
    })
}

/// `None` if the header is cut short.
fn kind_of_elf(start: &[u8]) -> Option<FileKind> {
    let bytes = *start.get(TYPE_OFFSET..)?.first_chunk()?;
    let is_big_endian = start[BYTE_ORDER_OFFSET] == elf::ELFDATA2MSB.0;
    let kind = if is_big_endian { u16::from_be_bytes(bytes) } else { u16::from_le_bytes(bytes) };
    Some(if kind == elf::ET_CORE.0 { FileKind::Dump } else { FileKind::Program })
}
