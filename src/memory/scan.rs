//! One pass over all the memory that can hold objects, on all cores.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Memory;
use crate::debuggee::headers::PAGE;
use crate::debuggee::{Arch, Mapping};
use crate::host::progress::Progress;
use crate::image::AddressSpace;
use crate::locked;

/// Small enough to stay in the cache after it is copied from a process.
const PIECE: u64 = 512 << 10;

/// Runs of 64 words that are marked before their hits are visited, while they are in the cache.
const MARKED_RUNS: usize = 4;

/// A piece of memory, with quick access to the words in it.
pub struct Piece<'a> {
    space: &'a AddressSpace,
    arch: Arch,
    pub start: u64,
    pub bytes: &'a [u8],
}

impl Piece<'_> {
    /// Any word, as stored; 0 if it cannot be read.
    #[inline(always)]
    pub fn word(&self, address: u64) -> u64 {
        match self
            .bytes
            .get(address.wrapping_sub(self.start) as usize..)
            .and_then(<[u8]>::first_chunk)
        {
            Some(bytes) if self.arch.word == 8 && !self.arch.big_endian => {
                u64::from_le_bytes(*bytes)
            }
            Some(bytes) => self.arch.unsigned(&bytes[..self.arch.word as usize]),
            None => self.space.word(address).unwrap_or(0),
        }
    }

    /// Calls `visit` with the address and value of each pointer into one of two ranges.
    #[inline]
    pub fn each_pointer(&self, ranges: &[Range<u64>; 2], visit: impl FnMut(u64, u64)) {
        let arch = self.arch;
        let mask = arch.untagged(u64::MAX);
        match (arch.word, arch.big_endian) {
            (8, false) => self.each_as(|bytes| u64::from_le_bytes(bytes) & mask, ranges, visit),
            (8, true) => self.each_as(u64::from_be_bytes, ranges, visit),
            _ => self.each_as(|bytes: [u8; 4]| arch.unsigned(&bytes), ranges, visit),
        }
    }

    #[inline]
    fn each_as<const N: usize>(
        &self,
        decode: impl Fn([u8; N]) -> u64,
        ranges: &[Range<u64>; 2],
        mut visit: impl FnMut(u64, u64),
    ) {
        let [(low, low_size), (high, high_size)] =
            ranges.clone().map(|it| (it.start.max(1), it.end.saturating_sub(it.start.max(1))));
        let (runs, rest) = self.bytes.as_chunks::<N>().0.as_chunks::<64>();
        let is_hit = |word: &[u8; N]| {
            let value = decode(*word);
            (value.wrapping_sub(low) < low_size) | (value.wrapping_sub(high) < high_size)
        };

        // The last few words make a run with zeros, which are no hits.
        let last = [std::array::from_fn(|index| rest.get(index).copied().unwrap_or([0; N]))];
        let mut start = self.start;
        for runs in runs.chunks(MARKED_RUNS).chain([&last[..]]) {
            let marks = mark(runs, is_hit);
            for (words, mut marks) in runs.iter().zip(marks) {
                while marks != 0 {
                    let index = marks.trailing_zeros() as usize % 64;
                    marks &= marks - 1;
                    visit(start + (index * N) as u64, decode(words[index]));
                }
                start = start.wrapping_add((64 * N) as u64);
            }
        }
    }
}

/// Gives each run a bit for each hit. With no branch in it, this keeps up with memory.
#[inline]
fn mark<W>(runs: &[[W; 64]], is_hit: impl Fn(&W) -> bool) -> [u64; MARKED_RUNS] {
    #[inline(always)]
    fn portable<W>(runs: &[[W; 64]], is_hit: impl Fn(&W) -> bool) -> [u64; MARKED_RUNS] {
        let mut marks = [0; MARKED_RUNS];
        for (run, marks) in runs.iter().zip(&mut marks) {
            for (index, word) in run.iter().enumerate() {
                *marks |= u64::from(is_hit(word)) << index;
            }
        }
        marks
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<W>(runs: &[[W; 64]], is_hit: impl Fn(&W) -> bool) -> [u64; MARKED_RUNS] {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            // The processor does not read ahead across pages by itself.
            for line in (0..size_of_val(runs)).step_by(64) {
                _mm_prefetch::<_MM_HINT_T1>(
                    runs.as_ptr().cast::<i8>().wrapping_add(line + 2 * PAGE as usize),
                );
            }
            portable(runs, is_hit)
        }
        // SAFETY: this processor has AVX2.
        return unsafe { wide(runs, is_hit) };
    }
    portable(runs, is_hit)
}

