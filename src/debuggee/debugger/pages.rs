//! The pages that have been read through the debugger. Each question costs a round trip, and over
//! a remote link two, so a small read asks for its whole page.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::Link;
use crate::debuggee::headers::PAGE;
use crate::locked;

/// Larger reads are scans, whose pages are not asked for again.
const MAX_CACHED_READ: usize = 4 * PAGE as usize;

#[derive(Default)]
pub(super) struct PageCache {
    /// By address. `None` for a page that the debugger cannot read.
    pages: Mutex<FxHashMap<u64, Option<Vec<u8>>>>,
}

impl PageCache {
    /// Says whether the buffer was filled.
    pub fn read(&self, link: &dyn Link, address: u64, buffer: &mut [u8]) -> bool {
        if buffer.len() > MAX_CACHED_READ {
            let Some(bytes) = link.read(address, buffer.len()) else { return false };
            buffer.copy_from_slice(&bytes);
            return true;
        }

        let mut pages = locked(&self.pages);
        let mut filled = 0;
        while filled < buffer.len() {
            let Some(next) = address.checked_add(filled as u64) else { return false };
            let offset = next % PAGE;
            let page_start = next - offset;
            let page =
                pages.entry(page_start).or_insert_with(|| link.read(page_start, PAGE as usize));
            let Some(page) = page else { return false };

            let available = &page[offset as usize..];
            let size = available.len().min(buffer.len() - filled);
            buffer[filled..filled + size].copy_from_slice(&available[..size]);
            filled += size;
        }
        true
    }
}
