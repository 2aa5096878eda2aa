//! Opening a dump file of any supported kind. Each kind is read into a `Snapshot`.

mod elf_core;
mod file;
mod inflate;
mod minidump;
mod snapshot;

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use tracing::debug;

use self::file::DumpFile;
use self::inflate::{Compression, inflate};
use self::snapshot::Snapshot;
use super::Debuggee;
use crate::host::file::{Stamp, open_regular};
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
    file: Arc<DumpFile>,
}

/// The last dump that was inflated, for a debugger's next command.
static LAST_INFLATED: Mutex<Option<Inflated>> = Mutex::new(None);

/// Reads a dump, which may be compressed.
pub fn open(path: &Path) -> Result<Box<dyn Debuggee>> {
    debug!(?path, "opening a dump");
    let snapshot =
        read_file(path).with_context(|| format!("cannot read the core {}", path.display()))?;
    Ok(Box::new(snapshot))
}

/// Reads a dump that is not compressed.
pub fn parse(data: Bytes) -> Result<Box<dyn Debuggee>> {
    Ok(Box::new(snapshot_of(&data)?))
}

fn read_file(path: &Path) -> Result<Snapshot> {
    let file = uncompressed(path)?;
    let mut snapshot = snapshot_of(&file.data)?;
    snapshot.memory.file = Some(file);
    Ok(snapshot)
}

fn snapshot_of(data: &Bytes) -> Result<Snapshot> {
    let Some(format) = Format::of(data) else {
        bail!("it is neither an ELF core nor a minidump");
    };
    debug!(?format, size = data.len(), "recognised the dump");
    let snapshot = match format {
        Format::Elf => elf_core::parse(data)?,
        Format::Minidump => minidump::parse(data)?,
    };
    snapshot.log_contents();
    Ok(snapshot)
}

fn uncompressed(path: &Path) -> Result<Arc<DumpFile>> {
    let file = open_regular(path)?;
    let stamp = Stamp::of(&file.metadata()?);
    let file = DumpFile::map(file)?;
    let data = &file.data;
    ensure!(!data.is_empty(), "it is empty; `ulimit -c unlimited` lets the kernel write cores");
    let Some(compression) = Compression::of(data) else { return Ok(Arc::new(file)) };

    let mut last = locked(&LAST_INFLATED);
    if let Some(known) = &*last
        && known.stamp == stamp
    {
        debug!("the dump has not changed since it was last inflated");
        return Ok(known.file.clone());
    }
    let inflated = Arc::new(inflate(data, compression)?);
    *last = Some(Inflated { stamp, file: inflated.clone() });
    Ok(inflated)
}
