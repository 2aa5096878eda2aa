//! Telling from the words around an object how it lies among the chunks.
//!
//! A walk to each object would cost too much. So the word before it is taken for a size field if
//! it can be one, and a walk is made only before an object is called a leftover.

use super::Glibc;
use super::blocks::block_by_free_lists;
use super::chunk::{Chunks, Field, OTHER_ARENA, PREVIOUS_IN_USE};
use crate::debuggee::headers::PAGE;
use crate::heap::{Allocator, Hit, Piece, Placement};

/// `DEFAULT_MMAP_THRESHOLD_MAX` of 64-bit targets: malloc gives a larger block pages of its own.
const MAX_CHUNK_IN_HEAP: u64 = 32 << 20;

/// How many of an object's first words are searched for the size field of another chunk. The
/// smallest block has three words, and the next size field is the fourth.
const WORDS_SEARCHED: u64 = 4;

/// Stands for the usual size of a kind that has none yet. No size field matches it.
const NO_USUAL_SIZE: u64 = u64::MAX;

pub fn place(glibc: &Glibc, piece: &Piece, object_sizes: &[Option<u64>], hits: &mut [Hit]) {
    let chunks = glibc.chunks();
    let word = chunks.word;
    let surroundings = Surroundings { glibc, chunks, piece };
    let mut free = glibc.free_blocks().cursor(piece.range().start.saturating_sub(word));
    // The smallest chunk that each kind has started. It is learnt anew in each piece, so that no
    // answer depends on which pieces a thread has had before.
    let mut usual_sizes = vec![NO_USUAL_SIZE; object_sizes.len()];

    for hit in hits {
        let field_address = hit.address.wrapping_sub(word);
        let usual_size = &mut usual_sizes[hit.kind];

        // Nearly every object has a chunk like the others of its class, whose flag agrees with
        // whether a free chunk comes before it.
        if let Ok(field) = piece.word(field_address)
            && field & !(OTHER_ARENA | PREVIOUS_IN_USE) == *usual_size
            && (field & PREVIOUS_IN_USE != 0 || free.has_block_ending_at(field_address))
        {
            hit.placement = Placement::StartsUsualBlock;
            continue;
        }

        match surroundings.placement(hit.address, object_sizes[hit.kind]) {
            Placement::Inside => {}
            placement => hit.placement = placement,
        }
        if let Placement::StartsBlock { usable } = hit.placement {
            *usual_size = (u64::from(usable) + word).min(*usual_size);
        }
    }
}

struct Surroundings<'a, 'space> {
    glibc: &'a Glibc<'space>,
    chunks: &'a Chunks<'space>,
    piece: &'a Piece<'a>,
}

/// What may be the header of a chunk.
struct Header {
    chunk: u64,
    size: u64,
    is_previous_in_use: bool,
}

impl Header {
    fn end(&self) -> u64 {
        self.chunk.wrapping_add(self.size)
    }
}

impl Surroundings<'_, '_> {
    #[inline(never)]
    fn placement(&self, start: u64, object_size: Option<u64>) -> Placement {
        let header = self.header_before(start);
        let is_in_former_chunk = header.as_ref().is_some_and(|header| {
            self.looks_stale(header, object_size) && self.is_inside_block(start)
        });
        if is_in_former_chunk || object_size.is_some_and(|size| self.overruns(start, size)) {
            return Placement::Leftover;
        }

        let Some(header) = header else { return Placement::Inside };
        let usable = header.size - self.chunks.word;
        if header.size < MAX_CHUNK_IN_HEAP
            && usable >= object_size.unwrap_or(0)
            && self.is_followed(&header)
        {
            Placement::StartsBlock { usable: usable as u32 }
        } else {
            Placement::Inside
        }
    }

    /// The header of a block that starts here, if the word before can be read and can be one.
    #[inline(always)]
    fn header_before(&self, start: u64) -> Option<Header> {
        let chunks = self.chunks;
        let chunk = chunks.of_block(start);
        if !chunks.is_aligned(chunk) {
            return None;
        }
        let field = self.piece.word(start.wrapping_sub(chunks.word)).ok()?;
        let size = chunks.size_in(field)?;
        Some(Header { chunk, size, is_previous_in_use: field & PREVIOUS_IN_USE != 0 })
    }

    /// A member or a neighbour can hold what looks like a size field, but hardly the next too.
    fn is_followed(&self, header: &Header) -> bool {
        let next = self.header_before(self.chunks.block_start(header.end()));
        next.is_some_and(|next| next.size < MAX_CHUNK_IN_HEAP) || self.is_top(header.end())
    }

    fn is_top(&self, chunk: u64) -> bool {
        self.glibc.arenas().iter().any(|arena| arena.top.start == chunk)
    }

    /// Whether a header looks like that of a chunk that was freed, merged into the one before,
    /// and then handed out as part of a larger one. Members can hold such numbers too, so all
    /// must fit.
    fn looks_stale(&self, header: &Header, object_size: Option<u64>) -> bool {
        let chunks = self.chunks;
        let end = header.end();
        if header.is_previous_in_use {
            // It became the top chunk first, and still has the size that it had then.
            return end.is_multiple_of(PAGE)
                && self.glibc.arenas().iter().any(|arena| arena.top.end == end);
        }

        let Some(previous_size) = chunks.field(header.chunk, Field::PreviousSize) else {
            return false;
        };
        let fits = match object_size {
            // malloc adds the size field, and any remainder that is too small to be a chunk.
            Some(size) => header
                .size
                .checked_sub(size.saturating_add(chunks.word))
                .is_some_and(|spare| spare < chunks.smallest()),
            None => chunks.size(header.chunk.wrapping_sub(previous_size)).is_some(),
        };
        fits && chunks.size_in(previous_size) == Some(previous_size) && chunks.size(end).is_some()
    }

    /// Whether a walk shows that no block starts here.
    fn is_inside_block(&self, start: u64) -> bool {
        block_by_free_lists(self.glibc, start).is_some_and(|block| block.start != start)
    }

    /// Whether an object runs past the end of its block, as when its old chunk has been split.
    #[inline]
    fn overruns(&self, start: u64, size: u64) -> bool {
        let word = self.chunks.word;
        let mut offsets =
            (1..WORDS_SEARCHED).map(|index| index * word).take_while(|offset| *offset < size);

        offsets.any(|offset| self.is_size_field_after_used_chunk(start.wrapping_add(offset)))
            && block_by_free_lists(self.glibc, start)
                .is_some_and(|block| block.end < start.saturating_add(size))
    }

    #[inline(always)]
    fn is_size_field_after_used_chunk(&self, address: u64) -> bool {
        let chunks = self.chunks;
        self.header_before(address.wrapping_add(chunks.word)).is_some_and(|header| {
            header.is_previous_in_use
                && (self.is_top(header.chunk) || chunks.size(header.end()).is_some())
        })
    }
}
