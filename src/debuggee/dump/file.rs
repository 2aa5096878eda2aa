//! The file that holds a dump, once any compression is undone.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use tracing::debug;

use crate::debuggee::ranges;
use crate::host::file;

#[derive(Debug)]
pub(super) struct DumpFile {
    pub data: Bytes,
    file: File,
    when_opened: Metadata,
    /// The offsets that are not in holes. Only a pass over all memory asks for them.
    written: OnceLock<Vec<Range<u64>>>,
}

impl DumpFile {
    pub fn map(file: File) -> io::Result<Self> {
        let when_opened = file.metadata()?;
        Ok(Self { data: file::map(&file)?, file, when_opened, written: OnceLock::new() })
    }

    /// The parts of a slice of [`Self::data`] that are not in holes, as offsets into that slice.
    pub fn written_parts(&self, slice: &[u8]) -> Vec<Range<u64>> {
        let start = (slice.as_ptr().addr() - self.data.as_ptr().addr()) as u64;
        let written = self.written.get_or_init(|| self.find_written());
        let in_file = start..start + slice.len() as u64;
        ranges::inside(&in_file, written).map(|part| part.start - start..part.end - start).collect()
    }

    fn find_written(&self) -> Vec<Range<u64>> {
        let whole = 0..self.data.len() as u64;
        file::written_ranges(&self.file).unwrap_or_else(|error| {
            debug!(%error, "the holes of the dump cannot be listed, so all of it is read");
            vec![whole]
        })
    }

    /// Ends the program if what has been read may not all be of one dump. A file that has only
    /// grown is still being written, and was read as one that is cut short.
    pub fn insist_on_unchanged(&self) {
        let Ok(now) = self.file.metadata() else { return };
        let before = &self.when_opened;
        let is_rewritten = now.len() == before.len()
            && matches!((now.modified(), before.modified()), (Ok(left), Ok(right)) if left != right);
        if is_rewritten || now.len() < before.len() {
            file::give_up_on_changed_file();
        }
    }
}
