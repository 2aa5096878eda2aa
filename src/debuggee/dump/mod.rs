//! Opening a dump file of any supported kind. Each kind is read into a `Snapshot`.

mod apport;
mod elf_core;
mod file;
mod inflate;
mod kind;
mod minidump;
mod snapshot;

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use tracing::debug;

use self::apport::Report;
use self::file::DumpFile;
use self::inflate::{Compression, inflate};
pub use self::kind::{FileKind, kind_of_file};
use self::snapshot::Snapshot;
use super::{Debuggee, auxv};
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

/// Reads a dump, which may be compressed or within an apport report.
pub fn open(path: &Path) -> Result<Box<dyn Debuggee>> {
    debug!(?path, "opening a dump");
    let snapshot =
        read_file(path).with_context(|| format!("cannot read the core {}", path.display()))?;
    Ok(Box::new(snapshot))
}

/// Reads a dump that is not compressed, or an apport report.
pub fn parse(data: Bytes) -> Result<Box<dyn Debuggee>> {
    if let Some(report) = Report::of(&data) {
        return Ok(Box::new(snapshot_of_report(&report, Arc::new(report.core()?))?));
    }
    Ok(Box::new(snapshot_of(&data)?))
}

fn read_file(path: &Path) -> Result<Snapshot> {
    let file = open_regular(path)?;
    let stamp = Stamp::of(&file.metadata()?);
    let file = DumpFile::map(file)?;
    let data = &file.data;
    ensure!(!data.is_empty(), "it is empty; `ulimit -c unlimited` lets the kernel write cores");

    if let Some(report) = Report::of(data) {
        snapshot_of_report(&report, inflated_once(stamp, || report.core())?)
    } else if let Some(compression) = Compression::of(data) {
        snapshot_of_file(inflated_once(stamp, || inflate(data, compression))?)
    } else {
        snapshot_of_file(Arc::new(file))
    }
}

/// The report's path is one more place to look for the executable.
fn snapshot_of_report(report: &Report, core: Arc<DumpFile>) -> Result<Snapshot> {
    let mut snapshot = snapshot_of_file(core)?;
    let (Some(path), Some(entry)) = (report.executable(), snapshot.auxv(auxv::AT_ENTRY)) else {
        return Ok(snapshot);
    };
    let mut modules = snapshot.modules();
    let before_entry = modules.iter_mut().filter(|module| module.base <= entry);
    // Only a build id can show that a file at another path is the same program.
    if let Some(executable) = before_entry.max_by_key(|module| module.base)
        && executable.path != path
        && executable.build_id.is_some()
    {
        executable.local_paths.push(path);
        snapshot.modules = modules;
    }
    Ok(snapshot)
}

fn snapshot_of_file(file: Arc<DumpFile>) -> Result<Snapshot> {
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

fn inflated_once(
    stamp: Stamp,
    inflate: impl FnOnce() -> Result<DumpFile>,
) -> Result<Arc<DumpFile>> {
    let mut last = locked(&LAST_INFLATED);
    if let Some(known) = &*last
        && known.stamp == stamp
    {
        debug!("the dump has not changed since it was last inflated");
        return Ok(known.file.clone());
    }
    let inflated = Arc::new(inflate()?);
    *last = Some(Inflated { stamp, file: inflated.clone() });
    Ok(inflated)
}
