//! Describing a heap of glibc's malloc.
//!
//! ```text
//! let mut heap = GlibcBuilder::new(X86_64);
//! let kept = heap.allocate(24);
//! let gone = heap.allocate(24);
//! heap.free(gone, List::Tcache);
//! program.write_word(gone, vptr);  // before `add_to`, so that the list's link overwrites it
//! heap.add_to(&mut program);
//! ```
//!
//! The offsets here are written out on their own, so that they check those of `heap::glibc`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Access, ProgramBuilder};
use crate::debuggee::{Arch, Cpu};
use crate::heap::List;

const PAGE: u64 = 4096;
const PREV_INUSE: u64 = 1;
const IS_MMAPPED: u64 = 2;
const BINS: u64 = 127;

/// The least free space at the top of the heap.
const TOP_PAD: u64 = 2 * PAGE;
/// Any value will do for `tcache_key`, which is random.
const TCACHE_KEY: u64 = 0x5eed_1e55;
/// `TCACHE_FILL_COUNT`
const TCACHE_COUNT: u64 = 7;

/// The versions that differ in a struct or in their links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GlibcVersion {
    /// Has no `attached_threads`.
    V2_17,
    /// Has no tcache, and aligns blocks to 8 bytes on i386.
    V2_25,
    /// Has no `have_fastchunks`, and counts of one byte in its tcache.
    V2_26,
    /// Has plain links.
    V2_31,
    /// Has mangled links.
    V2_36,
    /// Has 76 classes in its tcache, whose counts are of the room left.
    V2_42,
    /// Has no fast bins, shorter mapped chunks, and another place for the variable `tcache`.
    V2_43,
}

impl GlibcVersion {
    pub const ALL: [Self; 7] =
        [Self::V2_17, Self::V2_25, Self::V2_26, Self::V2_31, Self::V2_36, Self::V2_42, Self::V2_43];
}

#[derive(Clone, Copy)]
struct Chunk {
    address: u64,
    size: u64,
    list: Option<List>,
}

/// A main arena, and the thread-local data of its threads, which are not listed.
/// Blocks lie in the order of the calls, and are never reused.
#[derive(Clone)]
pub struct GlibcBuilder {
    arch: Arch,
    version: GlibcVersion,
    /// In address order.
    chunks: Vec<Chunk>,
    /// In the order in which they were freed.
    freed: Vec<Chunk>,
    mapped: Vec<Range<u64>>,
    /// The tcache of each thread, or null. Blocks are freed to the last one's.
    tcaches: Vec<u64>,
}

impl GlibcBuilder {
    /// The builder takes the addresses from here to 0x7000_0000.
    pub const HEAP_START: u64 = 0x6000_0000;
    const MAPPED_START: u64 = 0x6800_0000;
    const THREADS_START: u64 = 0x6e00_0000;
    const LIBC_DATA: Range<u64> = 0x6f00_0000..0x6f00_1000;
    pub const MAIN_ARENA: u64 = Self::LIBC_DATA.start + 0x100;

    pub fn new(arch: Arch) -> Self {
        Self::of_version(arch, GlibcVersion::V2_36)
    }

    pub fn of_version(arch: Arch, version: GlibcVersion) -> Self {
        let mut heap = Self::without_threads(arch, version);
        let has_tcache = version >= GlibcVersion::V2_26;
        let tcache = if has_tcache { heap.allocate(heap.tcache_size()) } else { 0 };
        heap.add_thread(tcache);
        heap
    }

    pub fn without_threads(arch: Arch, version: GlibcVersion) -> Self {
        Self {
            arch,
            version,
            chunks: Vec::new(),
            freed: Vec::new(),
            mapped: Vec::new(),
            tcaches: Vec::new(),
        }
    }

    /// Adds a thread whose cache is this block, or that has none. Returns its thread pointer.
    pub fn add_thread(&mut self, tcache: u64) -> u64 {
        self.tcaches.push(tcache);
        Self::thread_pointer(self.tcaches.len() - 1)
    }

    /// It is in the middle of the page that has the thread's data.
    pub fn thread_pointer(thread: usize) -> u64 {
        Self::THREADS_START + thread as u64 * 2 * PAGE + PAGE / 2
    }

    /// `sizeof (tcache_perthread_struct)`
    pub fn tcache_size(&self) -> u64 {
        self.tcache_classes() * (self.tcache_count_size() + self.arch.word)
    }

    /// What `malloc(size)` returns.
    pub fn allocate(&mut self, size: u64) -> u64 {
        let word = self.arch.word;
        let address = self.top();
        let size = (size + word).max(4 * word).next_multiple_of(self.alignment());
        self.chunks.push(Chunk { address, size, list: None });
        address + 2 * word
    }

    /// What `malloc(size)` returns for a block that gets pages of its own.
    pub fn allocate_mapped(&mut self, size: u64) -> u64 {
        let start = self.mapped.last().map_or(Self::MAPPED_START, |pages| pages.end);
        self.mapped.push(start..start + (size + self.alignment()).next_multiple_of(PAGE));
        start + self.alignment()
    }

