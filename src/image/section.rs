//! Section contents, inflated only as far as they are read.

use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use memmap2::{MmapOptions, MmapRaw};
use object::elf;

use super::elf::Elf;
use crate::target::progress::check_interrupted;

/// The largest inflated section. The largest in a browser's debug info is under 4 GiB.
const MAX_SIZE: u64 = 16 << 30;
/// Real DWARF inflates about five times. Small sections may do better, so they are exempt.
const MAX_RATIO: u64 = 200;
const EXEMPT_SIZE: u64 = 64 << 20;
const STEP: usize = 1 << 20;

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
        let arch = file.arch();
        let (format, size, payload) = if let Some(section) = file.section(name) {
            if !section.has(elf::SHF_COMPRESSED) {
                return Ok(Self::Stored(section.data.clone()));
            }
            let word = arch.word as usize;
            ensure!(section.data.len() >= 3 * word, "{name} is cut off");
            let format = elf::CompressionType(arch.unsigned(&section.data[..4]) as u32);
            (format, arch.unsigned(&section.data[word..2 * word]), section.data.slice(3 * word..))
        } else if let Some(section) = file.section(&name.replacen('.', ".z", 1)) {
            let size = section
                .data
                .strip_prefix(b"ZLIB")
                .and_then(<[u8]>::first_chunk)
                .with_context(|| format!("{name} is damaged"))?;
            (elf::ELFCOMPRESS_ZLIB, u64::from_be_bytes(*size), section.data.slice(12..))
        } else {
            return Ok(Self::default());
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
        let buffer = MmapOptions::new().len(size as usize).no_reserve_swap().map_anon()?;
        // Fewer page faults make inflating a fifth faster. It is only a hint.
        buffer.advise(memmap2::Advice::HugePage).ok();
        Ok(Self::Compressed(Arc::new(Inflater {
            buffer: buffer.into(),
            state: Mutex::new((0, decoder)),
        })))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Stored(bytes) => bytes.len(),
            Self::Compressed(inflater) => inflater.buffer.len(),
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
    /// How much of the buffer is filled, and the stream that continues it.
    state: Mutex<(usize, Box<dyn Read + Send>)>,
}

impl Inflater {
    fn fill(&self, length: usize) -> Result<usize> {
        let (filled, decoder) = &mut *self.state.lock().expect("no holder of the lock panics");
        while *filled < length.min(self.buffer.len()) {
            check_interrupted()?;
            let step = STEP.min(self.buffer.len() - *filled);
            // SAFETY: the range is inside the buffer, the lock admits one writer, and every
            // `Prefix` ends at or before `filled`.
            let room = unsafe {
                std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().add(*filled), step)
            };
            decoder.read_exact(room).context("a compressed section is damaged")?;
            *filled += step;
        }
        Ok(*filled)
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
