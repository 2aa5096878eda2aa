//! Reading bytes, words and strings. An address may carry a tag.

use std::borrow::Cow;
use std::ops::Range;

use super::AddressSpace;
use crate::debuggee::Fault;
use crate::debuggee::headers::PAGE;

/// The most that is read in one piece. The constants of the largest programs are a tenth of it.
const MAX_BYTES: u64 = 512 << 20;

/// Most strings end within this many bytes, so a first read takes no more.
const USUAL_STRING: usize = 128;

impl AddressSpace {
    /// Fills the whole buffer or fails.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        let mut address = self.arch.untagged(address);
        if address.checked_add(buffer.len() as u64).is_none() {
            return Err(Fault::Unmapped);
        }
        if self.debuggee.read(address, buffer).is_ok() {
            return Ok(());
        }

        // A dump holds some pages of a module, and leaves the others to its file.
        let mut rest = buffer;
        while !rest.is_empty() {
            let left_in_page = (PAGE - address % PAGE) as usize;
            let (piece, after) = rest.split_at_mut(rest.len().min(left_in_page));
            self.read_within_page(address, piece)?;
            address += piece.len() as u64;
            rest = after;
        }
        Ok(())
    }

    /// Reads from the debuggee or, failing that, from the file of the module that is there.
    fn read_within_page(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        let Err(fault) = self.debuggee.read(address, buffer) else { return Ok(()) };
        let Some(module) = self.module_at(address) else { return Err(fault) };
        match module.unchanging_bytes(address).and_then(|bytes| bytes.get(..buffer.len())) {
            Some(stored) => {
                buffer.copy_from_slice(stored);
                Ok(())
            }
            // The program could read its own segments, even where a dump does not list them.
            None if module.is_loaded(address) => Err(Fault::NotDumped),
            None => Err(fault),
        }
    }

    /// As many of the `limit` bytes at an address as can be read.
    pub fn read_up_to(&self, address: u64, limit: usize) -> Vec<u8> {
        let mut bytes = vec![0; limit];
        let mut filled = 0;
        // The step is halved at each failure, which closes in on the first unreadable byte.
        let mut step = limit;
        while step > 0 && filled < limit {
            let end = limit.min(filled + step);
            match self.read(address.wrapping_add(filled as u64), &mut bytes[filled..end]) {
                Ok(()) => filled = end,
                Err(_) => step = (end - filled) / 2,
            }
        }
        bytes.truncate(filled);
        bytes
    }

    /// As much of a range as can be read, without a copy where it is stored in one piece.
    pub fn bytes(&self, range: Range<u64>) -> Cow<'_, [u8]> {
        let size = range.end.saturating_sub(range.start).min(MAX_BYTES) as usize;
        let in_file = || self.module_at(range.start)?.unchanging_bytes(range.start);
        let stored = self.debuggee.borrow(range.start).or_else(in_file);
        match stored.and_then(|bytes| bytes.get(..size)) {
            Some(bytes) => Cow::Borrowed(bytes),
            None => Cow::Owned(self.read_up_to(range.start, size)),
        }
    }

    /// An integer of one to eight bytes.
    pub fn unsigned(&self, address: u64, size: u64) -> Result<u64, Fault> {
        let bytes = &mut [0; size_of::<u64>()][..size as usize];
        self.read(address, bytes)?;
        Ok(self.arch.unsigned(bytes))
    }

    /// A signed integer of one to eight bytes.
    pub fn signed(&self, address: u64, size: u64) -> Result<i64, Fault> {
        let bytes = &mut [0; size_of::<i64>()][..size as usize];
        self.read(address, bytes)?;
        Ok(self.arch.signed(bytes))
    }

    /// A pointer-sized word, as stored.
    pub fn word(&self, address: u64) -> Result<u64, Fault> {
        // A short cut for the usual case, as scans read millions of words. A file that has not run
        // cannot take it: it lends bytes that the loader would overwrite, which `read` refuses.
        if self.arch.word == 8
            && !self.arch.big_endian
            && self.has_run()
            && let Some(bytes) = self.debuggee.borrow(address).and_then(<[u8]>::first_chunk)
        {
            return Ok(u64::from_le_bytes(*bytes));
        }
        self.unsigned(address, self.arch.word)
    }

    /// A pointer, without its tag.
    pub fn pointer(&self, address: u64) -> Result<u64, Fault> {
        self.word(address).map(|word| self.arch.untagged(word))
    }

    /// A string that ends within `limit` bytes, without its NUL.
    pub fn c_string(&self, address: u64, limit: usize) -> Option<Vec<u8>> {
        for size in [limit.min(USUAL_STRING), limit] {
            let mut bytes = self.read_up_to(address, size);
            if let Some(length) = memchr::memchr(0, &bytes) {
                bytes.truncate(length);
                return Some(bytes);
            }
        }
        None
    }
}