    /// Puts a block at the head of a list. Neighbours are not merged.
    pub fn free(&mut self, block: u64, list: List) -> &mut Self {
        assert!(list != List::Top, "the top is what has not been allocated; see `top_block`");
        let index = self.index_of(block);
        self.chunks[index].list = Some(list);
        self.freed.push(self.chunks[index]);
        self
    }

    /// What `malloc_usable_size` covers, for a block that [`Self::allocate`] returned.
    pub fn usable(&self, block: u64) -> Range<u64> {
        block..block + self.chunks[self.index_of(block)].size - self.arch.word
    }

    /// The free space after the last block.
    pub fn top_block(&self) -> Range<u64> {
        self.top() + 2 * self.arch.word..self.end()
    }

    /// What a link of a tcache or a fast bin holds, if it is stored at `place`.
    pub fn stored_link(&self, place: u64, target: u64) -> u64 {
        if self.version >= GlibcVersion::V2_36 { target ^ (place >> 12) } else { target }
    }

    /// Adds libc and the heap, and writes what malloc and `free` would have. It leaves the other
    /// bytes of blocks alone.
    pub fn add_to(&self, program: &mut ProgramBuilder) {
        program.add_library("libc.so.6", Self::LIBC_DATA.start).writable(Self::LIBC_DATA);
        program.map(Self::HEAP_START..self.end(), Access::ReadWrite);
        self.write_arena(program);
        self.write_headers(program);
        self.write_threads(program);
        self.write_tcache(program);
        self.write_fast_bins(program);
        self.write_unsorted_bin(program);
        self.write_mapped(program);
    }

    fn alignment(&self) -> u64 {
        if self.arch.cpu == Cpu::X86 && self.version >= GlibcVersion::V2_26 {
            16
        } else {
            2 * self.arch.word
        }
    }

    /// What comes before the first chunk of a page, so that its block is aligned.
    fn padding(&self) -> u64 {
        self.alignment() - 2 * self.arch.word
    }

    fn top(&self) -> u64 {
        match self.chunks.last() {
            Some(last) => last.address + last.size,
            None => Self::HEAP_START + self.padding(),
        }
    }

    fn end(&self) -> u64 {
        (self.top() + TOP_PAD).next_multiple_of(PAGE)
    }

    fn index_of(&self, block: u64) -> usize {
        let address = block - 2 * self.arch.word;
        let found = self.chunks.binary_search_by_key(&address, |chunk| chunk.address);
        found.unwrap_or_else(|_| panic!("no block starts at {block:#x}"))
    }

    fn freed_to(&self, list: List) -> impl DoubleEndedIterator<Item = &Chunk> {
        self.freed.iter().filter(move |chunk| chunk.list == Some(list))
    }

    fn tcache_classes(&self) -> u64 {
        if self.version >= GlibcVersion::V2_42 { 76 } else { 64 }
    }

    fn tcache_count_size(&self) -> u64 {
        if self.version == GlibcVersion::V2_26 { 1 } else { 2 }
    }

    /// `csize2tidx`, and beyond its 64 classes `large_csize2tidx`.
    fn tcache_class(&self, size: u64) -> u64 {
        let smallest = 4 * self.arch.word;
        let largest_small = smallest + 63 * self.alignment();
        if size <= largest_small {
            (size - smallest) / self.alignment()
        } else {
            64 + u64::from(size.ilog2() - largest_small.ilog2())
        }
    }

    /// The address of `main_arena.fastbinsY`.
    fn fast_bins_field(&self) -> u64 {
        let offset = match (self.version, self.arch.word) {
            (version, _) if version <= GlibcVersion::V2_26 => 8,
            (GlibcVersion::V2_43, _) => 8,
            (_, 4) => 12,
            _ => 16,
        };
        Self::MAIN_ARENA + offset
    }

    /// The address of `main_arena.top`, which is also the chunk that the unsorted bin poses as.
    pub fn top_field(&self) -> u64 {
        let fast_bins = match (self.version, self.arch.cpu) {
            (GlibcVersion::V2_43, _) => 0,
            (_, Cpu::X86) if self.alignment() == 16 => 11,
            _ => 10,
        };
        self.fast_bins_field() + fast_bins * self.arch.word
    }

    /// Writes an arena whose bins are all empty.
    fn write_arena(&self, program: &mut ProgramBuilder) {
        let word = self.arch.word;
        program.write_word(self.top_field(), self.top());
        for index in 0..BINS {
            let bin = self.top_field() + 2 * index * word;
            program.write_words(bin + 2 * word, &[bin, bin]);
        }

        let binmap = self.top_field() + (2 + 2 * BINS) * word;
        let system_mem = self.end() - Self::HEAP_START;
        // `next`, `next_free`, `attached_threads`, `system_mem` and `max_system_mem`
        let mut fields =
            vec![Self::MAIN_ARENA, 0, self.tcaches.len() as u64, system_mem, system_mem];
        if self.version == GlibcVersion::V2_17 {
            fields.remove(2);
        }
        program.write_words(binmap + 16, &fields);
    }

