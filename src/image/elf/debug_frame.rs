//! `.debug_frame`, which describes the functions that were built without unwind tables.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use gimli::{BaseAddresses, CieOrFde, DebugFrameOffset, UnwindSection};
use tracing::debug;

use super::file::Elf;
use super::section;
use super::unwind::{Slice, endian, vendor};
use crate::debuggee::Arch;
use crate::host::tracer::before_slow_work;

/// A larger section takes more than a millisecond to index.
const QUICK_SIZE: usize = 256 << 10;

/// The section has no index of its own, so it is read once to make one.
pub(super) struct DebugFrame {
    data: Bytes,
    arch: Arch,
    /// Sorted by start.
    functions: Vec<(Range<u64>, DebugFrameOffset)>,
}

impl DebugFrame {
    /// The section of `holder`, which is `main` or its debug file. `None` if it describes nothing.
    pub fn read(main: &Elf, holder: &Elf) -> Option<Self> {
        let path = &holder.path;
        let data = section::named(holder, ".debug_frame").and_then(|contents| contents.whole());
        let data = data.inspect_err(|error| debug!(?path, %error, "unreadable .debug_frame"));
        let mut frames = Self { data: data.ok()?, arch: main.arch(), functions: Vec::new() };
        if frames.data.len() > QUICK_SIZE {
            before_slow_work("indexing .debug_frame");
        }

        let mut functions = Vec::new();
        if let Err(error) = frames.list_functions(&mut functions) {
            debug!(?path, %error, "damaged .debug_frame after {} functions", functions.len());
        }
        // A linker leaves the entries of the functions that it discards, at address 0 or -1.
        functions.retain(|(range, _)| {
            range.start != 0 && !range.is_empty() && main.segment_at(range.start).is_some()
        });
        functions.sort_by_key(|(range, _)| range.start);
        frames.functions = functions;
        (!frames.functions.is_empty()).then_some(frames)
    }

    pub fn section(&self) -> gimli::DebugFrame<Slice<'_>> {
        let mut section = gimli::DebugFrame::new(&self.data, endian(self.arch));
        section.set_address_size(self.arch.word as u8);
        section.set_vendor(vendor(self.arch));
        section
    }

    /// Where the entry is for the function around an address.
    pub fn entry_for(&self, address: u64) -> Option<DebugFrameOffset> {
        let after = self.functions.partition_point(|(range, _)| range.start <= address);
        let (range, offset) = self.functions[..after].last()?;
        range.contains(&address).then_some(*offset)
    }

    fn list_functions(&self, found: &mut Vec<(Range<u64>, DebugFrameOffset)>) -> gimli::Result<()> {
        let section = self.section();
        let bases = BaseAddresses::default();
        // The common part (CIE) of each entry comes before it, and serves many.
        let mut common_parts = HashMap::new();
        let mut entries = section.entries(&bases);
        while let Some(entry) = entries.next()? {
            match entry {
                CieOrFde::Cie(common) => {
                    common_parts.insert(common.offset(), common);
                }
                CieOrFde::Fde(partial) => {
                    let entry = partial.parse(|_, _, offset| {
                        let missing = gimli::Error::NotCieId(offset.0 as u64);
                        common_parts.get(&offset.0).cloned().ok_or(missing)
                    })?;
                    let range = entry.initial_address()..entry.end_address();
                    found.push((range, DebugFrameOffset(entry.offset())));
                }
            }
        }
        Ok(())
    }
}
