//! One `tcache_perthread_struct`. It is a block of its own: an array of counts, and then
//! `entries`, the first link of each size class.

use std::ops::Range;

use crate::heap::glibc::chunk::Chunks;
use crate::heap::glibc::lists::Walk;

/// The size classes that have one size each: `TCACHE_SMALL_BINS`.
pub const SMALL_CLASSES: u64 = 64;
/// `TCACHE_LARGE_BINS`: since glibc 2.42, classes that each have sizes up to twice the last one's.
/// They stay empty unless the tunable `glibc.malloc.tcache_max` is raised.
const LARGE_CLASSES: u64 = 12;

pub struct TcacheLayout {
    /// The versions of glibc that have it, for the log.
    pub versions: &'static str,
    count_size: u64,
    /// Its counts are then `num_slots`, the room that is left.
    has_large_classes: bool,
}

const LAYOUTS: [TcacheLayout; 3] = [
    TcacheLayout { versions: "2.26 to 2.29", count_size: 1, has_large_classes: false },
    TcacheLayout { versions: "2.30 to 2.41", count_size: 2, has_large_classes: false },
    TcacheLayout { versions: "since 2.42", count_size: 2, has_large_classes: true },
];

impl TcacheLayout {
    /// `TCACHE_MAX_BINS`
    fn classes(&self) -> u64 {
        if self.has_large_classes { SMALL_CLASSES + LARGE_CLASSES } else { SMALL_CLASSES }
    }

    fn struct_size(&self, chunks: &Chunks) -> u64 {
        self.classes() * (self.count_size + chunks.word)
    }

    /// The sizes of chunk that malloc may give the struct. It adds a remainder that is too small
    /// to be a chunk, and glibc 2.43 may round the request up twice.
    fn chunk_sizes(&self, chunks: &Chunks) -> Range<u64> {
        let least = (self.struct_size(chunks) + chunks.word).next_multiple_of(chunks.alignment);
        least..least + chunks.alignment + chunks.smallest()
    }
}

/// No version's cache fits in fewer bytes.
pub fn least_size(chunks: &Chunks) -> u64 {
    LAYOUTS[0].struct_size(chunks)
}

/// `csize2tidx`: the class of a chunk, if it is one of the [`SMALL_CLASSES`].
pub fn small_class_of(chunks: &Chunks, size: u64) -> Option<usize> {
    let class = (size - chunks.smallest()) / chunks.alignment;
    (class < SMALL_CLASSES).then_some(class as usize)
}

#[derive(Clone, Copy)]
struct Class {
    /// Its first block, or null.
    entry: u64,
    count: u64,
}

pub struct Tcache {
    /// Of the struct itself.
    pub range: Range<u64>,
    pub layout: &'static TcacheLayout,
    classes: Vec<Class>,
}

impl Tcache {
    /// Reads a block as a cache, if it has the size of one and is at hand. That it is one, only
    /// what points at it can show.
    pub fn read(chunks: &Chunks, block: u64) -> Option<Self> {
        let size = chunks.size(chunks.of_block(block))?;
        let layout = LAYOUTS.iter().find(|layout| layout.chunk_sizes(chunks).contains(&size))?;
        let mut bytes = vec![0; layout.struct_size(chunks) as usize];
        chunks.space.read(block, &mut bytes).ok()?;

        let arch = chunks.space.arch();
        let (counts, entries) = bytes.split_at((layout.classes() * layout.count_size) as usize);
        let counts = counts.chunks(layout.count_size as usize).map(|count| arch.unsigned(count));
        let classes = arch.words(entries).zip(counts).map(|(entry, count)| Class { entry, count });
        Some(Self { range: block..block + bytes.len() as u64, layout, classes: classes.collect() })
    }

    pub fn has_large_classes(&self) -> bool {
        self.layout.has_large_classes
    }

    /// The classes that have chunks.
    pub fn filled_classes(&self) -> impl Iterator<Item = usize> {
        (0..self.classes.len()).filter(|class| self.classes[*class].entry != 0)
    }

    pub fn list<'a>(&self, chunks: &'a Chunks, class: usize) -> Walk<'a> {
        let Class { entry, count } = self.classes[class];
        if class as u64 >= SMALL_CLASSES {
            Walk::large_tcache(chunks, entry)
        } else if self.has_large_classes() {
            Walk::mangled_tcache(chunks, entry)
        } else {
            Walk::counted_tcache(chunks, entry, count)
        }
    }

    /// Whether just the classes with a count have an entry, as up to glibc 2.41.
    pub fn has_matching_counts(&self) -> bool {
        !self.has_large_classes()
            && self.classes.iter().all(|class| (class.count == 0) == (class.entry == 0))
    }

    /// Whether its counts are those of glibc 2.42 or later, where each empty class has the same
    /// room. An overflow from the block before may have spoilt some, so a majority is enough.
    pub fn has_equal_room(&self) -> bool {
        let empty = || self.classes.iter().filter(|class| class.entry == 0);
        let Some(room) = empty().next_back().map(|class| class.count) else {
            return self.has_large_classes();
        };
        let agreeing = empty().filter(|class| class.count == room).count();
        self.has_large_classes() && room != 0 && 2 * agreeing > empty().count()
    }
}
