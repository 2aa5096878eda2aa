//! These read the test's own process.

use std::fs;

use memmap2::{MmapOptions, MmapRaw};

use super::page_map::page_size;
use super::*;
use crate::host::memory::reserve;

fn own_memory() -> Memory {
    let pid = std::process::id();
    Memory::open(pid, &fs::read(entry(pid, "maps")).unwrap(), None, Arc::default()).unwrap()
}

fn range_of(mapping: &MmapRaw) -> Range<u64> {
    mapping.as_ptr() as u64..mapping.as_ptr() as u64 + mapping.len() as u64
}

fn page_of(mapping: &MmapRaw, number: u64) -> Range<u64> {
    let start = range_of(mapping).start + number * page_size();
    start..start + page_size()
}

fn small_pages(count: u64) -> MmapRaw {
    let mut options = MmapOptions::new();
    let mapping = options.len((count * page_size()) as usize).no_reserve_swap().map_anon().unwrap();
    // A kernel that refuses this has no huge pages.
    mapping.advise(memmap2::Advice::NoHugePage).ok();
    mapping.into()
}

fn write_page(mapping: &MmapRaw, number: u64) {
    assert!(page_of(mapping, number).end <= range_of(mapping).end);
    // SAFETY: the byte lies in the mapping, to which nothing else refers.
    unsafe { mapping.as_mut_ptr().add((number * page_size()) as usize).write_volatile(1) };
}

fn states(mapping: &MmapRaw) -> Vec<PageState> {
    let runs = PageMap::open(std::process::id()).unwrap().entries(&range_of(mapping)).unwrap();
    runs.iter().map(|run| run.state).collect()
}

#[test]
fn a_read_gives_the_bytes_or_fails() {
    let original = *b"some bytes";
    let mut copy = [0; 10];
    own_memory().read(original.as_ptr() as u64, &mut copy).unwrap();
    assert_eq!(copy, original);
    assert_eq!(own_memory().read(0, &mut copy), Err(Unreadable::Forbidden));
    assert_eq!(own_memory().read(u64::MAX, &mut copy), Err(Unreadable::Forbidden));
}

#[test]
fn untouched_memory_reads_as_zeros_and_stays_untouched() {
    let mapping = small_pages(3);
    write_page(&mapping, 1);

    let mut bytes = vec![0xff; mapping.len()];
    own_memory().read(range_of(&mapping).start, &mut bytes).unwrap();

    let nonzero: Vec<_> = (0..bytes.len()).filter(|index| bytes[*index] != 0).collect();
    assert_eq!(nonzero, [page_size() as usize]);
    assert_eq!(states(&mapping), [PageState::Absent, PageState::Present, PageState::Absent]);
}

#[test]
fn searching_and_reading_the_page_map_both_find_each_written_page() {
    // More runs than one search returns, and more pages than one read does.
    let mapping = small_pages(20_000);
    let written: Vec<_> = (0..20_000).step_by(17).collect();
    for number in &written {
        write_page(&mapping, *number);
    }
    let expected: Vec<_> = written.iter().map(|number| page_of(&mapping, *number)).collect();

    assert_eq!(own_memory().extents(range_of(&mapping)).readable, expected);
    let runs = PageMap::open(std::process::id()).unwrap().entries(&range_of(&mapping)).unwrap();
    let present = runs.into_iter().filter(|run| run.state == PageState::Present);
    assert_eq!(present.map(|run| run.range).collect::<Vec<_>>(), expected);
}

#[test]
fn without_a_search_pages_are_found_near_to_and_far_from_earlier_ones() {
    // A mapping of a file merges with no neighbour.
    let file = tempfile::tempfile_in("/dev/shm").unwrap();
    file.set_len(64 << 20).unwrap();
    let mapping = MmapRaw::map_raw(&file).unwrap();
    let range = range_of(&mapping);
    let page_map = PageMap::open(std::process::id()).unwrap();
    let earlier = Arc::<Recollection>::default();

    for number in [100, 101, mapping.len() as u64 / page_size() - 1] {
        write_page(&mapping, number);
        let memory = Memory { earlier: earlier.clone(), ..own_memory() };
        let found = memory.entries_of_vast(&page_map, &range).unwrap();
        assert_eq!(found, page_map.entries(&range).unwrap(), "after page {number}");

        let parts = &locked(&earlier.used_parts)[&range];
        let in_use = memory.current_survey.bytes_in_use(memory.tid, &range).unwrap();
        let quickly_found = page_map.entries_if_all_among(&range, parts, in_use).unwrap();
        assert_eq!(quickly_found, Some(found), "after page {number}");
    }
}

#[test]
fn what_another_wrote_to_shared_memory_is_read_from_its_file() {
    let file = tempfile::tempfile_in("/dev/shm").unwrap();
    file.set_len(4 * page_size()).unwrap();
    file.write_all_at(b"shared", 2 * page_size()).unwrap();
    let mapping = MmapRaw::map_raw(&file).unwrap();
    let memory = own_memory();

    let mut bytes = [0; 8];
    memory.read(page_of(&mapping, 2).start - 2, &mut bytes).unwrap();

    assert_eq!(&bytes, b"\0\0shared");
    assert_eq!(memory.extents(range_of(&mapping)).readable, [page_of(&mapping, 2)]);
    assert_eq!(states(&mapping), [PageState::Absent]);
}

#[test]
fn shared_memory_whose_file_cannot_be_had_is_not_called_zeros() {
    let mapping = reserve(page_size() as usize).unwrap();
    let range = range_of(&mapping);
    let maps = format!("{:x}-{:x} rw-s 0 00:01 1 /dev/zero (deleted)", range.start, range.end);
    let memory = Memory::open(std::process::id(), maps.as_bytes(), None, Arc::default()).unwrap();

    assert_eq!(memory.read(range.start, &mut [0]), Err(Unreadable::OutOfReach));
    assert_eq!(memory.extents(range.clone()).out_of_reach, [range]);
}

#[test]
fn each_mapping_is_told_by_its_name() {
    for (rest, kind) in [
        ("rw-p 0 00:00 0", Kind::Anonymous),
        ("rw-p 0 00:00 0    [anon:pool]", Kind::Anonymous),
        ("rw-p 0 00:0f 9    /anon_hugepage (deleted)", Kind::Anonymous),
        ("rw-s 0 00:01 0    /SYSV00000000 (deleted)", Kind::Shared),
        ("rw-p 0 00:01 9    /memfd:pool (deleted)", Kind::CopyOfMemory),
        ("r--p 0 fe:01 9    /lib/libc.so.6", Kind::CopyOfFile),
        ("r-xp 0 00:00 0    [vdso]", Kind::Kernel),
    ] {
        let area = areas::parse_line(format!("1000-2000 {rest}").as_bytes()).unwrap();
        assert_eq!(area.kind, kind, "for {rest}");
    }
}
