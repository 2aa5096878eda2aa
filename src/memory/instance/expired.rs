//! Objects that their last `shared_ptr` has destroyed, in storage that `weak_ptr`s keep.
//!
//! A control block nearby is not enough: a pool can put a live object right behind it. So a
//! block's reach must be shown by debug info, by its heap block, or by the class that it names.

use std::cell::Cell;
use std::ops::Range;

use super::may_be_vptr;
use crate::abi::{Program, VtablePrefix};
use crate::debuggee::Fault;
use crate::runtime::control_block::{
    ControlBlock, Payload, distances_to_counts, expired_counts_at,
};

/// How far before an object a scan looks at every word. It does so for each member and element.
const SCAN_REACH: u64 = 128;
/// The same for a question about one address.
const REACH: u64 = 4 << 10;
/// The greatest `alignas` that is looked past: that of the largest ordinary pages.
const MAX_ALIGNMENT: u64 = 64 << 10;

/// A program's own `operator new` may put a header of up to this size before each object.
const MAX_NEW_HEADER: u64 = 32;
/// An allocator with state is mostly a pointer or two.
const USUAL_ALLOCATOR_WORDS: u64 = 2;

/// Stands for a word that cannot be read. It is no vptr, and says that there is an owner.
const UNREADABLE: u64 = u64::MAX >> 1;

/// Whether an object lies in an expired block that starts shortly before it. `word_at` reads the
/// words there. [`expired_storage_at`] looks further.
#[inline]
pub fn has_expired(program: &Program, top: u64, word_at: impl Fn(u64) -> u64) -> bool {
    let search = Search { program, address: top, heap_block: None, word_at };
    search.before(SCAN_REACH, 0).is_some()
}

/// The start of the destroyed object or array around an address. `heap_block` is the block that
/// the address is in. It is an error if none is found, and words that might tell are not dumped.
pub fn expired_storage_at(
    program: &Program,
    address: u64,
    heap_block: Option<&Range<u64>>,
) -> Result<Option<u64>, Fault> {
    let space = &program.space;
    let mapping = space.mapping_at(address).map(|mapping| &mapping.range);
    let bounds = heap_block.or(mapping).cloned().unwrap_or(0..u64::MAX);

    let lacks_words = Cell::new(false);
    let word_at = |place| {
        if !bounds.contains(&place) {
            return UNREADABLE;
        }
        space.word(place).unwrap_or_else(|fault| {
            lacks_words.set(lacks_words.get() || (fault == Fault::NotDumped && place < address));
            UNREADABLE
        })
    };
    let search = Search { program, address, heap_block, word_at };
    let found = search
        .at_start_of_heap_block()
        .or_else(|| search.before(REACH, bounds.start))
        .or_else(|| search.after(bounds.end));
    if found.is_none() && lacks_words.get() { Err(Fault::NotDumped) } else { Ok(found) }
}

/// A search for the control block of one address. Each step gives the start of the dead storage.
struct Search<'a, Reader> {
    program: &'a Program,
    address: u64,
    heap_block: Option<&'a Range<u64>>,
    word_at: Reader,
}

