//! Sound free lists.

use super::*;
use crate::heap::Unchecked;
use crate::testing::{Access, GlibcVersion};

const WITH_FAST_BINS: [GlibcVersion; 3] =
    [GlibcVersion::V2_26, GlibcVersion::V2_31, GlibcVersion::V2_36];

fn assert_list_is_read(list: List, version: GlibcVersion) {
    for arch in ARCHES {
        let mut malloc = GlibcBuilder::of_version(arch, version);
        let freed = freed_blocks(&mut malloc, 3, list);
        let space = program_with(arch, &malloc).build();
        let heap = heap_of(&space);
        let case = format!("{list:?} of glibc {version:?} on {:?}", arch.cpu);

        for block in freed {
            let end = malloc.usable(block).end;
            for address in [block, end - 1] {
                assert_eq!(heap.storage(address), free_on(list, &malloc, block), "{case}");
                assert!(heap.free_blocks().contains(address), "{case}: {address:#x} is free");
            }
            let neighbour = end + arch.word;
            assert_eq!(heap.storage(neighbour), Storage::InUse, "{case}");
            assert!(!heap.free_blocks().contains(neighbour), "{case}: {neighbour:#x} is in use");
        }
        assert!(!heap.free_blocks().is_partial, "{case}: no list is damaged");
    }
}

#[test]
fn a_tcache_is_read_in_each_layout_with_plain_and_mangled_links() {
    for version in WITH_FAST_BINS.into_iter().chain([GlibcVersion::V2_43]) {
        assert_list_is_read(List::Tcache, version);
    }
}

#[test]
fn a_fast_bin_is_read_with_plain_and_mangled_links() {
    for version in WITH_FAST_BINS {
        assert_list_is_read(List::FastBin, version);
    }
}

#[test]
fn a_bin_is_read_in_each_layout_of_the_arena() {
    for version in WITH_FAST_BINS.into_iter().chain([GlibcVersion::V2_43]) {
        assert_list_is_read(List::Bin, version);
    }
}

#[test]
fn the_top_is_free_to_the_end_of_the_heap() {
    for arch in ARCHES {
        let malloc = GlibcBuilder::new(arch);
        let space = program_with(arch, &malloc).build();
        let range = malloc.top_block();

        let storage = heap_of(&space).storage(range.end - 1);
        assert_eq!(storage, Storage::Free(FreeBlock { range, list: List::Top }), "{arch:?}");
    }
}

#[test]
fn a_long_bin_is_read_whole_and_searched_from_the_address() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let freed = freed_blocks(&mut malloc, 6000, List::Bin);
    let in_use = malloc.allocate(SMALL);
    let space = program_with(X86_64, &malloc).build();
    let heap = heap_of(&space);

    assert_eq!(heap.storage(freed[0]), free_on(List::Bin, &malloc, freed[0]));
    assert_eq!(heap.storage(in_use), Storage::InUse);
    assert_eq!(freed.iter().find(|block| !heap.free_blocks().contains(**block)), None);
    assert!(!heap.free_blocks().is_partial, "the two walks met without damage");
}

#[test]
fn another_threads_tcache_is_found_through_its_thread_local_pointer() {
    const THREAD_LOCALS: std::ops::Range<u64> = 0x1000..0x2000;
    const COUNTS_SIZE: u64 = 64 * 2;

    let mut malloc = GlibcBuilder::new(X86_64);
    let tcache = malloc.allocate(COUNTS_SIZE + 64 * 8);
    let smallest = malloc.allocate(1);
    let mut program = program_with(X86_64, &malloc);
    program.write_integer(tcache, 2, 1).write_word(tcache + COUNTS_SIZE, smallest);
    program.write_word(smallest, malloc.stored_link(smallest, 0));
    program.map(THREAD_LOCALS, Access::ReadWrite).write_word(THREAD_LOCALS.start, tcache);
    let space = program.build();

    let heap = Heap::new(&space, |_| vec![THREAD_LOCALS]);
    assert_eq!(heap.storage(smallest), free_on(List::Tcache, &malloc, smallest));
    assert_eq!(heap_of(&space).storage(smallest), Storage::InUse, "nothing else leads to it");
}

#[test]
fn each_reason_for_not_knowing_is_told_apart() {
    const ELSEWHERE: u64 = 0x1000;
    let reason = |program: &ProgramBuilder| heap_of(&program.build()).storage(ELSEWHERE);

    let mut program = ProgramBuilder::new(X86_64);
    assert_eq!(reason(&program), Storage::Unchecked(Unchecked::NoState));

    GlibcBuilder::new(X86_64).add_to(&mut program);
    assert_eq!(reason(&program), Storage::Unchecked(Unchecked::OutsideHeaps));

    program.add_library("libjemalloc.so.2", 0x10_0000).code(0x10_0000..0x10_1000);
    assert_eq!(reason(&program), Storage::Unchecked(Unchecked::OtherAllocator("jemalloc")));
}
