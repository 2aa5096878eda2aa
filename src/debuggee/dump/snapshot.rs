//! A dump in memory, whatever its format was.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use tracing::debug;

use super::file::DumpFile;
use crate::debuggee::auxv::Auxv;
use crate::debuggee::mappings::fault_at;
use crate::debuggee::modules::modules_in;
use crate::debuggee::{Arch, Caveat, Debuggee, Fault, LoadedModule, Mapping, Thread, ranges};

/// Where a Linux program can have memory: from the usual `vm.mmap_min_addr` to the end of user
/// space with five levels of page tables.
const USER_SPACE: Range<u64> = 1 << 16..1 << 56;

pub(super) struct Snapshot {
    pub arch: Arch,
    pub memory: StoredMemory,
    /// Sorted and disjoint.
    pub mappings: Vec<Mapping>,
    pub listing: Listing,
    /// Empty where the mappings give them.
    pub modules: Vec<LoadedModule>,
    /// Or the damage that has cost some of them.
    pub threads: Result<Vec<Thread>>,
    pub auxv: Auxv,
    pub caveats: Vec<Caveat>,
}

/// How much of the program's memory a dump's mappings list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listing {
    All,
    /// Files, and what it holds. `gcore` does not list what `MADV_DONTDUMP` excludes, but an
    /// address that it does not list is nearly always unmapped.
    FilesAndStored,
    /// Only what it holds, as in a minidump without a memory map.
    Stored,
}

/// Consecutive bytes of the program's memory that a dump holds.
pub(super) struct Extent {
    pub address: u64,
    pub bytes: Bytes,
}

impl Extent {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes.len() as u64)
    }

    /// Whether all of an extent that starts no earlier lies inside this one.
    fn covers(&self, later: &Self) -> bool {
        let offset = later.address - self.address;
        offset.saturating_add(later.bytes.len() as u64) <= self.bytes.len() as u64
    }
}

/// All the bytes that a dump holds.
pub(super) struct StoredMemory {
    /// Sorted by address. None is empty, or lies inside another.
    extents: Vec<Extent>,
    /// The file that the extents are slices of, if there is one.
    pub file: Option<Arc<DumpFile>>,
}

impl StoredMemory {
    pub fn new(mut extents: Vec<Extent>) -> Self {
        extents.retain(|extent| !extent.bytes.is_empty());
        extents.sort_by_key(|extent| (extent.address, Reverse(extent.bytes.len())));
        // A minidump can hold a stack twice: by itself, and as part of all memory.
        extents.dedup_by(|next, kept| kept.covers(next));
        Self { extents, file: None }
    }

    /// How many extents start at or before an address.
    fn count_up_to(&self, address: u64) -> usize {
        self.extents.partition_point(|extent| extent.address <= address)
    }

    /// The bytes from an address to the end of its extent. Never empty.
    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let extent = self.extents[..self.count_up_to(address)].last()?;
        let offset = (address - extent.address) as usize;
        extent.bytes.get(offset..).filter(|rest| !rest.is_empty())
    }

    /// The extents that may overlap a range.
    fn extents_near(&self, range: &Range<u64>) -> impl Iterator<Item = &Extent> {
        let first = self.count_up_to(range.start).saturating_sub(1);
        self.extents[first..].iter().take_while(|extent| extent.address < range.end)
    }

    /// The parts of a range that are stored, and not as holes in the file. The kernel leaves a hole
    /// for each page that was never touched (`dump_user_range`).
    fn written_parts(&self, range: &Range<u64>, word: u64) -> Vec<Range<u64>> {
        let mut parts = Vec::new();
        let mut covered_until = range.start;
        for extent in self.extents_near(range) {
            let part = extent.address.max(covered_until)..extent.range().end.min(range.end);
            if part.is_empty() {
                continue;
            }
            covered_until = part.end;
            let Some(file) = &self.file else {
                parts.push(part);
                continue;
            };

            let bytes = &extent.bytes[(part.start - extent.address) as usize..];
            for offsets in file.written_parts(&bytes[..ranges::size(&part) as usize]) {
                // Only the kernel aligns memory in the file, so a hole can end within a word.
                let start = (part.start + offsets.start) / word * word;
                let end = (part.start + offsets.end).checked_next_multiple_of(word);
                parts.push(start.max(part.start)..end.unwrap_or(part.end).min(part.end));
            }
        }
        parts
    }

    fn absent_parts(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        let stored = ranges::joined(self.extents_near(range).map(Extent::range).collect());
        ranges::outside(range, &stored)
    }
}

impl Snapshot {
    fn fault_at(&self, address: u64) -> Fault {
        if self.listing == Listing::Stored && USER_SPACE.contains(&address) {
            return Fault::NotDumped;
        }
        fault_at(&self.mappings, address, 1)
    }

    pub fn log_contents(&self) {
        debug!(
            cpu = ?self.arch.cpu,
            mappings = self.mappings.len(),
            threads = ?self.threads.as_ref().map(Vec::len),
            caveats = ?self.caveats,
            "read the dump"
        );
        for thread in self.threads.iter().flatten() {
            let Some(signal) = thread.signal else { continue };
            debug!(
                thread = thread.id,
                signal = signal.number,
                fault_address = signal.address.map(|address| format!("{address:#x}")),
                "a thread took a signal"
            );
        }
    }
}

