//! Opening untrusted paths.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use memmap2::Mmap;

/// Opens a regular file. A pipe would block and a device may act on `open`, so both are refused.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let require_regular = |metadata: fs::Metadata| match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::Error::other("it is a directory")),
        _ => Err(io::Error::other("it is a pipe, socket or device, not a regular file")),
    };
    require_regular(fs::metadata(path)?)?;
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    require_regular(file.metadata()?)?;
    Ok(file)
}

pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the mapping is read-only and every offset into it is checked. Another process that
    // rewrites the file in place can make us read nonsense, as it could with any reader.
    Ok(Bytes::from_owner(unsafe { Mmap::map(file) }?))
}

/// The path that these bytes spell, as a dump or debug info records it. It need not be UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// What changes when a file does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp([i128; 5]);

impl Stamp {
    pub fn of(file: &fs::Metadata) -> Self {
        Self([
            file.dev().into(),
            file.ino().into(),
            file.size().into(),
            file.ctime().into(),
            file.ctime_nsec().into(),
        ])
    }
}
