//! The contents of a debug section, inflated only as far as they are read.

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bytes::Bytes;
use memmap2::MmapRaw;

use crate::host::memory::reserve;
use crate::host::tracer::before_slow_work;
use crate::locked;

/// How much is inflated at a time. A reader of the first bytes waits for no more than this.
const STEP: usize = 1 << 18;

/// Gives the inflated bytes of a section.
pub(super) type Decoder = Box<dyn Read + Send>;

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
    /// Reserves room for `size` bytes, and inflates none yet.
    pub(super) fn compressed(decoder: Decoder, size: usize) -> Result<Self> {
        Ok(Self::Compressed(Arc::new(Inflater {
            buffer: reserve(size)?,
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
            Self::Compressed(inflater) => inflater.buffer.len() - inflater.filled(),
        }
    }

    /// At least the first `length` bytes, or all that there are.
    pub fn prefix(&self, length: usize) -> Result<Bytes> {
        match self {
            Self::Stored(bytes) => Ok(bytes.clone()),
            Self::Compressed(inflater) => {
                let length = inflater.fill(length)?;
                Ok(Bytes::from_owner(Inflated { inflater: inflater.clone(), length }))
            }
        }
    }

    pub fn whole(&self) -> Result<Bytes> {
        self.prefix(usize::MAX)
    }
}

/// A buffer that one thread at a time fills from the front, while others read what is filled.
pub struct Inflater {
    buffer: MmapRaw,
    /// How much of the buffer is filled. It grows only while `decoder` is locked.
    filled: AtomicUsize,
    decoder: Mutex<Decoder>,
}

impl Inflater {
    fn filled(&self) -> usize {
        self.filled.load(Ordering::Acquire)
    }

    /// Inflates at least `length` bytes, or all that there are. Returns how many are then filled.
    fn fill(&self, length: usize) -> Result<usize> {
        let wanted = length.min(self.buffer.len());
        while self.filled() < wanted {
            before_slow_work("inflating a section");
            let mut decoder = locked(&self.decoder);
            let filled = self.filled();
            let step = STEP.min(self.buffer.len() - filled);
            // SAFETY: the range is inside the buffer, the lock admits one writer, and every
            // `Inflated` ends at or before `filled`.
            let room = unsafe {
                std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().add(filled), step)
            };
            decoder.read_exact(room).context("a compressed section is damaged")?;
            self.filled.store(filled + step, Ordering::Release);
        }
        Ok(self.filled())
    }
}

/// The filled front of an [`Inflater`]'s buffer.
struct Inflated {
    inflater: Arc<Inflater>,
    length: usize,
}

impl AsRef<[u8]> for Inflated {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: these bytes are filled, and `fill` never writes them again.
        unsafe { std::slice::from_raw_parts(self.inflater.buffer.as_ptr(), self.length) }
    }
}
