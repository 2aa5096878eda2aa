//! How the hits of a scan lie among the blocks.

use super::*;
use crate::heap::{Hit, Piece, Placement};

/// The placements of objects of one class and of size [`SMALL`], with the whole heap as the piece.
fn placements(program: &ProgramBuilder, addresses: &[u64]) -> Vec<Placement> {
    let space = program.build();
    let heap = heap_of(&space);
    let region = heap.regions().next().expect("the main arena has a heap");
    let bytes = space.bytes(region.clone());

    let mut hits: Vec<_> = addresses.iter().map(|address| Hit::new(*address, 0)).collect();
    heap.place(&Piece::new(&space, region.start, &bytes), &[Some(SMALL)], &mut hits);
    hits.iter().map(|hit| hit.placement).collect()
}

#[test]
fn objects_with_blocks_of_their_own_are_told_from_members() {
    for arch in ARCHES {
        let mut malloc = GlibcBuilder::new(arch);
        let first = malloc.allocate(SMALL);
        let binned = malloc.allocate(SMALL);
        let after_free = malloc.allocate(SMALL);
        let member = malloc.allocate(200) + 32;
        malloc.free(binned, List::Bin);

        let usable = (malloc.usable(first).end - first) as u32;
        assert_eq!(
            placements(&program_with(arch, &malloc), &[first, after_free, member]),
            [Placement::StartsBlock { usable }, Placement::StartsUsualBlock, Placement::Inside],
            "{arch:?}"
        );
    }
}

#[test]
fn a_number_before_a_member_is_no_size_field_unless_another_follows() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let member = malloc.allocate(200) + 32;
    let mut program = program_with(X86_64, &malloc);
    program.write_word(member - 8, 0x31);

    assert_eq!(placements(&program, &[member]), [Placement::Inside]);
}

#[test]
fn an_object_behind_the_header_of_a_merged_chunk_is_a_leftover() {
    let mut malloc = GlibcBuilder::new(X86_64);
    // Two chunks of 0x30 bytes have become one, and the second one's header is still there.
    let merged = malloc.allocate(2 * 0x30 - 8);
    malloc.allocate(SMALL);
    let stale = merged + 0x30;
    let mut program = program_with(X86_64, &malloc);
    program.write_words(stale - 16, &[0x30, 0x30]);

    assert_eq!(placements(&program, &[stale]), [Placement::Leftover]);
}

#[test]
fn an_object_that_runs_into_the_next_chunk_is_a_leftover() {
    let mut malloc = GlibcBuilder::new(X86_64);
    let too_small = malloc.allocate(24);
    malloc.allocate(SMALL);

    assert_eq!(placements(&program_with(X86_64, &malloc), &[too_small]), [Placement::Leftover]);
}
