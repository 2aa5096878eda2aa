//! The parts of [`crate::host::file`] that need Unix.

use std::env;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc::O_NONBLOCK;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{Whence, lseek};

/// The usual temporary directory is often memory, which a large core would fill. This is a disk.
const DEFAULT_SCRATCH_DIRECTORY: &str = "/var/tmp";

/// Opens for reading. It returns at once even for a pipe that has no writer.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(O_NONBLOCK).open(path)
}

/// The path that these bytes spell, as a dump or debug info records it. It need not be UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Where a large temporary file belongs.
pub fn scratch_directory() -> PathBuf {
    match env::var_os("TMPDIR") {
        Some(chosen) if !chosen.is_empty() => chosen.into(),
        _ => DEFAULT_SCRATCH_DIRECTORY.into(),
    }
}

/// The bytes that an ordinary user may still write to the disk that holds this file.
pub fn free_space(file: &File) -> io::Result<u64> {
    let disk = fstatvfs(file)?;
    Ok((disk.blocks_available() as u64).saturating_mul(disk.fragment_size() as u64))
}

/// Writes at an offset. What is skipped becomes a hole, which reads as zeros and takes no room.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// The parts of a file that are not holes, in order.
pub fn written_ranges(file: &File) -> io::Result<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    let mut end = 0;
    loop {
        let start = match lseek(file, end, Whence::SeekData) {
            Err(Errno::ENXIO) => return Ok(ranges),
            outcome => outcome?,
        };
        end = lseek(file, start, Whence::SeekHole)?;
        if end <= start {
            return Err(io::Error::other("the file system ignores the search for holes"));
        }
        ranges.push(start as u64..end as u64);
    }
}

/// What changes when a file does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    /// The time of the last change of status, which no tool can set back as it can `mtime`.
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec(),
        }
    }
}
