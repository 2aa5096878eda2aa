//! All that is common to the allocators that keep blocks of one size together, in *runs*.

mod bulk;
mod reader;

use std::ops::Range;
use std::sync::OnceLock;

pub(super) use reader::{Contents, Found, Run, RunReader};

use super::MAX_BLOCKS;
use super::{
    Allocator, FindThreadLocals, FreeBlock, FreeBlocks, Hit, List, Piece, Storage, Unchecked,
};
use crate::debuggee::ranges;
use crate::image::AddressSpace;

pub(super) struct Runs<'a, Reader> {
    space: &'a AddressSpace,
    find_thread_locals: FindThreadLocals,
    reader: OnceLock<Result<Option<Reader>, Unchecked>>,
    all: OnceLock<Found<Run>>,
    /// Sorted.
    cached: OnceLock<Found<u64>>,
    free_blocks: OnceLock<FreeBlocks>,
}

impl Run {
    fn block_at(&self, address: u64) -> Range<u64> {
        let Contents::Blocks { size, .. } = self.contents else { return self.range.clone() };
        let start = address - (address - self.range.start) % size;
        start..start.saturating_add(size).min(self.range.end)
    }
}

impl<'a, Reader: RunReader<'a>> Runs<'a, Reader> {
    pub fn new(space: &'a AddressSpace, find_thread_locals: FindThreadLocals) -> Self {
        Self {
            space,
            find_thread_locals,
            reader: OnceLock::new(),
            all: OnceLock::new(),
            cached: OnceLock::new(),
            free_blocks: OnceLock::new(),
        }
    }

    fn outcome(&self) -> &Result<Option<Reader>, Unchecked> {
        self.reader.get_or_init(|| Reader::find(self.space, self.find_thread_locals))
    }

    /// `None` also if it cannot be read, which [`Allocator::gap`] tells.
    fn reader(&self) -> Option<&Reader> {
        self.outcome().as_ref().map_or(None, Option::as_ref)
    }

    fn all(&self, reader: &Reader) -> &Found<Run> {
        self.all.get_or_init(|| reader.runs())
    }

    fn cached(&self, reader: &Reader) -> &Found<u64> {
        self.cached.get_or_init(|| {
            let mut cached = reader.cached();
            cached.items.sort_unstable();
            cached
        })
    }

    /// A block is in use only if no list has it, so that takes all the lists.
    fn storage_in(&self, reader: &Reader, run: &Run, address: u64) -> Storage {
        let range = run.block_at(address);
        if run.contents == Contents::Unused {
            return Storage::Free(FreeBlock { range, list: List::Pages });
        }
        let is_linked = Reader::LINKS_FREE_BLOCKS;
        let own = reader.free_in(run);
        if own.items.contains(&range.start) {
            return Storage::Free(FreeBlock { range, list: List::Run { is_linked } });
        }
        let cached = self.cached(reader);
        if cached.items.binary_search(&range.start).is_ok() {
            return Storage::Free(FreeBlock { range, list: List::Cache { is_linked } });
        }
        own.gap.or_else(|| cached.gap.clone()).map_or(Storage::InUse, Storage::Unchecked)
    }
}

impl<'a, Reader: RunReader<'a> + Send> Allocator for Runs<'a, Reader> {
    fn is_present(&self) -> bool {
        self.reader().is_some()
    }

    fn gap(&self) -> Option<Unchecked> {
        match self.outcome() {
            Ok(reader) => self.cached(reader.as_ref()?).gap.clone(),
            Err(reason) => Some(reason.clone()),
        }
    }

    fn regions(&self) -> Vec<Range<u64>> {
        self.reader().map(|reader| reader.regions().to_vec()).unwrap_or_default()
    }

    fn block_areas(&self) -> Vec<Range<u64>> {
        let runs = self.reader().into_iter().flat_map(|reader| &self.all(reader).items);
        runs.map(|run| run.range.clone()).collect()
    }

    fn manages(&self, address: u64) -> bool {
        self.reader().is_some_and(|reader| ranges::covers(reader.regions(), address))
    }

    fn storage(&self, address: u64) -> Option<Storage> {
        let reader = self.reader().filter(|_| self.manages(address))?;
        match reader.run_at(address) {
            Ok(run) => Some(self.storage_in(reader, &run?, address)),
            Err(reason) => Some(Storage::Unchecked(reason)),
        }
    }

    fn block_at(&self, address: u64) -> Option<Range<u64>> {
        let reader = self.reader().filter(|_| self.manages(address))?;
        // Damage is told by `storage`.
        Some(reader.run_at(address).unwrap_or_default()?.block_at(address))
    }

    fn is_too_slow_to_list(&self) -> bool {
        false
    }

    fn free_blocks(&self) -> &FreeBlocks {
        self.free_blocks.get_or_init(|| match self.reader() {
            Some(reader) => bulk::free_blocks(reader, self.all(reader), self.cached(reader)),
            None => FreeBlocks::merged(std::iter::empty()),
        })
    }

    fn add_blocks_in_use(&self, blocks: &mut Vec<Range<u64>>) -> Result<(), Unchecked> {
        let Some(reader) = self.reader() else { return Ok(()) };
        let mut free = self.free_blocks().cursor(0);
        for run in &self.all(reader).items {
            let Contents::Blocks { size, .. } = run.contents else { continue };
            if blocks.len() as u64 + ranges::size(&run.range) / size >= MAX_BLOCKS as u64 {
                return Err(Unchecked::TooManyBlocks);
            }
            let has_metadata = ranges::inside(&run.range, reader.metadata()).next().is_some();
            for start in run.range.clone().step_by(size as usize) {
                let is_own = has_metadata && ranges::covers(reader.metadata(), start);
                if !is_own && !free.contains(start) {
                    blocks.push(start..start.saturating_add(size).min(run.range.end));
                }
            }
        }
        Ok(())
    }

    fn is_metadata(&self, address: u64) -> bool {
        self.reader().is_some_and(|reader| ranges::covers(reader.metadata(), address))
    }

    fn place(&self, piece: &Piece, object_sizes: &[Option<u64>], hits: &mut [Hit]) {
        if let Some(reader) = self.reader() {
            bulk::place(&self.all(reader).items, piece, object_sizes.len(), hits);
        }
    }
}
