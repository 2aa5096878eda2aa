//! A program's own data that looks like malloc's.

use super::*;

const POOL_SIZE: u64 = 200_000;
const FAKE_SIZE: u64 = 0x40;

/// Lays out a pool as malloc would a heap: every other chunk is free, and those form a ring.
/// Returns an address in one of them.
fn write_pool(program: &mut ProgramBuilder, pool: u64) -> u64 {
    let count = POOL_SIZE / (2 * FAKE_SIZE) - 1;
    let chunk = |index: u64| pool + index % count * 2 * FAKE_SIZE;
    for index in 0..count {
        let (next, previous) = (chunk(index + 1), chunk(index + count - 1));
        program.write_words(chunk(index) + 8, &[FAKE_SIZE | 1, next, previous]);
        program.write_words(chunk(index) + FAKE_SIZE, &[FAKE_SIZE, FAKE_SIZE]);
    }
    chunk(count / 2) + 32
}

#[test]
fn a_pool_with_free_lists_of_its_own_is_in_use() {
    let mut malloc = GlibcBuilder::new(X86_64);
    freed_blocks(&mut malloc, 2000, List::Bin);
    let pool = malloc.allocate(POOL_SIZE);
    freed_blocks(&mut malloc, 2000, List::Bin);
    let mut program = program_with(X86_64, &malloc);
    let inside = write_pool(&mut program, pool + 64);

    assert_eq!(heap_of(&program.build()).storage(inside), Storage::InUse);
}

#[test]
fn a_freed_pool_in_the_middle_of_a_long_bin_is_free_throughout() {
    let mut malloc = GlibcBuilder::new(X86_64);
    freed_blocks(&mut malloc, 2000, List::Bin);
    let pool = malloc.allocate(POOL_SIZE);
    malloc.free(pool, List::Bin).allocate(SMALL);
    freed_blocks(&mut malloc, 2000, List::Bin);
    let mut program = program_with(X86_64, &malloc);
    let inside = write_pool(&mut program, pool + 64);
    let space = program.build();

    for address in [inside, inside + FAKE_SIZE] {
        assert_eq!(heap_of(&space).storage(address), free_on(List::Bin, &malloc, pool));
    }
}

#[test]
fn a_block_just_like_a_tcache_is_none_though_it_comes_first_and_a_thread_local_points_at_it() {
    for version in [GlibcVersion::V2_36, GlibcVersion::V2_43] {
        let mut malloc = GlibcBuilder::without_threads(X86_64, version);
        let lookalike = malloc.allocate(malloc.tcache_size());
        let tcache = malloc.allocate(malloc.tcache_size());
        let thread_pointer = malloc.add_thread(tcache);
        let in_use = malloc.allocate(1);

        let mut program = program_with(X86_64, &malloc);
        let classes = malloc.tcache_size() / 10;
        for class in 0..classes {
            program.write_integer(lookalike + 2 * class, 2, 1);
        }
        program.write_word(lookalike + 2 * classes, in_use);
        program.write_word(in_use, malloc.stored_link(in_use, 0));
        program.write_word(thread_pointer - 8, lookalike);
        program.add_thread(1, &[("tp", thread_pointer)], None);
        let space = program.build();
        let heap = heap_of(&space);

        assert_eq!(heap.storage(in_use), Storage::InUse, "{version:?}");
        assert!(heap.is_metadata(tcache) && !heap.is_metadata(lookalike), "{version:?}");
    }
}
