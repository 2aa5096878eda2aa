//! Reading large arrays that are mostly zeros.

use std::borrow::Cow;
use std::ops::Range;
use std::vec;

use super::layout::WORD;
use crate::heap::Unchecked;
use crate::image::AddressSpace;

const BYTES_AT_ONCE: u64 = 16 << 10;

/// The address and value of each word in a range that is not 0, and an error for each part that
/// cannot be read. Pages that were never touched are passed over.
pub struct Words<'a> {
    space: &'a AddressSpace,
    is_partly_omitted: bool,
    later_parts: vec::IntoIter<Range<u64>>,
    /// What is left of the current part, after `bytes`.
    unread: Range<u64>,
    bytes: Cow<'a, [u8]>,
    bytes_address: u64,
    position: usize,
}

impl<'a> Words<'a> {
    /// The range starts on a word's boundary.
    pub fn new(space: &'a AddressSpace, range: Range<u64>) -> Self {
        Self {
            space,
            is_partly_omitted: !space.debuggee().omitted(range.clone()).is_empty(),
            later_parts: space.debuggee().held(range).into_iter(),
            unread: 0..0,
            bytes: Cow::Borrowed(&[]),
            bytes_address: 0,
            position: 0,
        }
    }
}

impl Iterator for Words<'_> {
    type Item = Result<(u64, u64), Unchecked>;

    fn next(&mut self) -> Option<Self::Item> {
        if std::mem::take(&mut self.is_partly_omitted) {
            return Some(Err(Unchecked::BrokenLists));
        }
        loop {
            while let Some(bytes) = self.bytes[self.position..].first_chunk() {
                let address = self.bytes_address + self.position as u64;
                let word = u64::from_le_bytes(*bytes);
                self.position += WORD as usize;
                if word != 0 {
                    return Some(Ok((address, word)));
                }
            }

            while self.unread.is_empty() {
                self.unread = self.later_parts.next()?;
            }
            let start = self.unread.start;
            let end = self.unread.end.min(start.saturating_add(BYTES_AT_ONCE));
            self.unread.start = end;
            self.bytes = self.space.bytes(start..end);
            self.bytes_address = start;
            self.position = 0;
            if (self.bytes.len() as u64) < end - start {
                return Some(Err(Unchecked::BrokenLists));
            }
        }
    }
}
