//! Free lists that the program has damaged, or that the dump lacks.

use super::*;
use crate::heap::Unchecked;

const BROKEN: Storage = Storage::Unchecked(Unchecked::BrokenLists);
const GARBAGE: u64 = 0x4141_4141_4141_4141;

#[test]
fn a_broken_link_leaves_the_rest_of_its_list_unchecked() {
    for list in [List::Tcache, List::FastBin, List::Bin] {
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
