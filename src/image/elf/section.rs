//! The contents of debug sections, which may be compressed in either of two ways.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use object::elf;

use super::file::{Elf, Section};
use super::object_file;
use crate::debuggee::Arch;
use crate::image::contents::{Contents, Decoder};

/// The largest inflated section. The largest in a browser's debug info is under 4 GiB.
const MAX_SIZE: u64 = 16 << 30;
/// Real DWARF inflates about five times. Small sections may do better, so they are exempt.
const MAX_RATIO: u64 = 200;
const EXEMPT_SIZE: u64 = 64 << 20;

/// The section `.debug_x` or its older compressed form `.zdebug_x`; empty if there is none.
pub(super) fn named(file: &Elf, name: &str) -> Result<Contents> {
    if let Some(section) = file.section(name) {
        if file.headers.kind == elf::ET_REL {
            return object_file::relocated(file, name).map(Contents::Stored);
        }
        return contents(file, section);
    }
    match file.section(&name.replacen('.', ".z", 1)) {
        Some(section) => contents(file, section),
        None => Ok(Contents::default()),
    }
}

/// One section, without its relocations.
pub(super) fn contents(file: &Elf, section: &Section) -> Result<Contents> {
    let name = String::from_utf8_lossy(&section.name);
    let compressed = if section.has(elf::SHF_COMPRESSED) {
        Compressed::standard(file.arch(), &section.data)
            .with_context(|| format!("{name} is cut off"))?
    } else if name.starts_with(".z") {
        Compressed::gnu(&section.data).with_context(|| format!("{name} is damaged"))?
    } else {
        return Ok(Contents::Stored(section.data.clone()));
    };

    let size = compressed.inflated_size;
    let limit = (compressed.payload.len() as u64 * MAX_RATIO).clamp(EXEMPT_SIZE, MAX_SIZE);
    ensure!(size <= limit, "{name} claims to inflate to {size} bytes, past the limit of {limit}");

    let payload = Cursor::new(compressed.payload);
    let decoder: Decoder = match compressed.format {
        elf::ELFCOMPRESS_ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(payload)),
        elf::ELFCOMPRESS_ZSTD => Box::new(zstd::Decoder::with_buffer(payload)?),
        _ => bail!("{name} is compressed in an unknown format"),
    };
    Contents::compressed(decoder, size as usize)
}

struct Compressed {
    format: elf::CompressionType,
    inflated_size: u64,
    payload: Bytes,
}

impl Compressed {
    /// `Elf32_Chdr` and `Elf64_Chdr` both take three words: a 4-byte type, a size and an alignment.
    fn standard(arch: Arch, data: &Bytes) -> Option<Self> {
        let word = arch.word as usize;
        let header = data.get(..3 * word)?;
        Some(Self {
            format: elf::CompressionType(arch.unsigned(&header[..size_of::<u32>()]) as u32),
            inflated_size: arch.unsigned(&header[word..2 * word]),
            payload: data.slice(header.len()..),
        })
    }

    /// A `.zdebug` section starts with `ZLIB` and an 8-byte big-endian size.
    fn gnu(data: &Bytes) -> Option<Self> {
        let (size, payload) = data.strip_prefix(b"ZLIB")?.split_first_chunk()?;
        Some(Self {
            format: elf::ELFCOMPRESS_ZLIB,
            inflated_size: u64::from_be_bytes(*size),
            payload: data.slice_ref(payload),
        })
    }
}