impl<Reader: Fn(u64) -> u64> Search<'_, Reader> {
    fn at_start_of_heap_block(&self) -> Option<u64> {
        let start = self.heap_block?.start;
        if start == self.address { None } else { self.with_block_at(start) }
    }

    /// Tries each word within `reach`, and then the places that the object's alignment points to.
    #[inline(always)]
    fn before(&self, reach: u64, floor: u64) -> Option<u64> {
        let word = self.program.space.arch().word;
        let aligned = self.address & !(word - 1);
        let lowest = aligned.saturating_sub(reach).max(floor);
        let mut counts = aligned;
        while counts > lowest {
            counts = counts.saturating_sub(word);
            if let Some(start) = self.with_counts_at(counts) {
                return Some(start);
            }
        }

        // The header is padded to the alignment, and so is an allocator that has state.
        let mut alignment = reach;
        while alignment <= MAX_ALIGNMENT && aligned & (alignment - 1) == 0 {
            for padding in [alignment, 2 * alignment] {
                let counts = aligned.wrapping_sub(padding).wrapping_add(word);
                if let Some(start) = self.with_counts_at(counts) {
                    return Some(start);
                }
            }
            alignment *= 2;
        }
        None
    }

    /// Looks for the block that follows an array: soon after the address, or where its heap block
    /// ends.
    fn after(&self, end: u64) -> Option<u64> {
        let word = self.program.space.arch().word;
        let aligned = self.address & !(word - 1);
        let near = aligned..end.min(aligned.saturating_add(REACH));
        let tail = match self.heap_block {
            Some(_) => near.end.max(end.saturating_sub(REACH))..end,
            None => 0..0,
        };
        let mut places = near.step_by(word as usize).chain(tail.step_by(word as usize));
        places.find_map(|counts| self.with_counts_at(counts))
    }

    #[inline(always)]
    fn with_counts_at(&self, counts: u64) -> Option<u64> {
        let arch = self.program.space.arch();
        let library = expired_counts_at(arch, counts, &self.word_at)?;
        distances_to_counts(arch, library)
            .find_map(|distance| self.with_block_at(counts.wrapping_sub(distance)))
    }

    #[inline(never)]
    fn with_block_at(&self, start: u64) -> Option<u64> {
        let arch = self.program.space.arch();
        // The elements of an array are common neighbours, and are told without a look at them.
        let vptr = (self.word_at)(start);
        if vptr == (self.word_at)(self.address) {
            return None;
        }
        let prefix = self.probe(vptr)?;
        let block = ControlBlock::of_class(prefix.class.name.as_deref()?)?;
        if !block.has_expired(arch, start, &self.word_at) || self.is_left_over(&block, start) {
            return None;
        }

        if block.payload == Payload::ArrayBefore {
            let array = block.array_start(arch, start, &self.word_at)?;
            return (array..start).contains(&self.address).then_some(array);
        }
        let payload = start.checked_add(block.header_size(arch))?;
        (self.address >= payload && self.reaches(&block, &prefix, start)).then_some(payload)
    }

    /// A block from `operator new` that lies deep within a heap block is what an earlier one left.
    fn is_left_over(&self, block: &ControlBlock, start: u64) -> bool {
        block.may_be_given_up()
            && block.has_standard_allocator()
            && self.heap_block.is_some_and(|heap| start.saturating_sub(heap.start) > MAX_NEW_HEADER)
    }

    /// Whether the block at `start` is shown to extend to the address, which follows its header.
    fn reaches(&self, block: &ControlBlock, prefix: &VtablePrefix, start: u64) -> bool {
        let offset = self.address - start;
        // Even an empty object takes up a byte.
        if offset == block.header_size(self.program.space.arch()) {
            return true;
        }
        let size = self.size_of(prefix);
        let is_within_size = size.is_some_and(|size| offset < size);
        if block.payload == Payload::Member && size.is_some() && !is_within_size {
            return false;
        }

        if let Some(heap_block) = self.heap_block
            && block.has_standard_allocator()
            && heap_block.start == start
        {
            return true;
        }
        is_within_size || self.is_padded_payload(block, start)
    }

    /// Whether an object of the class that the block names lies where only its alignment or an
    /// allocator's state would put it, with no other object before it.
    fn is_padded_payload(&self, block: &ControlBlock, start: u64) -> bool {
        let arch = self.program.space.arch();
        let Some(object) = self.probe((self.word_at)(self.address)) else { return false };
        if !object.class.name.as_deref().is_some_and(|class| block.is_for(class)) {
            return false;
        }
        let payload = start + block.header_size(arch);
        let mut padding = (payload..self.address).step_by(arch.word as usize);
        let offset = self.address - start;
        let is_aligned = offset.is_power_of_two() && start.is_multiple_of(offset);
        let may_be_state = !block.has_standard_allocator()
            && self.address - payload <= USUAL_ALLOCATOR_WORDS * arch.word;
        (is_aligned || may_be_state)
            && !padding.any(|place| self.probe((self.word_at)(place)).is_some())
    }

    fn size_of(&self, prefix: &VtablePrefix) -> Option<u64> {
        // Why a layout is refused has been logged, and leaves only the size unknown.
        let layout = self.program.layout(prefix, None).ok()?;
        self.program.size(&layout)
    }

    /// Most words are not vptrs, and why one is not does not matter here.
    fn probe(&self, word: u64) -> Option<VtablePrefix> {
        if may_be_vptr(self.program, word) { self.program.prefix(word).ok() } else { None }
    }
}
