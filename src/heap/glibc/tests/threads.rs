//! Finding each thread's cache, or saying that it was not found.

use super::*;
use crate::heap::Unchecked;

/// A heap with two threads. The second has a cache in a chunk that is larger than it asked for.
struct TwoThreads {
    malloc: GlibcBuilder,
    tcache: u64,
    freed: u64,
    in_use: u64,
}

impl TwoThreads {
    fn new(arch: Arch, version: GlibcVersion) -> Self {
        let mut malloc = GlibcBuilder::of_version(arch, version);
        let in_use = malloc.allocate(SMALL);
        let tcache = malloc.allocate(malloc.tcache_size() + 2 * arch.word);
        malloc.add_thread(tcache);
        let freed = freed_blocks(&mut malloc, 1, List::Tcache)[0];
        Self { malloc, tcache, freed, in_use }
    }
}

fn list_threads(program: &mut ProgramBuilder) {
    for thread in 0..2 {
        program.add_thread(thread as u64, &[("tp", GlibcBuilder::thread_pointer(thread))], None);
    }
}

#[test]
fn a_second_threads_cache_is_found_with_and_without_its_thread_pointer() {
    for version in GlibcVersion::ALL.into_iter().filter(|version| *version >= GlibcVersion::V2_26) {
        for arch in ARCHES {
            let TwoThreads { malloc, freed, in_use, .. } = TwoThreads::new(arch, version);
            let mut program = program_with(arch, &malloc);
            let unlisted = program.build();
            list_threads(&mut program);

            for space in [unlisted, program.build()] {
                let heap = heap_of(&space);
                let case = format!("{version:?} on {:?}", arch.cpu);
                assert_eq!(heap.storage(freed), free_on(List::Tcache, &malloc, freed), "{case}");
                assert_eq!(heap.storage(in_use), Storage::InUse, "{case}");
                assert_eq!(heap.unreadable(), None, "{case}");
            }
        }
    }
}

#[test]
fn the_cache_of_a_thread_that_a_dump_does_not_list_is_found_or_missed_aloud() {
    let TwoThreads { malloc, freed, .. } = TwoThreads::new(X86_64, GlibcVersion::V2_36);
    let mut program = program_with(X86_64, &malloc);
    program.add_thread(0, &[("tp", GlibcBuilder::thread_pointer(0))], None);
    assert_eq!(heap_of(&program.build()).storage(freed), free_on(List::Tcache, &malloc, freed));

    let pointer = GlibcBuilder::thread_pointer(1);
    let space = program.leave_out_of_dump(pointer - 2048..pointer + 2048).build();
    assert_eq!(heap_of(&space).storage(freed), Storage::Unchecked(Unchecked::CacheNotFound));
}

#[test]
fn a_thread_whose_variables_are_not_dumped_leaves_storage_unchecked() {
    let TwoThreads { malloc, freed, .. } = TwoThreads::new(X86_64, GlibcVersion::V2_36);
    let pointer = GlibcBuilder::thread_pointer(1);
    let mut program = program_with(X86_64, &malloc);
    program.leave_out_of_dump(pointer - 2048..pointer + 2048);
    let unlisted = program.build();
    list_threads(&mut program);

    for (space, reason) in
        [(unlisted, Unchecked::ThreadsNotListed), (program.build(), Unchecked::CacheNotFound)]
    {
        assert_eq!(heap_of(&space).unreadable(), Some(reason.clone()));
        assert_eq!(heap_of(&space).storage(freed), Storage::Unchecked(reason));
    }
}

#[test]
fn a_cache_of_an_unknown_size_is_not_taken_for_none() {
    for version in [GlibcVersion::V2_36, GlibcVersion::V2_43] {
        let TwoThreads { malloc, tcache, freed, .. } = TwoThreads::new(X86_64, version);
        let space = program_with(X86_64, &malloc).write_word(tcache - 8, 0x501).build();

        let storage = heap_of(&space).storage(freed);
        assert_eq!(storage, Storage::Unchecked(Unchecked::CacheNotFound), "{version:?}");
    }
}

#[test]
fn a_thread_that_has_made_no_cache_yet_hides_nothing() {
    let mut malloc = GlibcBuilder::without_threads(X86_64, GlibcVersion::V2_43);
    malloc.add_thread(0);
    let in_use = malloc.allocate(SMALL);
    let space = program_with(X86_64, &malloc).build();

    assert_eq!(heap_of(&space).storage(in_use), Storage::InUse);
}
