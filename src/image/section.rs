//! Section contents, inflated only as far as they are read.

use std::io::{Cursor, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use memmap2::MmapRaw;
use object::elf;

use super::elf::{Elf, Section};
use super::object_file;
use crate::locked;

/// The largest inflated section. The largest in a browser's debug info is under 4 GiB.
const MAX_SIZE: u64 = 16 << 30;
/// Real DWARF inflates about five times. Small sections may do better, so they are exempt.
const MAX_RATIO: u64 = 200;
const EXEMPT_SIZE: u64 = 64 << 20;
const STEP: usize = 1 << 18;

#[derive(Clone)]
pub enum Contents {
    Stored(Bytes),
    Compressed(Arc<Inflater>),
}

impl Default for Contents {
    fn default() -> Self {
        Self::Stored(Bytes::new())
    }
}

impl Contents {
    /// The section `.debug_x` or its older compressed form `.zdebug_x`; empty if there is none.
    pub fn of(file: &Elf, name: &str) -> Result<Self> {
        match file.section(name).or_else(|| file.section(&name.replacen('.', ".z", 1))) {
            Some(section) if file.headers.kind == elf::ET_REL && section.name == name => {
                object_file::relocated(file, name).map(Self::Stored)
            }
            Some(section) => Self::of_section(file, section),
            None => Ok(Self::default()),
        }
    }

    pub(super) fn of_section(file: &Elf, section: &Section) -> Result<Self> {
        let (arch, name) = (file.arch(), String::from_utf8_lossy(&section.name));
        let (format, size, payload) = if section.has(elf::SHF_COMPRESSED) {
            let word = arch.word as usize;
            ensure!(section.data.len() >= 3 * word, "{name} is cut off");
            let format = elf::CompressionType(arch.unsigned(&section.data[..4]) as u32);
            (format, arch.unsigned(&section.data[word..2 * word]), section.data.slice(3 * word..))
        } else if name.starts_with(".z") {
            let size = section.data.strip_prefix(b"ZLIB").and_then(<[u8]>::first_chunk);
            let size = size.with_context(|| format!("{name} is damaged"))?;
            (elf::ELFCOMPRESS_ZLIB, u64::from_be_bytes(*size), section.data.slice(12..))
        } else {
            return Ok(Self::Stored(section.data.clone()));
        };
        let limit = (payload.len() as u64 * MAX_RATIO).clamp(EXEMPT_SIZE, MAX_SIZE);
        ensure!(
            size <= limit,
            "{name} claims to inflate to {size} bytes, past the limit of {limit}"
        );
        let decoder: Box<dyn Read + Send> = match format {
            elf::ELFCOMPRESS_ZLIB => {
                Box::new(flate2::bufread::ZlibDecoder::new(Cursor::new(payload)))
            }
            elf::ELFCOMPRESS_ZSTD => Box::new(zstd::Decoder::with_buffer(Cursor::new(payload))?),
            _ => bail!("{name} is compressed in an unknown format"),
        };
        let buffer = crate::host::memory::reserve(size as usize)?;
        Ok(Self::Compressed(Arc::new(Inflater {
            buffer,
            filled: AtomicUsize::new(0),
            decoder: Mutex::new(decoder),
        })))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Stored(bytes) => bytes.len(),
            Self::Compressed(inflater) => inflater.buffer.len(),
        }
    }

    /// How many bytes are yet to be inflated.
    pub fn still_compressed(&self) -> usize {
        match self {
            Self::Stored(_) => 0,
            Self::Compressed(inflater) => {
                inflater.buffer.len() - inflater.filled.load(Ordering::Acquire)
            }
        }
    }

    /// At least the first `length` bytes, or all that there are.
    pub fn prefix(&self, length: usize) -> Result<Bytes> {
        match self {
            Self::Stored(bytes) => Ok(bytes.clone()),
            Self::Compressed(inflater) => Ok(Bytes::from_owner(Prefix {
                length: inflater.fill(length)?,
                inflater: inflater.clone(),
            })),
        }
    }

    pub fn whole(&self) -> Result<Bytes> {
        self.prefix(usize::MAX)
    }
}

pub struct Inflater {
    buffer: MmapRaw,
    /// How much of the buffer is filled. It grows only while `decoder` is locked.
    filled: AtomicUsize,
    decoder: Mutex<Box<dyn Read + Send>>,
}

impl Inflater {
    fn fill(&self, length: usize) -> Result<usize> {
        let wanted = length.min(self.buffer.len());
        while self.filled.load(Ordering::Acquire) < wanted {
            let mut decoder = locked(&self.decoder);
            let filled = self.filled.load(Ordering::Acquire);
            let step = STEP.min(self.buffer.len() - filled);
            // SAFETY: the range is inside the buffer, the lock admits one writer, and every
            // `Prefix` ends at or before `filled`.
            let room = unsafe {
                std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().add(filled), step)
            };
            decoder.read_exact(room).context("a compressed section is damaged")?;
            self.filled.store(filled + step, Ordering::Release);
        }
        Ok(self.filled.load(Ordering::Acquire))
    }
}

struct Prefix {
    inflater: Arc<Inflater>,
    length: usize,
}

impl AsRef<[u8]> for Prefix {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: these bytes are filled, and `fill` never writes them again.
        unsafe { std::slice::from_raw_parts(self.inflater.buffer.as_ptr(), self.length) }
    }
}
