//! Opening untrusted paths, and writing large scratch files.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use bytes::Bytes;
use memmap2::Mmap;

use super::filesystem::open_without_blocking;
pub use super::filesystem::{
    Stamp, free_space, path_from_bytes, scratch_directory, write_all_at, written_ranges,
};
use super::shrinking;
pub use super::shrinking::give_up as give_up_on_changed_file;

/// Opens a regular file. A pipe would block and a device may act on `open`, so both are refused.
pub fn open_regular(path: &Path) -> io::Result<File> {
    require_regular(&fs::metadata(path)?)?;
    let file = open_without_blocking(path)?;
    // The path may have come to name something else meanwhile.
    require_regular(&file.metadata()?)?;
    Ok(file)
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(io::Error::other("it is a directory"))
    } else {
        Err(io::Error::other("it is a pipe, socket or device, not a regular file"))
    }
}

/// The whole of a file. Its pages are read only when they are used. If the file has shrunk by
/// then, the program ends with a message.
pub fn map(file: &File) -> io::Result<Bytes> {
    shrinking::watch();
    // SAFETY: the mapping is read-only and every offset into it is checked. Another process that
    // rewrites the file in place can make us read nonsense, as it could with any reader.
    let mapping = unsafe { Mmap::map(file) }?;
    Ok(Bytes::from_owner(mapping))
}
