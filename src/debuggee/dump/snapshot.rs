//! A dump in memory, whatever its format was.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use bytes::Bytes;
use tracing::debug;

use crate::debuggee::auxv::Auxv;
use crate::debuggee::mappings::fault_at;
use crate::debuggee::modules::modules_in;
use crate::debuggee::{Arch, Caveat, Debuggee, Fault, LoadedModule, Mapping, Thread};

pub(super) struct Snapshot {
    pub arch: Arch,
    pub memory: StoredMemory,
    /// Sorted and disjoint.
    pub mappings: Vec<Mapping>,
    /// Empty where the mappings give them.
    pub modules: Vec<LoadedModule>,
    pub threads: Vec<Thread>,
    pub auxv: Auxv,
    pub caveats: Vec<Caveat>,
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
}

impl StoredMemory {
    pub fn new(mut extents: Vec<Extent>) -> Self {
        extents.retain(|extent| !extent.bytes.is_empty());
        extents.sort_by_key(|extent| (extent.address, Reverse(extent.bytes.len())));
        // A minidump can hold a stack twice: by itself, and as part of all memory.
        extents.dedup_by(|next, kept| kept.covers(next));
        Self { extents }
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

    fn parts_of(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let first = self.count_up_to(range.start).saturating_sub(1);
        let mut parts = Vec::new();
        for extent in &self.extents[first..] {
            let stored = extent.range();
            if stored.start >= range.end {
                break;
            }
            let part = stored.start.max(range.start)..stored.end.min(range.end);
            if !part.is_empty() {
                parts.push(part);
            }
        }
        parts
    }
}

impl Snapshot {
    pub fn log_contents(&self) {
        debug!(
            cpu = ?self.arch.cpu,
            mappings = self.mappings.len(),
            threads = self.threads.len(),
            caveats = ?self.caveats,
            "read the dump"
        );
        for thread in &self.threads {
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
                return Err(fault_at(&self.mappings, address, 1));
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
        self.memory.parts_of(range)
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
        Ok(self.threads.clone())
    }

    fn auxv(&self, key: u64) -> Option<u64> {
        self.auxv.get(key)
    }

    fn caveats(&self) -> Vec<Caveat> {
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
            modules: Vec::new(),
            threads: Vec::new(),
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
