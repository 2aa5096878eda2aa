//! AddressSanitizer's malloc, read from its shadow and from the header before each block.

mod frames;
mod header;
mod shadow;

use std::ops::Range;
use std::sync::OnceLock;

use header::Header;
use shadow::{FREED, GRANULE, HEAP_REDZONE, OUT_OF_SCOPE, RETURNED, Shadow};

use super::free_blocks::Unsorted;
use super::{Allocator, FreeBlock, FreeBlocks, Hit, List, Piece, Placement, Storage, Unchecked};
use crate::debuggee::{Fault, Mapping, ranges};
use crate::image::AddressSpace;

const UNREAD: Unchecked = Unchecked::OtherAllocator("asan");

/// The ends of a block are sought no further from an address than this.
const MAX_SEARCH: u64 = 256 << 20;

/// On 64-bit targets, each size of block has a reservation of gigabytes to grow into.
const LEAST_RESERVE: u64 = 1 << 30;

pub(super) struct Asan<'a> {
    space: &'a AddressSpace,
    state: OnceLock<Option<State<'a>>>,
    free_blocks: OnceLock<FreeBlocks>,
}

struct State<'a> {
    shadow: Shadow<'a>,
    /// The mappings that hold nothing but small blocks, in order.
    regions: Vec<Range<u64>>,
}

impl<'a> State<'a> {
    /// `None` unless the shadow is at hand and marks a heap. With `poison_heap=0` it marks none.
    fn find(space: &'a AddressSpace) -> Option<Self> {
        let shadow = Shadow::find(space)?;
        let mut regions: Vec<_> = plain_memory(space, shadow)
            .filter(|range| shadow.mark_at(range.start) == Ok(HEAP_REDZONE))
            .collect();
        if regions.is_empty() {
            return None;
        }
        // The kernel joins the mappings of large blocks to whatever lies next to them.
        regions.retain(|range| space.mapping_at(range.end).is_some_and(is_reserve));
        Some(Self { shadow, regions })
    }
}

/// The mappings that can hold blocks or frames.
fn plain_memory(space: &AddressSpace, shadow: Shadow) -> impl Iterator<Item = Range<u64>> {
    let mappings = space.debuggee().mappings().iter();
    mappings
        .filter(|mapping| mapping.writable && mapping.file.is_none())
        .map(|mapping| mapping.range.clone())
        .filter(move |range| !shadow.contains(range.start))
}

fn is_reserve(mapping: &Mapping) -> bool {
    !mapping.writable && ranges::size(&mapping.range) >= LEAST_RESERVE
}

