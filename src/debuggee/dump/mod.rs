//! Opening a dump file of any supported kind. Each kind is read into a `Snapshot`.

mod elf_core;
mod inflate;
mod minidump;
mod snapshot;

use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use tracing::debug;

use self::inflate::{Compression, inflate};
use super::Debuggee;
use crate::host::file::{self, Stamp};
use crate::locked;

#[derive(Clone, Copy, Debug)]
enum Format {
    Elf,
    Minidump,
}

impl Format {
    const ELF_MAGIC: &[u8] = b"\x7fELF";
    const MINIDUMP_MAGIC: &[u8] = b"MDMP";

    fn of(data: &[u8]) -> Option<Self> {
        if data.starts_with(Self::ELF_MAGIC) {
            Some(Self::Elf)
        } else if data.starts_with(Self::MINIDUMP_MAGIC) {
            Some(Self::Minidump)
        } else {
            None
        }
    }
}

struct Inflated {
    /// Of the compressed file.
    stamp: Stamp,
    data: Bytes,
}

/// The last dump that was inflated, for a debugger's next command.
static LAST_INFLATED: Mutex<Option<Inflated>> = Mutex::new(None);

/// Reads a dump, which may be compressed.
pub fn open(path: &Path) -> Result<Box<dyn Debuggee>> {
    debug!(?path, "opening a dump");
    uncompressed_contents(path)
        .and_then(parse)
        .with_context(|| format!("cannot read the core {}", path.display()))
}

/// Reads a dump that is not compressed.
pub fn parse(data: Bytes) -> Result<Box<dyn Debuggee>> {
    let Some(format) = Format::of(&data) else {
        bail!("it is neither an ELF core nor a minidump");
    };
    debug!(?format, size = data.len(), "recognised the dump");
    let snapshot = match format {
        Format::Elf => elf_core::parse(&data)?,
        Format::Minidump => minidump::parse(&data)?,
    };
    snapshot.log_contents();
    Ok(Box::new(snapshot))
}

fn uncompressed_contents(path: &Path) -> Result<Bytes> {
    let file = file::open_regular(path)?;
    let data = file::map(&file)?;
    ensure!(!data.is_empty(), "it is empty; `ulimit -c unlimited` lets the kernel write cores");
    let Some(compression) = Compression::of(&data) else { return Ok(data) };

    let stamp = Stamp::of(&file.metadata()?);
    let mut last = locked(&LAST_INFLATED);
    if let Some(known) = &*last
        && known.stamp == stamp
    {
        debug!("the dump has not changed since it was last inflated");
        return Ok(known.data.clone());
    }
    let inflated = inflate(&data, compression)?;
    *last = Some(Inflated { stamp, data: inflated.clone() });
    Ok(inflated)
}
