//! glibc's malloc as [`Heap`] shows it, on heaps that are laid out in memory.

mod blocks;
mod damage;
mod lists;
mod lookalikes;
mod placement;
mod threads;

use crate::debuggee::Arch;
use crate::heap::{FreeBlock, Heap, List, Storage};
use crate::image::AddressSpace;
use crate::testing::{ARM, GlibcBuilder, GlibcVersion, ProgramBuilder, S390X, X86, X86_64};

/// Each has another word size, alignment or byte order.
const ARCHES: [Arch; 4] = [X86_64, X86, ARM, S390X];

/// A request that fits a tcache and a fast bin on every target.
const SMALL: u64 = 40;

fn program_with(arch: Arch, malloc: &GlibcBuilder) -> ProgramBuilder {
    let mut program = ProgramBuilder::new(arch);
    malloc.add_to(&mut program);
    program
}

fn heap_of(space: &AddressSpace) -> Heap<'_> {
    Heap::new(space, |_| Vec::new())
}

/// Allocates small blocks, each followed by one that stays in use.
fn spaced_blocks(malloc: &mut GlibcBuilder, count: usize) -> Vec<u64> {
    let mut blocks = Vec::new();
    for _ in 0..count {
        blocks.push(malloc.allocate(SMALL));
        malloc.allocate(SMALL);
    }
    blocks
}

/// Like [`spaced_blocks`], and frees them. The last is then the first on its list.
fn freed_blocks(malloc: &mut GlibcBuilder, count: usize, list: List) -> Vec<u64> {
    let blocks = spaced_blocks(malloc, count);
    for block in &blocks {
        malloc.free(*block, list);
    }
    blocks
}

fn free_on(list: List, malloc: &GlibcBuilder, block: u64) -> Storage {
    Storage::Free(FreeBlock { range: malloc.usable(block), list })
}
