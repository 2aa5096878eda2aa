//! Picking out the pointers into some ranges, as fast as memory can be read.

use std::ops::Range;

use crate::heap::Piece;

/// Words are tested in runs, each of which gives one `u64` of marks.
const RUN: usize = u64::BITS as usize;

/// Runs that are marked before their hits are visited, while they are still in the cache.
const RUNS_AT_ONCE: usize = 4;

/// Calls `visit` with the address and the untagged value of each pointer into one of two ranges,
/// in address order.
#[inline]
pub fn each_pointer(piece: &Piece, targets: &[Range<u64>; 2], visit: impl FnMut(u64, u64)) {
    let arch = piece.arch();
    if arch.word == 4 {
        each_decoded(piece, targets, |bytes: [u8; 4]| arch.unsigned(&bytes), visit);
    } else if arch.big_endian {
        each_decoded(piece, targets, u64::from_be_bytes, visit);
    } else {
        let address_bits = arch.untagged(u64::MAX);
        each_decoded(piece, targets, |bytes| u64::from_le_bytes(bytes) & address_bits, visit);
    }
}

/// A range without null, in the form that takes one comparison to test.
#[derive(Clone, Copy)]
struct Target {
    start: u64,
    size: u64,
}

impl Target {
    fn new(range: &Range<u64>) -> Self {
        let start = range.start.max(1);
        Self { start, size: range.end.saturating_sub(start) }
    }

    #[inline(always)]
    fn contains(self, value: u64) -> bool {
        value.wrapping_sub(self.start) < self.size
    }
}

#[inline]
fn each_decoded<const WORD: usize>(
    piece: &Piece,
    targets: &[Range<u64>; 2],
    decode: impl Fn([u8; WORD]) -> u64,
    mut visit: impl FnMut(u64, u64),
) {
    let [low, high] = targets.each_ref().map(Target::new);
    let is_hit = |word: &[u8; WORD]| {
        let value = decode(*word);
        low.contains(value) | high.contains(value)
    };

    let (words, _) = piece.bytes().as_chunks::<WORD>();
    let (whole_runs, rest) = words.as_chunks::<RUN>();
    // The last few words make a run with zeros, which are no hits.
    let mut last_run = [[0; WORD]; RUN];
    last_run[..rest.len()].copy_from_slice(rest);

    let mut run_start = piece.range().start;
    for runs in whole_runs.chunks(RUNS_AT_ONCE).chain([std::slice::from_ref(&last_run)]) {
        for (run, mut marks) in runs.iter().zip(mark(runs, is_hit)) {
            while marks != 0 {
                // The remainder changes nothing, but spares a bounds check.
                let index = marks.trailing_zeros() as usize % RUN;
                marks &= marks - 1;
                visit(run_start + (index * WORD) as u64, decode(run[index]));
            }
            run_start = run_start.wrapping_add((RUN * WORD) as u64);
        }
    }
}

/// Gives each run a bit for each hit.
#[inline]
fn mark<Word>(runs: &[[Word; RUN]], is_hit: impl Fn(&Word) -> bool) -> [u64; RUNS_AT_ONCE] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: this processor has AVX2.
        return unsafe { mark_with_avx2(runs, is_hit) };
    }
    mark_portably(runs, is_hit)
}

/// With no branch in it, this is vectorised and keeps up with memory.
#[inline(always)]
fn mark_portably<Word>(
    runs: &[[Word; RUN]],
    is_hit: impl Fn(&Word) -> bool,
) -> [u64; RUNS_AT_ONCE] {
    let mut all_marks = [0; RUNS_AT_ONCE];
    for (run, marks) in runs.iter().zip(&mut all_marks) {
        for (index, word) in run.iter().enumerate() {
            *marks |= u64::from(is_hit(word)) << index;
        }
    }
    all_marks
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn mark_with_avx2<Word>(
    runs: &[[Word; RUN]],
    is_hit: impl Fn(&Word) -> bool,
) -> [u64; RUNS_AT_ONCE] {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

    const CACHE_LINE: usize = 64;
    /// Two pages. The processor does not read ahead across pages by itself.
    const READ_AHEAD: usize = 8 << 10;

    let ahead = runs.as_ptr().cast::<i8>().wrapping_add(READ_AHEAD);
    for offset in (0..size_of_val(runs)).step_by(CACHE_LINE) {
        _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(offset));
    }
    mark_portably(runs, is_hit)
}