impl Memory<'_> {
    fn regions(&self) -> Vec<Range<u64>> {
        let (space, mappings) = (self.space, self.space.debuggee().mappings());
        // A mapped data file or device holds no vptrs, and may be vast or act when it is read.
        let can_hold_objects = |it: &&Mapping| {
            let is_memory = |path: &std::path::Path| {
                ["/dev/zero", "/memfd:", "/anon_hugepage", "/SYSV"]
                    .iter()
                    .any(|it| path.to_string_lossy().starts_with(it))
            };
            it.readable
                && it.writable
                && (it.file.as_ref().is_none_or(|file| is_memory(&file.path))
                    || space.module_at(it.range.start).is_some())
        };
        let mut regions: Vec<_> =
            mappings.iter().filter(can_hold_objects).map(|it| it.range.clone()).collect();
        if mappings.is_empty() {
            let segments = space.modules().iter().flat_map(|module| module.writable_segments());
            regions.extend(segments.chain(self.heap.ranges()));
        } else {
            let constants = space.modules().iter().flat_map(|module| module.vtable_ranges());
            regions.extend(
                constants.filter(|it| space.mapping_at(it.start).is_some_and(|it| !it.writable)),
            );
        }
        let word = space.arch().word;
        regions
            .iter_mut()
            .for_each(|it| it.start = it.start.checked_next_multiple_of(word).unwrap_or(it.end));
        regions.retain(|range| !range.is_empty());
        regions.sort_by_key(|range| range.start);
        regions
    }

    /// Gives each thread a state from `start`, and its pieces in address order. Returns the
    /// states, and how many bytes could not be read.
    pub fn scan<T: Send>(
        &self,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &Piece) + Sync,
    ) -> (Vec<T>, u64) {
        let (space, regions) = (self.space, self.regions());
        let size = |ranges: &[Range<u64>]| {
            ranges.iter().fold(0u64, |sum, it| sum.saturating_add(it.end.saturating_sub(it.start)))
        };
        let in_file = |range: &Range<u64>| {
            space.module_at(range.start).is_some_and(|it| it.file_holds(range))
        };
        let held: Vec<_> = regions
            .iter()
            .flat_map(|it| {
                if in_file(it) { vec![it.clone()] } else { space.debuggee().held(it.clone()) }
            })
            .collect();
        // A dump leaves out mappings that were never written, but malloc's heaps have been.
        let in_heaps = self.heap.ranges().filter(|_| space.debuggee().is_dump());
        let absent = in_heaps
            .map(|it| {
                it.end.saturating_sub(it.start).saturating_sub(size(&space.debuggee().held(it)))
            })
            .fold(0, u64::saturating_add);
        let split = |range: &Range<u64>| {
            let end = range.end;
            range
                .clone()
                .step_by(PIECE as usize)
                .map(move |at| at..end.min(at.saturating_add(PIECE)))
        };
        let pieces = Mutex::new(held.iter().flat_map(split));
        let next_piece = || locked(&pieces).next();
        let (unread, progress) = (AtomicU64::new(absent), Progress::new("Scanning", size(&held)));
        let work = || {
            let (mut state, mut buffer) = (start(), Vec::new());
            while let Some(range) = next_piece() {
                let length = (range.end - range.start) as usize;
                if let Some(bytes) =
                    space.debuggee().borrow(range.start).and_then(|it| it.get(..length))
                {
                    visit(
                        &mut state,
                        &Piece { space, arch: space.arch(), start: range.start, bytes },
                    );
                } else {
                    buffer.resize(length, 0);
                    let step = if space.read(range.start, &mut buffer).is_ok() {
                        length
                    } else {
                        PAGE as usize
                    };
                    for (start, bytes) in (range.start..).step_by(step).zip(buffer.chunks_mut(step))
                    {
                        match step == length && length > PAGE as usize
                            || space.read(start, bytes).is_ok()
                        {
                            true => visit(
                                &mut state,
                                &Piece { space, arch: space.arch(), start, bytes },
                            ),
                            false => _ = unread.fetch_add(bytes.len() as u64, Ordering::Relaxed),
                        }
                    }
                }
                progress.advance(length as u64);
            }
            state
        };
        // Not rayon's threads: a visit may wait for debug info that those are reading.
        let states = std::thread::scope(|scope| {
            let others: Vec<_> =
                (1..rayon::current_num_threads()).map(|_| scope.spawn(work)).collect();
            let own = work();
            others
                .into_iter()
                .map(|it| it.join().expect("a scan does not panic"))
                .chain([own])
                .collect()
        });
        (states, unread.into_inner())
    }
}
