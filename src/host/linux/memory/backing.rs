//! The files behind a process's mappings. Reading a hole in one gives zeros and commits nothing.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::errno::Errno;
use nix::libc::off_t;
use nix::unistd::{Whence, lseek};
use tracing::debug;

use super::areas::{Area, FileId};
use super::page_map::page_size;
use super::{add, overlap};
use crate::host::file::open_regular;
use crate::host::linux::procfs::{entry, mapped_file_link};
use crate::locked;

pub(super) struct BackingFiles {
    tid: u32,
    /// The way to each file, or `None` if there is none. Files are not kept open, as a process
    /// may map more than we may open.
    paths: Mutex<HashMap<FileId, Option<PathBuf>>>,
}

impl BackingFiles {
    pub fn new(tid: u32) -> Self {
        Self { tid, paths: Mutex::default() }
    }

    pub fn is_within_reach(&self, area: &Area) -> bool {
        self.path(area).is_some()
    }

    pub fn read(&self, area: &Area, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let file = self.open(area)?;
        let size = file.metadata()?.len();
        let start = offset_of(area, address);
        // A mapping shows zeros to the end of the file's last page, and faults beyond it.
        if start + buffer.len() as u64 > size.next_multiple_of(page_size()) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let stored_size = size.saturating_sub(start).min(buffer.len() as u64);
        let (stored, padding) = buffer.split_at_mut(stored_size as usize);
        padding.fill(0);
        file.read_exact_at(stored, start)
    }

    /// The pages of a part of the mapping that are no holes in its file.
    pub fn stored(&self, area: &Area, part: &Range<u64>) -> Vec<Range<u64>> {
        let offsets = offset_of(area, part.start)..offset_of(area, part.end);
        let address_of = |offset| area.range.start + (offset - area.offset);
        match self.open(area).and_then(|file| data_in(&file, &offsets)) {
            Ok(data) => {
                data.iter().map(|data| address_of(data.start)..address_of(data.end)).collect()
            }
            Err(error) => {
                debug!(name = ?area.name, %error, "cannot find a file's holes, so all of it is read");
                vec![part.clone()]
            }
        }
    }

    fn open(&self, area: &Area) -> io::Result<File> {
        let path = self.path(area).ok_or(io::ErrorKind::NotFound)?;
        open_if_same(&path, area.file)
    }

    fn path(&self, area: &Area) -> Option<PathBuf> {
        locked(&self.paths).entry(area.file).or_insert_with(|| self.find(area)).clone()
    }

    /// Only root may follow the kernel's link. The owner needs the file's name, or a descriptor
    /// that the process still has.
    fn find(&self, area: &Area) -> Option<PathBuf> {
        let in_root = area.name.strip_prefix("/").unwrap_or(&area.name);
        let named = [
            mapped_file_link(self.tid, &area.range),
            entry(self.tid, "root").join(in_root),
            entry(self.tid, "exe"),
        ];
        let leads_to_file = |path: &PathBuf| open_if_same(path, area.file).is_ok();
        let found = named.into_iter().find(leads_to_file).or_else(|| {
            let descriptors = fs::read_dir(entry(self.tid, "fd")).ok()?.flatten();
            // The link's text is compared first, since a look at another file could block.
            let has_name = |link: &PathBuf| link.read_link().is_ok_and(|name| name == area.name);
            descriptors.map(|descriptor| descriptor.path()).filter(has_name).find(leads_to_file)
        });
        if found.is_none() {
            debug!(name = ?area.name, "the file behind a mapping cannot be opened");
        }
        found
    }
}

fn open_if_same(path: &Path, wanted: FileId) -> io::Result<File> {
    let file = open_regular(path)?;
    let metadata = file.metadata()?;
    if (FileId { device: metadata.dev(), inode: metadata.ino() }) != wanted {
        return Err(io::Error::other("it is another file"));
    }
    Ok(file)
}

fn offset_of(area: &Area, address: u64) -> u64 {
    area.offset + (address - area.range.start)
}

/// The pages among these offsets that have data, in memory, in swap or on disk.
fn data_in(file: &File, offsets: &Range<u64>) -> io::Result<Vec<Range<u64>>> {
    let mut data = Vec::new();
    let mut next = offsets.start;
    while next < offsets.end {
        let start = match lseek(file, next as off_t, Whence::SeekData) {
            Ok(start) => start,
            Err(Errno::ENXIO) => break,
            Err(error) => return Err(error.into()),
        };
        let end = lseek(file, start, Whence::SeekHole)?;
        if end as u64 <= next {
            return Err(io::ErrorKind::NotSeekable.into());
        }
        next = (end as u64).next_multiple_of(page_size());
        let pages = start as u64 / page_size() * page_size()..next;
        if let Some(pages) = overlap(&pages, offsets) {
            add(&mut data, pages);
        }
    }
    Ok(data)
}
