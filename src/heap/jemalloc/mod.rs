//! jemalloc 5.3.
//!
//! The array of arenas is found among a module's globals. The arenas lead to the page map, which
//! has every extent, and to the caches.

mod arenas;
mod base;
mod caches;
mod extent;
mod layout;
mod page_map;
mod presence;
mod survey;
mod threads;
mod words;

use std::ops::Range;
use std::sync::OnceLock;

use arenas::Arenas;
use caches::Cache;
use extent::Extent;
use layout::WORD;
use page_map::{PageMap, SHAPES};
use survey::Survey;

use super::runs::{Contents, Found, Run, RunReader};
use super::{FindThreadLocals, Unchecked};
use crate::debuggee::{Cpu, ranges};
use crate::image::{AddressSpace, Module};

/// Damaged caches must not fill the memory. Sound ones hold a few thousand blocks each.
const MAX_CACHED_BLOCKS: usize = 1 << 24;

pub(super) struct Jemalloc<'a> {
    space: &'a AddressSpace,
    module: &'a Module,
    arenas: Arenas,
    page_map: PageMap<'a>,
    survey: Survey,
    caches: Found<Cache>,
    metadata: OnceLock<Vec<Range<u64>>>,
}

impl<'a> Jemalloc<'a> {
    fn read(space: &'a AddressSpace, module: &'a Module) -> Result<Self, Unchecked> {
        if space.arch().cpu != Cpu::X86_64 || space.arch().word != WORD {
            return Err(Unchecked::OtherAllocator("jemalloc"));
        }
        let arenas = Arenas::find(space, module).ok_or(Unchecked::UnknownLayout)?;
        if arenas.have_used_huge_pages(space) {
            return Err(Unchecked::OtherAllocator("jemalloc's huge page allocator"));
        }
        for shape in SHAPES {
            let page_map = PageMap::new(space, arenas.page_map, shape, &arenas.records);
            let survey = Survey::of(space, &page_map);
            if survey.is_confirmed {
                let caches = caches::all(space, &arenas);
                let metadata = OnceLock::new();
                return Ok(Self { space, module, arenas, page_map, survey, caches, metadata });
            }
        }
        Err(Unchecked::UnknownLayout)
    }

    fn extent_at(&self, address: u64) -> Result<Extent, Unchecked> {
        if let Some(record) = self.survey.other_record_at(address) {
            return Extent::read(self.space, record);
        }
        match self.page_map.entry_at(address)? {
            Some(entry) if entry.is_active_slab => Extent::named_by(self.space, entry),
            _ => Err(Unchecked::BrokenLists),
        }
    }

    /// The block that jemalloc has allocated for a cache's stacks. They may be in a base instead.
    fn block_of_stacks(&self, cache: &Cache) -> Option<Range<u64>> {
        let address = cache.stacks.first()?.start;
        let run = self.extent_at(address).and_then(|extent| extent.run()).ok()?;
        let Contents::Blocks { size, .. } = run.contents else { return None };
        let start = address - address.checked_sub(run.range.start)? % size;
        Some(start..start.saturating_add(size))
    }

    fn list_metadata(&self) -> Vec<Range<u64>> {
        let mut metadata = self.arenas.records.clone();
        // Linked statically, its globals lie among the program's. They point only into the bases.
        if presence::is_library(self.module) {
            metadata.extend(self.module.writable_segments());
        }
        for cache in &self.caches.items {
            let block = self.block_of_stacks(cache);
            // A cache from `tcache.create` is in one block with its stacks.
            if !block.as_ref().is_some_and(|block| block.contains(&cache.bins)) {
                metadata.push(cache.thread_state(self.arenas.layout));
            }
            metadata.extend(block);
        }
        ranges::joined(metadata)
    }
}

impl<'a> RunReader<'a> for Jemalloc<'a> {
    const LINKS_FREE_BLOCKS: bool = false;

    fn find(space: &'a AddressSpace, _: FindThreadLocals) -> Result<Option<Self>, Unchecked> {
        let mut modules = space.search_order();
        let module = modules.find(|module| presence::has_jemalloc(space, module));
        module.map(|module| Self::read(space, module)).transpose()
    }

    fn regions(&self) -> &[Range<u64>] {
        &self.survey.regions
    }

    fn metadata(&self) -> &[Range<u64>] {
        self.metadata.get_or_init(|| self.list_metadata())
    }

    fn run_at(&self, address: u64) -> Result<Option<Run>, Unchecked> {
        let run = self.extent_at(address)?.run()?;
        Ok(run.range.contains(&address).then_some(run))
    }

    fn runs(&self) -> Found<Run> {
        let mut found = Found { items: Vec::new(), gap: self.survey.gap.clone() };
        let mut known_end = 0;
        let gap = self.page_map.visit(&self.survey.regions, &mut |entry| {
            if entry.page < known_end {
                return;
            }
            let extent = if entry.is_active_slab {
                Extent::named_by(self.space, entry)
            } else {
                self.extent_at(entry.page)
            };
            let run = extent.and_then(|extent| {
                if extent.pages.start < known_end {
                    return Err(Unchecked::BrokenLists);
                }
                let run = extent.run()?;
                known_end = extent.pages.end;
                Ok(run)
            });
            match run {
                Ok(run) => found.items.push(run),
                Err(reason) => found.gap = Some(reason),
            }
        });
        found.gap = found.gap.or(gap);
        found
    }

    fn free_in(&self, run: &Run) -> Found<u64> {
        let Contents::Blocks { size, descriptor } = run.contents else {
            return Found { items: Vec::new(), gap: None };
        };
        match Extent::read(self.space, descriptor) {
            Ok(extent) => extent.free_blocks(&run.range, size),
            Err(reason) => Found { items: Vec::new(), gap: Some(reason) },
        }
    }

    fn cached(&self) -> Found<u64> {
        let mut items = Vec::new();
        let mut gap = threads::unstopped(self.space).or_else(|| self.caches.gap.clone());

        // A cache that is being flushed still lists blocks that another thread may have been given.
        let busy_threads = threads::inside(self.space, self.module);
        let caches = &self.caches.items;
        let unsettled: Vec<_> =
            busy_threads.iter().filter_map(|thread| threads::cache_of(thread, caches)).collect();
        let settled = caches.iter().filter(|cache| !unsettled.contains(&cache.bins));
        for stack in settled.flat_map(|cache| &cache.stacks) {
            let bytes = self.space.bytes(stack.clone());
            if bytes.len() as u64 != ranges::size(stack) || items.len() > MAX_CACHED_BLOCKS {
                gap = Some(Unchecked::BrokenLists);
                break;
            }
            items.extend(self.space.arch().words(&bytes));
        }
        let is_in_regions = |block: &u64| {
            ranges::inside(&(*block..block.saturating_add(1)), self.regions()).next().is_some()
        };
        if !items.iter().all(is_in_regions) {
            gap = Some(Unchecked::BrokenLists);
        }
        if gap.is_none() && (!busy_threads.is_empty() || self.arenas.has_locked_bin(self.space)) {
            gap = Some(Unchecked::ArenaLocked);
        }
        Found { items, gap }
    }
}