impl<'a> Asan<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        Self { space, state: OnceLock::new(), free_blocks: OnceLock::new() }
    }

    fn state(&self) -> Option<&State<'a>> {
        self.state.get_or_init(|| State::find(self.space)).as_ref()
    }

    /// The shadow, and how far it is searched around an address that can be in a block.
    fn surroundings(&self, address: u64) -> Option<(Shadow<'a>, Range<u64>)> {
        let shadow = self.state()?.shadow;
        let mapping = self.space.mapping_at(address)?;
        if mapping.file.is_some() || shadow.contains(address) {
            return None;
        }
        let granule = address / GRANULE * GRANULE;
        let start = granule.saturating_sub(MAX_SEARCH).max(mapping.range.start);
        Some((shadow, start..granule.saturating_add(MAX_SEARCH).min(mapping.range.end)))
    }

    /// The block around an address, and whether it is in use. It starts after the nearest redzone.
    /// Other memory can follow a redzone too, so the header must say that the block reaches so far.
    fn block_around(&self, address: u64) -> Result<Option<(Range<u64>, bool)>, Fault> {
        let Some((shadow, bounds)) = self.surroundings(address) else { return Ok(None) };
        let redzone = shadow.last_in(bounds.start..address + 1, |mark| mark == HEAP_REDZONE)?;
        let Some(start) = redzone.map(|(granule, _)| granule + GRANULE) else {
            let is_cut_short = bounds.start.saturating_add(MAX_SEARCH) <= address;
            return if is_cut_short { Err(Fault::NotDumped) } else { Ok(None) };
        };
        if start > address {
            return Ok(None);
        }
        let Some(header) = Header::before(self.space, start)? else { return Ok(None) };
        let block = start..start.saturating_add(header.size);
        if !block.contains(&address) || self.space.mapping_at(block.end - 1).is_none() {
            return Ok(None);
        }
        // A header that is damaged, or of an older runtime, disagrees with the marks. Only the
        // last block of a mapping can lack a redzone after it.
        let after = block.end.div_ceil(GRANULE).saturating_mul(GRANULE);
        let fits = shadow.mark_at(block.end - 1)? != HEAP_REDZONE
            && (after == bounds.end || shadow.mark_at(after)? == HEAP_REDZONE);
        Ok(fits.then_some((block, header.is_in_use)))
    }

    fn read_storage(&self, address: u64) -> Result<Option<Storage>, Fault> {
        let Some((shadow, bounds)) = self.surroundings(address) else { return Ok(None) };
        let free = |range| Storage::Free(FreeBlock { range, list: List::Poisoned });
        let mark = shadow.mark_at(address)?;
        Ok(match (mark, self.block_around(address)) {
            (FREED, Ok(Some((block, _)))) => Some(free(block)),
            (FREED | HEAP_REDZONE, _) => Some(free(shadow.run_around(address, bounds)?)),
            _ if shadow.is_redzone(address)? => {
                Some(free(address..address.next_multiple_of(GRANULE)))
            }
            (_, Ok(Some((_, true)))) => Some(Storage::InUse),
            // `free` changes the header before the marks.
            (_, Ok(Some((_, false)))) => Some(Storage::Unchecked(Unchecked::ArenaLocked)),
            (_, Ok(None)) => self.manages(address).then_some(Storage::Unchecked(UNREAD)),
            (_, Err(fault)) => return Err(fault),
        })
    }

    fn gather_free_blocks(&self) -> FreeBlocks {
        let mut free = Unsorted::default();
        let Some(State { shadow, .. }) = self.state() else { return free.sorted() };
        for range in plain_memory(self.space, *shadow) {
            let outcome = shadow.each_run(&range, |run, mark| {
                if !matches!(mark, FREED | HEAP_REDZONE | RETURNED | OUT_OF_SCOPE) {
                    return;
                }
                match free.ranges.last_mut() {
                    Some(last) if last.end == run.start => last.end = run.end,
                    _ => free.ranges.push(run),
                }
            });
            free.is_partial |= outcome.is_err();
        }
        free.sorted()
    }

    fn header_before(&self, piece: &Piece, start: u64) -> Option<Header> {
        let offset = start.wrapping_sub(header::SIZE).wrapping_sub(piece.range().start);
        match piece.bytes().get(offset as usize..).and_then(<[u8]>::first_chunk) {
            Some(bytes) => Header::parse(piece.arch(), bytes),
            // Without its header, an object is not seen to start a block, and stays in doubt.
            None => Header::before(self.space, start).unwrap_or(None),
        }
    }
}

impl Allocator for Asan<'_> {
    fn is_present(&self) -> bool {
        self.state().is_some()
    }

    fn gap(&self) -> Option<Unchecked> {
        if self.is_present() {
            return None;
        }
        let is_loaded = self.space.modules().iter().any(|module| {
            module.name().contains("libasan") || module.name().contains("libclang_rt.asan")
        });
        (is_loaded || Shadow::find(self.space).is_some()).then_some(UNREAD)
    }

    fn regions(&self) -> Vec<Range<u64>> {
        self.state().map(|state| state.regions.clone()).unwrap_or_default()
    }

    fn manages(&self, address: u64) -> bool {
        self.state().is_some_and(|state| {
            ranges::inside(&(address..address.saturating_add(1)), &state.regions).next().is_some()
        })
    }

    fn storage(&self, address: u64) -> Option<Storage> {
        self.read_storage(address).unwrap_or(Some(Storage::Unchecked(UNREAD)))
    }

    fn block_at(&self, address: u64) -> Option<Range<u64>> {
        // `storage` reports a fault. Here it only leaves the bounds unknown.
        self.block_around(address).unwrap_or(None).map(|(block, _)| block)
    }

    fn is_too_slow_to_list(&self) -> bool {
        false
    }

    /// All that the program may not use: redzones and dead locals too.
    fn free_blocks(&self) -> &FreeBlocks {
        self.free_blocks.get_or_init(|| self.gather_free_blocks())
    }

    /// The shadow does not tell a block from a variable, or from the sanitizer's own memory.
    fn add_blocks_in_use(&self, _: &mut Vec<Range<u64>>) -> Result<(), Unchecked> {
        Err(Unchecked::OtherAllocator("AddressSanitizer"))
    }

    fn is_metadata(&self, address: u64) -> bool {
        self.state().is_some_and(|state| state.shadow.contains(address))
    }

    fn place(&self, piece: &Piece, _: &[Option<u64>], hits: &mut [Hit]) {
        let mut free = self.free_blocks().cursor(piece.range().start);
        for hit in hits {
            if free.has_block_ending_at(hit.address)
                && let Some(Header { is_in_use: true, size }) =
                    self.header_before(piece, hit.address)
                && let Ok(usable) = size.try_into()
            {
                hit.placement = Placement::StartsBlock { usable };
            }
        }
    }
}
