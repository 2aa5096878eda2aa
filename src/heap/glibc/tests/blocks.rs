//! The bounds of blocks.

use super::*;

#[test]
fn a_block_reaches_from_its_start_to_the_next_size_field() {
    for arch in ARCHES {
        let mut malloc = GlibcBuilder::new(arch);
        let blocks = [1, SMALL, 100_000, SMALL].map(|size| malloc.allocate(size));
        let space = program_with(arch, &malloc).build();
        let heap = heap_of(&space);

        for block in blocks.into_iter().rev() {
            let usable = malloc.usable(block);
            assert_eq!(heap.block_at(usable.end - 1), Some(usable.clone()), "{arch:?}");
            assert_eq!(heap.block_at(block), Some(usable), "{arch:?}");
            assert_eq!(heap.block_at(block - 1), None, "{arch:?}: that is its size field");
        }
    }
}

#[test]
fn mapped_blocks_that_share_a_mapping_are_told_apart() {
    const SIZE: u64 = 200_000;
    for arch in ARCHES {
        let mut malloc = GlibcBuilder::new(arch);
        let blocks = [malloc.allocate_mapped(SIZE), malloc.allocate_mapped(SIZE)];
        let space = program_with(arch, &malloc).build();
        let heap = heap_of(&space);

        for block in blocks {
            let usable = block..(block + SIZE).next_multiple_of(4096);
            assert_eq!(heap.block_at(block + SIZE - 1), Some(usable), "{arch:?}");
            assert_eq!(heap.storage(block), Storage::InUse, "{arch:?}");
        }
    }
}

#[test]
fn a_mapped_block_ends_a_word_short_of_its_pages_from_glibc_2_43() {
    for arch in ARCHES {
        let mut malloc = GlibcBuilder::of_version(arch, GlibcVersion::V2_43);
        let blocks = [malloc.allocate_mapped(2_000_000), malloc.allocate_mapped(2_000_000)];
        let space = program_with(arch, &malloc).build();
        let heap = heap_of(&space);

        for block in blocks {
            let end = (block + 2_000_000).next_multiple_of(4096) - arch.word;
            assert_eq!(heap.block_at(end - 1), Some(block..end), "{arch:?}");
            assert_eq!(heap.storage(block), Storage::InUse, "{arch:?}");
        }
    }
}

#[test]
fn a_block_beyond_damage_is_found_whatever_was_asked_before() {
    // The first size ends a walk. The second sends it into the middle of a later block.
    for wrong_size in [0, 0x201] {
        let mut malloc = GlibcBuilder::new(X86_64);
        let damaged = malloc.allocate(SMALL);
        freed_blocks(&mut malloc, 1, List::Bin);
        let beyond = malloc.allocate(1000);
        let space = program_with(X86_64, &malloc).write_word(damaged - 8, wrong_size).build();

        let asked_first = heap_of(&space).block_at(beyond);
        let heap = heap_of(&space);
        heap.free_blocks();
        assert_eq!(asked_first, Some(malloc.usable(beyond)), "size field {wrong_size:#x}");
        assert_eq!(heap.block_at(beyond), asked_first, "size field {wrong_size:#x}");
    }
}

#[test]
fn no_block_is_claimed_between_damage_and_the_next_free_block() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let damaged = malloc.allocate(100_000);
    let between = malloc.allocate(100_000);
    freed_blocks(&mut malloc, 1, List::Bin);
    malloc.allocate(100_000);
    let beyond = malloc.allocate(SMALL);
    let space = program_with(X86_64, &malloc).write_word(damaged - 8, 0).build();
    let heap = heap_of(&space);

    assert_eq!(heap.block_at(between), None);
    assert_eq!(heap.block_at(beyond), Some(malloc.usable(beyond)));
    assert_eq!(heap.block_at(between), None, "the later walk's landmarks are not for this one");
}