impl Debuggee for Snapshot {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, mut address: u64, mut buffer: &mut [u8]) -> Result<(), Fault> {
        while !buffer.is_empty() {
            let Some(stored) = self.memory.bytes_from(address) else {
                return Err(self.fault_at(address));
            };
            let size = buffer.len().min(stored.len());
            let (part, rest) = buffer.split_at_mut(size);
            part.copy_from_slice(&stored[..size]);
            address = address.wrapping_add(size as u64);
            buffer = rest;
        }
        Ok(())
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        self.memory.bytes_from(address)
    }

    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.memory.written_parts(&range, self.arch.word)
    }

    fn omitted(&self, range: Range<u64>) -> Vec<Range<u64>> {
        if self.listing == Listing::Stored {
            return self.memory.absent_parts(&range);
        }
        // A mapping that is read-only now may have been written before, as relocated constants are.
        let first = self.mappings.partition_point(|mapping| mapping.range.end <= range.start);
        let mut parts = Vec::new();
        for mapping in self.mappings[first..].iter().take_while(|next| next.range.start < range.end)
        {
            let is_code = mapping.executable && !mapping.writable;
            if mapping.readable && !is_code {
                let part = mapping.range.start.max(range.start)..mapping.range.end.min(range.end);
                parts.extend(self.memory.absent_parts(&part));
            }
        }
        if self.listing == Listing::FilesAndStored {
            for [below, above] in self.mappings[first.saturating_sub(1)..].array_windows() {
                if below.range.end >= range.end {
                    break;
                }
                parts.push(below.range.end.max(range.start)..above.range.start.min(range.end));
            }
            parts.retain(|part| !part.is_empty());
            parts.sort_by_key(|part| part.start);
        }
        parts
    }

    fn is_dump(&self) -> bool {
        true
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    fn modules(&self) -> Vec<LoadedModule> {
        if self.modules.is_empty() { modules_in(self) } else { self.modules.clone() }
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        self.threads.as_ref().cloned().map_err(|damage| anyhow!("{damage:#}"))
    }

    fn auxv(&self, key: u64) -> Option<u64> {
        self.auxv.get(key)
    }

    fn caveats(&self) -> Vec<Caveat> {
        // Each answer ends with the caveats, so this covers all that it has read.
        if let Some(file) = &self.memory.file {
            file.insist_on_unchanged();
        }
        self.caveats.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debuggee::{Cpu, maps_text};

    fn snapshot(maps: &str, extents: &[(u64, &'static [u8])]) -> Snapshot {
        let extents = extents
            .iter()
            .map(|&(address, bytes)| Extent { address, bytes: Bytes::from_static(bytes) });
        Snapshot {
            arch: Arch { cpu: Cpu::X86_64, word: 8, big_endian: false },
            memory: StoredMemory::new(extents.collect()),
            mappings: maps_text::parse(maps.as_bytes()),
            listing: if maps.is_empty() { Listing::Stored } else { Listing::All },
            modules: Vec::new(),
            threads: Ok(Vec::new()),
            auxv: Auxv::default(),
            caveats: Vec::new(),
        }
    }

    #[test]
    fn a_read_joins_extents_and_never_invents_bytes() {
        let dump = snapshot("10-20 rw-p 0", &[(0x12, b"cd"), (0x10, b"ab")]);
        let mut buffer = [0; 4];
        assert_eq!(dump.read(0x10, &mut buffer), Ok(()));
        assert_eq!(&buffer, b"abcd");
        assert_eq!(dump.read(0x11, &mut buffer), Err(Fault::NotDumped));
        assert_eq!(dump.read(0x20, &mut buffer), Err(Fault::Unmapped));
    }

    #[test]
    fn an_extent_inside_another_hides_none_of_it() {
        let dump = snapshot("", &[(0x11, b"b"), (0x10, b"abcd"), (u64::MAX, b"far")]);
        assert_eq!(dump.borrow(0x13), Some(&b"d"[..]));
    }

    #[test]
    fn only_the_stored_parts_of_a_range_are_held() {
        let dump = snapshot("", &[(0x10, b"abcd"), (0x20, b"efgh"), (0x30, b"ijkl")]);
        assert_eq!(dump.held(0x12..0x22), [0x12..0x14, 0x20..0x22]);
    }

    #[test]
    fn what_is_mapped_and_not_stored_is_omitted_unless_it_is_code_or_a_guard() {
        let dump = snapshot("10-20 rw-p 0\n20-30 ---p 0\n30-40 r-xp 0", &[(0x12, b"ab")]);
        assert_eq!(dump.omitted(0..0x100), [0x10..0x12, 0x14..0x20]);
    }

    #[test]
    fn without_a_memory_map_only_impossible_addresses_are_unmapped() {
        let dump = snapshot("", &[]);
        assert_eq!(dump.read(0x5555_0000_0000, &mut [0]), Err(Fault::NotDumped));
        assert_eq!(dump.read(8, &mut [0]), Err(Fault::Unmapped));
        assert_eq!(dump.read(0xdede_dede_dede_dede, &mut [0]), Err(Fault::Unmapped));
    }

    #[test]
    fn without_its_first_page_a_module_is_a_file_that_is_mapped_in_pieces() {
        let maps = "1000-2000 r--p 0 0:0 1 /library\n\
                    2000-3000 r-xp 0 0:0 1 /library\n\
                    3000-4000 rw-p 0 0:0 1 /library\n\
                    5000-6000 r--p 0 0:0 2 /one-piece\n\
                    7000-8000 r--p 0 0:0 3 /text\n\
                    8000-9000 r--p 1000 0:0 3 /text\n";
        let modules = snapshot(maps, &[(0x7000, b"no ELF header")]).modules();
        let bases: Vec<_> = modules.iter().map(|module| module.base).collect();
        assert_eq!(bases, [0x1000], "{modules:?}");
    }
}
