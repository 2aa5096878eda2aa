//! Sound free lists.

use super::*;
use crate::heap::Unchecked;
use crate::heap::glibc::bulk::Bulk;
use crate::heap::glibc::chunk::{Chunks, Field};
use crate::testing::Access;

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
    for version in GlibcVersion::ALL.into_iter().filter(|version| *version >= GlibcVersion::V2_26) {
        assert_list_is_read(List::Tcache, version);
    }
}

#[test]
fn a_fast_bin_is_read_with_plain_and_mangled_links() {
    for version in GlibcVersion::ALL.into_iter().filter(|version| *version < GlibcVersion::V2_43) {
        assert_list_is_read(List::FastBin, version);
    }
}

#[test]
fn a_bin_is_read_in_each_layout_of_the_arena() {
    for version in GlibcVersion::ALL {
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
fn a_long_bin_is_read_whole_and_searched_at_any_depth() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let freed = freed_blocks(&mut malloc, 6000, List::Bin);
    let in_use = malloc.allocate(SMALL);
    let space = program_with(X86_64, &malloc).build();
    let heap = heap_of(&space);

    for block in freed.iter().step_by(499) {
        assert_eq!(heap.storage(*block), free_on(List::Bin, &malloc, *block));
    }
    assert_eq!(heap.storage(in_use), Storage::InUse);
    assert_eq!(freed.iter().find(|block| !heap.free_blocks().contains(**block)), None);
    assert!(!heap.free_blocks().is_partial, "the two walks met without damage");
}

#[test]
fn what_is_read_in_bulk_is_what_single_reads_give() {
    for (arch, list) in [(X86_64, List::FastBin), (X86, List::Bin), (S390X, List::Bin)] {
        let mut malloc = GlibcBuilder::new(arch);
        let freed = freed_blocks(&mut malloc, 4000, list);
        let space = program_with(arch, &malloc).build();
        let chunks = Chunks::new(&space);
        let bulk = Bulk::new(heap_of(&space).regions().collect());

        let mut kept = 0;
        for chunk in freed.iter().map(|block| chunks.of_block(*block)) {
            for field in [Field::Size, Field::Forward, Field::Backward] {
                if let Some(value) = bulk.field(&chunks, chunk, field) {
                    assert_eq!(Some(value), chunks.field(chunk, field), "{arch:?}: {chunk:#x}");
                    kept += 1;
                }
            }
        }
        assert!(kept > 3 * freed.len() * 9 / 10, "{arch:?}: only {kept} fields came in bulk");
    }
}

#[test]
fn the_large_classes_of_a_tcache_hold_blocks_of_several_sizes() {
    for version in [GlibcVersion::V2_42, GlibcVersion::V2_43] {
        let mut malloc = GlibcBuilder::of_version(X86_64, version);
        let freed = [3900, 3000, 50_000].map(|size| malloc.allocate(size));
        let in_use = malloc.allocate(3000);
        for block in freed {
            malloc.free(block, List::Tcache);
        }
        let space = program_with(X86_64, &malloc).build();
        let heap = heap_of(&space);

        for block in freed {
            assert_eq!(heap.storage(block + 2500), free_on(List::Tcache, &malloc, block));
            assert!(heap.free_blocks().contains(block + 2500), "{version:?}");
        }
        assert_eq!(heap.storage(in_use), Storage::InUse, "{version:?}");
    }
}

#[test]
fn an_arena_that_was_never_used_is_no_damage() {
    let malloc = GlibcBuilder::of_version(X86_64, GlibcVersion::V2_43);
    let top = malloc.top_field();
    let space = program_with(X86_64, &malloc).write_word(top, top).build();
    let heap = heap_of(&space);

    assert_eq!(heap.unreadable(), Some(Unchecked::NoState));
    assert!(!heap.free_blocks().is_partial);
}

#[test]
fn two_pointers_among_the_bins_do_not_make_a_ring_of_arenas() {
    let malloc = GlibcBuilder::new(X86_64);
    // Where `next` would be in an arena that ended with the first bin, and in one at `other`.
    let guess = GlibcBuilder::MAIN_ARENA - 126 * 16;
    let other = GlibcBuilder::MAIN_ARENA + 0x100;
    let next_offset = malloc.top_field() - GlibcBuilder::MAIN_ARENA + 256 * 8 + 16;
    let mut program = program_with(X86_64, &malloc);
    program.map(guess & !0xfff..GlibcBuilder::MAIN_ARENA & !0xfff, Access::ReadWrite);
    program.write_word(guess + next_offset, other).write_word(other + next_offset, guess);

    assert_eq!(heap_of(&program.build()).regions().count(), 1);
}

#[test]
fn an_arena_of_no_known_layout_is_told_from_none() {
    let malloc = GlibcBuilder::new(X86_64);
    let next_field = malloc.top_field() + 256 * 8 + 16;
    let space = program_with(X86_64, &malloc).write_word(next_field, 0).build();

    assert_eq!(heap_of(&space).unreadable(), Some(Unchecked::UnknownLayout));
}

#[test]
fn each_reason_for_not_knowing_is_told_apart() {
    const ELSEWHERE: u64 = 0x1000;
    let reason = |program: &ProgramBuilder| heap_of(&program.build()).storage(ELSEWHERE);

    let mut program = ProgramBuilder::new(X86_64);
    assert_eq!(reason(&program), Storage::Unchecked(Unchecked::NoState));

    GlibcBuilder::new(X86_64).add_to(&mut program);
    assert_eq!(reason(&program), Storage::Unchecked(Unchecked::OutsideHeaps));

    program.add_library("libhoard.so", 0x10_0000).code(0x10_0000..0x10_1000);
    assert_eq!(reason(&program), Storage::Unchecked(Unchecked::OtherAllocator("hoard")));
}
