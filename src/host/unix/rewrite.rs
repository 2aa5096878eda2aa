//! Changing a user's own file, perhaps as root, so that it stays theirs and nothing is lost.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;
use tracing::debug;

/// Whether the file has another name too, by a symbolic or a hard link.
pub fn is_linked(path: &Path) -> io::Result<bool> {
    Ok(path.is_symlink() || path.metadata()?.nlink() > 1)
}

/// Makes a file that belongs to the owner of its directory.
pub fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    // The path may be a link to a file in another directory.
    let real = path.canonicalize()?;
    let directory = real.parent().unwrap_or(&real).metadata()?;
    // Only root may give a file away. Anybody else has made one of their own, as is right.
    if file.metadata()?.uid() != directory.uid()
        && let Err(error) = fchown(&file, Some(directory.uid()), Some(directory.gid()))
    {
        debug!(?path, %error, "the new file keeps its maker as its owner");
    }

    if let Err(error) = file.write_all(contents).and_then(|()| file.sync_all()) {
        fs::remove_file(real)?;
        return Err(error);
    }
    Ok(())
}

/// Replaces a file's contents, which are `old`. It stays the same file, and so keeps its owner, its
/// mode, its links and its attributes.
pub fn in_place(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let real = path.canonicalize()?;
    let file = File::options().write(true).open(&real)?;

    // On a file system that copies on write, even overwriting needs room, and so may fail halfway.
    let mut backup = NamedTempFile::with_prefix_in(".vtbl-backup", real.parent().unwrap_or(&real))?;
    backup.write_all(old)?;
    backup.as_file().sync_all()?;

    let Err(error) = overwrite(&file, new) else { return Ok(()) };
    if overwrite(&file, old).is_ok() {
        return Err(error);
    }
    let (_, kept) = backup.keep()?;
    Err(io::Error::other(format!("{error}; its old contents are in {}", kept.display())))
}

fn overwrite(file: &File, contents: &[u8]) -> io::Result<()> {
    file.write_all_at(contents, 0)?;
    file.set_len(contents.len() as u64)?;
    file.sync_all()
}
