//! Reading long free lists in bulk, where each read costs a system call or a message.
//!
//! A list can hop all over a heap. So once it has come to one piece of the heap often enough,
//! that piece is read whole, and whatever could be a listed chunk in it is kept. This is only a
//! cache: what it lacks is read on its own, so no answer depends on it.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use super::chunk::{Chunks, Field};
use super::lists::mangled;

const PIECE_SIZE: u64 = 256 << 10;
/// By then, single reads of fields have cost about as much as the whole piece would.
const READS_BEFORE_LOADING: u32 = 96;
/// Enough for 64 GB of heaps.
const MAX_PIECES: u64 = 1 << 18;
/// 384 MB of [`Fields`]. A list of that many chunks takes two thirds as much to hold.
const MAX_KEPT_CHUNKS: usize = 1 << 24;

/// A chunk's size field and both links.
type Fields = [u64; 3];
const PLACES_PER_GROUP: u64 = u64::BITS as u64;

pub struct Bulk {
    /// In address order.
    heaps: Vec<HeapPieces>,
    kept_chunks: AtomicUsize,
}

struct HeapPieces {
    /// It starts at a chunk, and so does each piece.
    range: Range<u64>,
    pieces: Vec<Piece>,
}

#[derive(Default)]
struct Piece {
    reads: AtomicU32,
    digest: OnceLock<Digest>,
}

/// The chunks that are kept of a piece, by the number of their place in it.
#[derive(Default)]
struct Digest {
    groups: Vec<Group>,
    chunks: Vec<Fields>,
}

/// A row of places where a chunk can start.
struct Group {
    /// A bit for each place, which is set if its chunk is kept.
    kept: u64,
    /// The index of the first of those.
    first: usize,
}

impl Bulk {
    pub fn new(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_by_key(|range| range.start);
        let mut heaps = Vec::new();
        let mut pieces_left = MAX_PIECES;
        for range in ranges {
            let count = range.end.saturating_sub(range.start).div_ceil(PIECE_SIZE).min(pieces_left);
            pieces_left -= count;
            let pieces = (0..count).map(|_| Piece::default()).collect();
            heaps.push(HeapPieces { range, pieces });
        }
        Self { heaps, kept_chunks: AtomicUsize::new(0) }
    }

    /// A chunk's size field or one of its links, if it is kept.
    #[inline]
    pub fn field(&self, chunks: &Chunks, chunk: u64, field: Field) -> Option<u64> {
        let after = self.heaps.partition_point(|heap| heap.range.start <= chunk);
        let heap = self.heaps[..after].last()?;
        let offset = chunk - heap.range.start;
        let piece = heap.pieces.get((offset / PIECE_SIZE) as usize)?;
        if !chunks.is_aligned(chunk) {
            return None;
        }

        let digest = match piece.digest.get() {
            Some(digest) => digest,
            None if piece.reads.fetch_add(1, Ordering::Relaxed) < READS_BEFORE_LOADING => {
                return None;
            }
            None => piece.digest.get_or_init(|| {
                let start = chunk - offset % PIECE_SIZE;
                self.load(chunks, start..heap.range.end.min(start.saturating_add(PIECE_SIZE)))
            }),
        };
        let place = (offset % PIECE_SIZE) >> chunks.alignment.trailing_zeros();
        digest.get(place)?.get((field as usize).checked_sub(Field::Size as usize)?).copied()
    }

    #[cold]
    fn load(&self, chunks: &Chunks, piece: Range<u64>) -> Digest {
        let mut digest = Digest::default();
        if self.kept_chunks.load(Ordering::Relaxed) >= MAX_KEPT_CHUNKS {
            return digest;
        }

        let header_size = chunks.smallest() as usize;
        for part in chunks.space.debuggee().held(piece.clone()) {
            let start = chunks.aligned(part.start.max(piece.start));
            let bytes = chunks.space.bytes(start..part.end.min(piece.end));
            let words = crate::heap::Piece::new(chunks.space, start, &bytes);
            let ends = (header_size..=bytes.len()).step_by(chunks.alignment as usize);

            for chunk in ends.map(|end| start + (end - header_size) as u64) {
                let read = |field| words.word(chunk + field as u64 * chunks.word);
                if let Ok(size) = read(Field::Size)
                    && chunks.size_in(size).is_some()
                    && let Ok(forward) = read(Field::Forward)
                    && self.may_be_link(chunks, chunk, forward)
                    && let Ok(backward) = read(Field::Backward)
                {
                    digest
                        .push((chunk - piece.start) / chunks.alignment, [size, forward, backward]);
                }
            }
        }
        digest.chunks.shrink_to_fit();
        self.kept_chunks.fetch_add(digest.chunks.len(), Ordering::Relaxed);
        digest
    }

    /// All but the last link of a list lead into a heap.
    fn may_be_link(&self, chunks: &Chunks, chunk: u64, link: u64) -> bool {
        let (Some(lowest), Some(highest)) = (self.heaps.first(), self.heaps.last()) else {
            return false;
        };
        let among_heaps = lowest.range.start..highest.range.end;
        among_heaps.contains(&link) || among_heaps.contains(&mangled(chunks, chunk, link))
    }
}

impl Digest {
    /// The places come in ascending order.
    fn push(&mut self, place: u64, fields: Fields) {
        let group = (place / PLACES_PER_GROUP) as usize;
        while self.groups.len() <= group {
            self.groups.push(Group { kept: 0, first: self.chunks.len() });
        }
        self.groups[group].kept |= 1 << (place % PLACES_PER_GROUP);
        self.chunks.push(fields);
    }

    #[inline]
    fn get(&self, place: u64) -> Option<&Fields> {
        let group = self.groups.get((place / PLACES_PER_GROUP) as usize)?;
        let bit = 1 << (place % PLACES_PER_GROUP);
        if group.kept & bit == 0 {
            return None;
        }
        self.chunks.get(group.first + (group.kept & (bit - 1)).count_ones() as usize)
    }
}
