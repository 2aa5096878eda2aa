//! Where the fields of `struct malloc_state`, an arena, are in each version of glibc.
//!
//! ```text
//! int mutex, flags;
//! int have_fastchunks;                 from 2.27 to 2.42
//! mchunkptr fastbinsY[NFASTBINS];      up to 2.42
//! mchunkptr top, last_remainder;
//! mchunkptr bins[2 * 127];
//! unsigned binmap[4];
//! malloc_state *next, *next_free;
//! size_t attached_threads;             since 2.23, and in Red Hat's 2.17
//! size_t system_mem, max_system_mem;
//! ```

use super::chunk::Chunks;

/// `NBINS - 1`. The first is the unsorted bin.
pub const BINS: u64 = 127;

pub const INT_SIZE: u64 = 4;
/// The offsets of `mutex` and `flags`.
pub const MUTEX_OFFSET: u64 = 0;
pub const FLAGS_OFFSET: u64 = INT_SIZE;
const BINMAP_SIZE: u64 = 4 * INT_SIZE;

/// `NFASTBINS`
const FAST_BINS: u64 = 10;
/// `NFASTBINS` where words have 4 bytes and blocks are aligned to 16, as on i386 since 2.26.
const FAST_BINS_I386: u64 = 11;

/// Each method gives the offset of the field that it is named for.
#[derive(Clone, Copy, Debug)]
pub struct ArenaLayout {
    /// The versions of glibc that have it, for the log.
    pub versions: &'static str,
    word: u64,
    /// The offset of `fastbinsY`.
    pub fast_bins: u64,
    pub fast_bin_count: u64,
    /// `MALLOC_ALIGNMENT` in those versions.
    pub alignment: u64,
    pub has_attached_threads: bool,
    /// Whether it can be that of a version with no tcache, and perhaps no `attached_threads`.
    pub may_be_old: bool,
}

impl ArenaLayout {
    /// Every layout that a target can have, the most common first.
    pub fn candidates(chunks: &Chunks) -> [Self; 4] {
        let word = chunks.word;
        let is_i386 = word == 4 && chunks.alignment == 16;
        let usual_count = if is_i386 { FAST_BINS_I386 } else { FAST_BINS };
        let layout = |versions, leading_ints: u64, fast_bin_count| Self {
            versions,
            word,
            fast_bins: (leading_ints * INT_SIZE).next_multiple_of(word),
            fast_bin_count,
            alignment: chunks.alignment,
            has_attached_threads: true,
            may_be_old: false,
        };
        [
            layout("2.27 to 2.42", 3, usual_count),
            Self { may_be_old: !is_i386, ..layout("up to 2.26", 2, usual_count) },
            Self { may_be_old: true, alignment: 2 * word, ..layout("up to 2.25", 2, FAST_BINS) },
            layout("since 2.43", 2, 0),
        ]
    }

    pub fn top(&self) -> u64 {
        self.fast_bins + self.fast_bin_count * self.word
    }

    /// `bin_at`: a bin poses as a chunk whose `fd` and `bk` are two entries of `bins`. So the
    /// first one starts two words before `bins`, at `top`.
    pub fn bin(&self, index: u64) -> u64 {
        self.top() + 2 * index * self.word
    }

    pub fn binmap(&self) -> u64 {
        let bins = self.top() + 2 * self.word;
        bins + 2 * BINS * self.word
    }

    pub fn next(&self) -> u64 {
        self.binmap() + BINMAP_SIZE
    }

    pub fn attached_threads(&self) -> u64 {
        self.next() + 2 * self.word
    }

    pub fn system_mem(&self) -> u64 {
        self.attached_threads() + if self.has_attached_threads { self.word } else { 0 }
    }

    /// `sizeof (struct malloc_state)`
    pub fn size(&self) -> u64 {
        self.system_mem() + 2 * self.word
    }
}