    /// Writes each thread's control block, its DTV, and libc's thread-local data.
    fn write_threads(&self, program: &mut ProgramBuilder) {
        let word = self.arch.word;
        for (thread, tcache) in self.tcaches.iter().enumerate() {
            let pointer = Self::thread_pointer(thread);
            program.map(pointer - PAGE / 2..pointer + PAGE / 2, Access::ReadWrite);

            let (dtv_field, data) = match self.arch.cpu {
                Cpu::Aarch64 | Cpu::Arm => (pointer, pointer + 0x100),
                _ => (pointer + word, pointer - 0x100),
            };
            let dtv = pointer + 0x400;
            program.write_word(dtv_field, dtv);
            // Its length, its generation, and the first module.
            program.write_words(dtv - 2 * word, &[15, 0, 1, 0, data, 0]);

            let index_of_tcache = if self.version == GlibcVersion::V2_43 { 4 } else { 9 };
            program.write_word(data + index_of_tcache * word, *tcache);
            program.write_word(data + 11 * word, Self::MAIN_ARENA);
        }
    }

    fn write_headers(&self, program: &mut ProgramBuilder) {
        let top = Chunk { address: self.top(), size: self.end() - self.top(), list: None };
        let mut previous_flag = PREV_INUSE;
        for chunk in self.chunks.iter().chain([&top]) {
            program.write_word(chunk.address + self.arch.word, chunk.size | previous_flag);
            previous_flag = PREV_INUSE;
            if chunk.list == Some(List::Bin) {
                program.write_word(chunk.address + chunk.size, chunk.size);
                previous_flag = 0;
            }
        }
    }

    fn write_tcache(&self, program: &mut ProgramBuilder) {
        let word = self.arch.word;
        let mut classes: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for chunk in self.freed_to(List::Tcache) {
            let block = chunk.address + 2 * word;
            let blocks = classes.entry(self.tcache_class(chunk.size)).or_default();
            let next = blocks.last().copied().unwrap_or(0);
            program.write_words(block, &[self.stored_link(block, next), TCACHE_KEY]);
            blocks.push(block);
        }

        let count_size = self.tcache_count_size();
        let counts_room = self.version >= GlibcVersion::V2_42;
        for tcache in self.tcaches.iter().filter(|tcache| counts_room && **tcache != 0) {
            for class in 0..self.tcache_classes() {
                program.write_integer(tcache + class * count_size, count_size, TCACHE_COUNT);
            }
        }

        let counts = self.tcaches.last().copied().unwrap_or(0);
        let entries = counts + self.tcache_classes() * count_size;
        for (class, blocks) in classes {
            assert!(class < self.tcache_classes(), "no class takes the block {:#x}", blocks[0]);
            let length = blocks.len() as u64;
            let count = if counts_room { TCACHE_COUNT.saturating_sub(length) } else { length };
            program.write_integer(counts + class * count_size, count_size, count);
            program.write_word(entries + class * word, blocks[blocks.len() - 1]);
        }
    }

    fn write_fast_bins(&self, program: &mut ProgramBuilder) {
        let word = self.arch.word;
        let mut heads = BTreeMap::new();
        for chunk in self.freed_to(List::FastBin) {
            let head = self.fast_bins_field() + (chunk.size / (2 * word) - 2) * word;
            assert!(head < self.top_field(), "no fast bin takes chunks of {} bytes", chunk.size);

            let block = chunk.address + 2 * word;
            let next = heads.insert(head, chunk.address).unwrap_or(0);
            program.write_word(block, self.stored_link(block, next));
            program.write_word(head, chunk.address);
        }
    }

    fn write_unsorted_bin(&self, program: &mut ProgramBuilder) {
        let word = self.arch.word;
        let mut ring = vec![self.top_field()];
        ring.extend(self.freed_to(List::Bin).rev().map(|chunk| chunk.address));

        for (index, &chunk) in ring.iter().enumerate() {
            let next = ring[(index + 1) % ring.len()];
            program.write_word(chunk + 2 * word, next);
            program.write_word(next + 3 * word, chunk);
        }
    }

    /// They share one mapping, as the kernel joins neighbours.
    fn write_mapped(&self, program: &mut ProgramBuilder) {
        let Some(last) = self.mapped.last() else { return };
        program.map(Self::MAPPED_START..last.end, Access::ReadWrite);
        for pages in &self.mapped {
            let chunk = pages.start + self.padding();
            let unused = if self.version == GlibcVersion::V2_43 { 2 * self.arch.word } else { 0 };
            program
                .write_words(chunk, &[self.padding(), (pages.end - chunk - unused) | IS_MMAPPED]);
        }
    }
}
