//! Finding the global array of arenas without symbols, which leads to everything else.

use std::ops::Range;

use tracing::debug;

use super::base;
use super::layout::{LAYOUTS, Layout, SMALL_CLASSES, WORD};
use super::words::Words;
use crate::debuggee::ranges;
use crate::image::{AddressSpace, Module};

/// `MALLOCX_ARENA_LIMIT`
const MAX_ARENAS: u64 = 4095;
/// A module's globals are searched this far.
const MAX_GLOBALS: u64 = 1 << 30;
/// So many globals may point at the first arena before the search is given up.
const MAX_CANDIDATES: usize = 64;
/// Of `bin_t`, which has an arena's slabs of one class.
const BIN_SIZE: u64 = 224;

pub struct Arenas {
    pub layout: &'static Layout,
    pub addresses: Vec<u64>,
    /// `arena_emap_global`, which all arenas share.
    pub page_map: u64,
    /// The blocks of all their bases. Sorted and disjoint.
    pub records: Vec<Range<u64>>,
}

impl Arenas {
    pub fn find(space: &AddressSpace, module: &Module) -> Option<Self> {
        let globals = module.writable_segments().flat_map(|segment| {
            let end = segment.end.min(segment.start.saturating_add(MAX_GLOBALS));
            Words::new(space, segment.start - segment.start % WORD..end)
        });
        // Globals that cannot be read are passed over. If the array is among them, none is found.
        let candidates = globals.flatten().filter_map(|(address, first_arena)| {
            Some((address, layout_of_first_arena(space, module, first_arena)?))
        });
        candidates.take(MAX_CANDIDATES).find_map(|(array, (layout, page_map))| {
            let arenas = Self::read(space, array, layout, page_map);
            debug!(fits = arenas.is_some(), "arenas of jemalloc {} at {array:#x}", layout.version);
            arenas
        })
    }

    /// Each entry must be null, or an arena that knows its own index.
    fn read(
        space: &AddressSpace,
        array: u64,
        layout: &'static Layout,
        page_map: u64,
    ) -> Option<Self> {
        let mut addresses = Vec::new();
        let mut records = Vec::new();
        for entry in Words::new(space, array..array.checked_add(MAX_ARENAS * WORD)?) {
            let (address, arena) = entry.ok()?;
            if page_map_of(space, layout, arena)? != page_map {
                return None;
            }
            records.extend(base::blocks(space, base::of_arena(arena)?, (address - array) / WORD)?);
            addresses.push(arena);
        }
        Some(Self { layout, addresses, page_map, records: ranges::joined(records) })
    }

    /// With the option `hpa`, free pages are kept in structures of another kind.
    pub fn have_used_huge_pages(&self, space: &AddressSpace) -> bool {
        let flag = |arena: &u64| space.unsigned(arena + self.layout.has_used_huge_pages, 1);
        self.addresses.iter().any(|arena| flag(arena) != Ok(0))
    }

    /// Whether a thread may be moving blocks between the slabs and its cache.
    pub fn has_locked_bin(&self, space: &AddressSpace) -> bool {
        self.addresses.iter().any(|arena| {
            (0..SMALL_CLASSES).any(|index| {
                let bin = arena + self.layout.bins + index * BIN_SIZE;
                space.unsigned(bin + self.layout.lock_in_mutex, size_of::<u32>() as u64) != Ok(0)
            })
        })
    }
}

/// Also gives the page map, which is a global of the same module, and starts with this arena's base.
fn layout_of_first_arena(
    space: &AddressSpace,
    module: &Module,
    arena: u64,
) -> Option<(&'static Layout, u64)> {
    let base = base::of_arena(arena)?;
    LAYOUTS.iter().find_map(|layout| {
        let page_map = page_map_of(space, layout, arena)?;
        let fits = module.range().contains(&page_map) && space.word(page_map) == Ok(base);
        fits.then_some((layout, page_map))
    })
}

/// `None` unless an arena of this layout is there, and points at the base that it lies in.
fn page_map_of(space: &AddressSpace, layout: &Layout, arena: u64) -> Option<u64> {
    let base = base::of_arena(arena)?;
    let page_source = arena + layout.page_source;
    if space.word(page_source) != Ok(base) {
        return None;
    }
    space.word(page_source + WORD).ok()
}
