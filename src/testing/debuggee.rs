//! The dump that a [`ProgramBuilder`](super::ProgramBuilder) makes.

use std::ops::Range;

use crate::debuggee::{Arch, Debuggee, Fault, LoadedModule, Mapping, Thread, mapping_at, ranges};

pub(super) struct MemoryDebuggee {
    arch: Arch,
    mappings: Vec<Mapping>,
    /// The bytes of each of the mappings, even those that are not dumped.
    contents: Vec<Vec<u8>>,
    not_dumped: Vec<Range<u64>>,
    threads: Vec<Thread>,
}

impl MemoryDebuggee {
    pub fn new(
        arch: Arch,
        mut mappings: Vec<Mapping>,
        not_dumped: Vec<Range<u64>>,
        mut threads: Vec<Thread>,
    ) -> Self {
        mappings.sort_by_key(|mapping| mapping.range.start);
        for (lower, upper) in mappings.iter().zip(mappings.iter().skip(1)) {
            let are_apart = lower.range.end <= upper.range.start;
            assert!(are_apart, "the mappings {:x?} and {:x?} overlap", lower.range, upper.range);
        }
        // The thread that took a signal comes first.
        threads.sort_by_key(|thread| thread.signal.is_none());

        let zeros = |mapping: &Mapping| vec![0; (mapping.range.end - mapping.range.start) as usize];
        let contents = mappings.iter().map(zeros).collect();
        Self { arch, mappings, contents, not_dumped, threads }
    }

    pub fn write(&mut self, start: u64, bytes: &[u8]) {
        for (address, byte) in (start..).zip(bytes) {
            let Some(index) = self.index_at(address) else {
                panic!("the write at {start:#x} reaches {address:#x}, which is not mapped");
            };
            self.contents[index][(address - self.mappings[index].range.start) as usize] = *byte;
        }
    }

    /// The bytes from an address to the end of its mapping, dumped or not.
    pub fn contents_from(&self, address: u64) -> Option<&[u8]> {
        let index = self.index_at(address)?;
        Some(&self.contents[index][(address - self.mappings[index].range.start) as usize..])
    }

    fn index_at(&self, address: u64) -> Option<usize> {
        self.mappings.iter().position(|mapping| mapping.range.contains(&address))
    }

    /// The dumped bytes from an address to the next gap or the end of its mapping: at least one.
    fn dumped_from(&self, address: u64) -> Result<&[u8], Fault> {
        if !mapping_at(&self.mappings, address).is_some_and(|mapping| mapping.readable) {
            return Err(Fault::Unmapped);
        }
        let mut bytes = self.contents_from(address).ok_or(Fault::Unmapped)?;
        for gap in &self.not_dumped {
            if gap.contains(&address) {
                return Err(Fault::NotDumped);
            }
            if gap.start > address {
                bytes = &bytes[..bytes.len().min((gap.start - address) as usize)];
            }
        }
        Ok(bytes)
    }
}

impl Debuggee for MemoryDebuggee {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Fault> {
        let mut filled = 0;
        while filled < buffer.len() {
            let bytes = self.dumped_from(address + filled as u64)?;
            let count = bytes.len().min(buffer.len() - filled);
            buffer[filled..][..count].copy_from_slice(&bytes[..count]);
            filled += count;
        }
        Ok(())
    }

    fn borrow(&self, address: u64) -> Option<&[u8]> {
        self.dumped_from(address).ok()
    }

    fn held(&self, range: Range<u64>) -> Vec<Range<u64>> {
        // A held part starts with the range, with a mapping, or where a gap ends.
        let mut starts = vec![range.start];
        starts.extend(self.mappings.iter().map(|mapping| mapping.range.start));
        starts.extend(self.not_dumped.iter().map(|gap| gap.end));
        starts.retain(|start| range.contains(start));
        starts.sort_unstable();
        starts.dedup();

        let part_from = |start: u64| {
            let end = start + self.borrow(start)?.len() as u64;
            Some(start..end.min(range.end))
        };
        starts.into_iter().filter_map(part_from).collect()
    }

    fn omitted(&self, range: Range<u64>) -> Vec<Range<u64>> {
        ranges::inside(&range, &ranges::joined(self.not_dumped.clone())).collect()
    }

    fn is_dump(&self) -> bool {
        true
    }

    fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    /// The builder hands the address space its modules itself, with their files.
    fn modules(&self) -> Vec<LoadedModule> {
        Vec::new()
    }

    fn threads(&self) -> anyhow::Result<Vec<Thread>> {
        Ok(self.threads.clone())
    }
}
