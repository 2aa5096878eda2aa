//! Free lists that the program has damaged, or that the dump lacks.

use super::*;
use crate::heap::Unchecked;

const BROKEN: Storage = Storage::Unchecked(Unchecked::BrokenLists);
const GARBAGE: u64 = 0x4141_4141_4141_4141;

#[test]
fn a_broken_link_leaves_the_rest_of_its_list_unchecked() {
    for list in [List::Tcache, List::FastBin] {
        let mut malloc = GlibcBuilder::new(X86_64);
        let freed = freed_blocks(&mut malloc, 3, list);
        let space = program_with(X86_64, &malloc).write_word(freed[1], GARBAGE).build();
        let heap = heap_of(&space);

        assert_eq!(heap.storage(freed[1]), free_on(list, &malloc, freed[1]), "{list:?}");
        assert_eq!(heap.storage(freed[0]), BROKEN, "{list:?}: it lies beyond the broken link");
        assert!(heap.free_blocks().is_partial, "{list:?}");
    }
}

#[test]
fn a_link_that_was_zeroed_does_not_end_its_list() {
    for version in [GlibcVersion::V2_31, GlibcVersion::V2_36, GlibcVersion::V2_43] {
        let mut malloc = GlibcBuilder::of_version(X86_64, version);
        let freed = freed_blocks(&mut malloc, 3, List::Tcache);
        let space = program_with(X86_64, &malloc).write_word(freed[2], 0).build();

        assert_eq!(heap_of(&space).storage(freed[0]), BROKEN, "{version:?}");
    }
}

#[test]
fn a_chunk_deep_in_a_fast_bin_is_free_though_the_program_has_written_to_it() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let deepest = freed_blocks(&mut malloc, 5000, List::FastBin)[0];
    let space = program_with(X86_64, &malloc).write_word(deepest, GARBAGE).build();

    assert_eq!(heap_of(&space).storage(deepest), free_on(List::FastBin, &malloc, deepest));
}

#[test]
fn the_chunks_themselves_say_what_a_broken_bin_cannot() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let freed = freed_blocks(&mut malloc, 6, List::Bin);
    let in_use = malloc.allocate(SMALL);
    let mut program = program_with(X86_64, &malloc);
    program.write_words(freed[1], &[GARBAGE; 2]).write_words(freed[4], &[GARBAGE; 2]);
    let space = program.build();
    let heap = heap_of(&space);

    assert_eq!(heap.storage(freed[2]), free_on(List::Bin, &malloc, freed[2]));
    assert_eq!(heap.storage(freed[1]), BROKEN, "nothing confirms the next chunk's flag");
    assert_eq!(heap.storage(in_use), Storage::InUse);
    assert!(heap.free_blocks().is_partial);
}

#[test]
fn a_spoilt_size_of_the_top_chunk_does_not_hide_the_heap() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let freed = freed_blocks(&mut malloc, 1, List::Tcache)[0];
    let top_size = malloc.top_block().start - 8;
    let space = program_with(X86_64, &malloc).write_word(top_size, 0x1231).build();
    let heap = heap_of(&space);

    assert_eq!(heap.storage(freed), free_on(List::Tcache, &malloc, freed));
    assert!(heap.free_blocks().is_partial);
}

#[test]
fn a_locked_arena_leaves_unchecked_only_what_may_be_between_two_lists() {
    const LOCKED: Storage = Storage::Unchecked(Unchecked::ArenaLocked);
    let mut malloc = GlibcBuilder::new(X86_64);
    let merging = freed_blocks(&mut malloc, 2, List::FastBin)[0];
    let sorting = freed_blocks(&mut malloc, 1, List::Bin)[0];
    let in_use = malloc.allocate(SMALL);

    let mut program = program_with(X86_64, &malloc);
    program.write_integer(GlibcBuilder::MAIN_ARENA, 4, 1);
    let unsorted = malloc.top_field();
    program.write_words(unsorted + 16, &[unsorted, unsorted]);
    program.write_words(unsorted - 10 * 8, &[0; 10]);
    let space = program.build();
    let heap = heap_of(&space);

    assert_eq!(heap.storage(merging), LOCKED);
    assert_eq!(heap.storage(sorting), LOCKED);
    assert_eq!(heap.storage(in_use), Storage::InUse);
    assert_eq!(heap.unreadable(), Some(Unchecked::ArenaLocked));
}

#[test]
fn a_double_free_makes_a_cycle_that_is_reported_as_damage() {
    for list in [List::Tcache, List::FastBin] {
        let mut malloc = GlibcBuilder::new(X86_64);
        let freed = freed_blocks(&mut malloc, 5, list);
        malloc.free(freed[0], list);
        let in_use = malloc.allocate(SMALL);
        let space = program_with(X86_64, &malloc).build();
        let heap = heap_of(&space);

        for block in freed {
            assert_eq!(heap.storage(block), free_on(list, &malloc, block), "{list:?}");
        }
        assert_eq!(heap.storage(in_use), BROKEN, "{list:?}: the cycle may have cut it off");
        assert!(heap.free_blocks().is_partial, "{list:?}");
    }
}

#[test]
fn a_broken_tcache_list_casts_no_doubt_on_blocks_of_another_size() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let freed = freed_blocks(&mut malloc, 2, List::Tcache);
    let larger = malloc.allocate(4 * SMALL);
    let space = program_with(X86_64, &malloc).write_word(freed[1], GARBAGE).build();

    assert_eq!(heap_of(&space).storage(larger), Storage::InUse);
}

#[test]
fn a_list_that_leads_out_of_the_dump_is_not_taken_to_end_there() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let freed = freed_blocks(&mut malloc, 3, List::FastBin);
    let space = program_with(X86_64, &malloc).leave_out_of_dump(malloc.usable(freed[1])).build();
    let heap = heap_of(&space);

    assert_eq!(heap.storage(freed[0]), BROKEN);
    assert!(heap.free_blocks().is_partial);
}
