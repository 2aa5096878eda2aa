//! Entry points for arbitrary bytes, one for each parser. `scripts/fuzz` drives them with
//! libFuzzer, and `tests/parsers.rs` with seeded input. Each must return without a panic.

use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, elf};
use vtbl::fuzz::{Dump, Dumps};

const WORD: usize = 8;
/// The ELF header and the program headers of the sample core lie within this many bytes.
const HEADERS: Range<usize> = 0..2048;

/// Dumps the program under gdb, and prints its objects and then an address in libc's data.
const MAKE_SAMPLE: &str = "g++ -shared -fPIC plugin.cpp -o plugin.so && \
    g++ -w -s broken.cpp -o program && \
    timeout 120 gdb -nx -batch --readnever -ex 'run ./plugin.so >printed' -ex 'gcore core' \
    -ex 'output/x &_IO_2_1_stdin_' program >said; cat printed; echo libc $(tail -n 1 said)";

/// A real core of a stripped program, with objects in every state.
struct Sample {
    core: Vec<u8>,
    objects: Vec<u64>,
    /// Where in the file the notes, the vtables and typeinfo, and malloc's state are.
    notes: Range<usize>,
    constants: Range<usize>,
    heap: Vec<Range<usize>>,
    dumps: Dumps,
    _directory: tempfile::TempDir,
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let mut objects = dump_sample_program(directory.path());
    let core =
        std::fs::read(directory.path().join("core")).expect("install the packages g++ and gdb");
    let in_libc_data = objects.pop().unwrap();

    let file = ElfFile64::<LittleEndian>::parse(&core[..]).unwrap();
    let segments = file.elf_program_headers();
    let stored = |segment: &elf::ProgramHeader64<LittleEndian>| {
        let (offset, size) = segment.file_range(LittleEndian);
        offset as usize..(offset + size) as usize
    };
    let segment_at = |address: u64| {
        let last_before = segments.iter().rfind(|segment| segment.p_vaddr(LittleEndian) <= address);
        last_before.unwrap()
    };
    let heap = segment_at(objects[0]);
    let first_object = stored(heap).start + (objects[0] - heap.p_vaddr(LittleEndian)) as usize;
    Sample {
        notes: stored(&segments[0]),
        constants: stored(segment_at(word_at(&core, first_object))),
        heap: vec![stored(heap), stored(segment_at(in_libc_data))],
        core,
        objects,
        dumps: Dumps::default(),
        _directory: directory,
    }
});

/// Leaves `core` in the directory, and returns the addresses that were printed.
fn dump_sample_program(directory: &Path) -> Vec<u64> {
    for (name, text) in [
        ("broken.cpp", include_str!("../programs/broken.cpp")),
        ("plugin.cpp", include_str!("../programs/plugin.cpp")),
        ("plugin.h", include_str!("../programs/plugin.h")),
    ] {
        std::fs::write(directory.join(name), text).unwrap();
    }
    let output = Command::new("sh").args(["-c", MAKE_SAMPLE]).current_dir(directory).output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    let address_in = |line: &str| {
        let digits = line.split(' ').nth(1)?.strip_prefix("0x")?;
        u64::from_str_radix(digits, 16).ok()
    };
    let addresses: Option<_> = printed.lines().map(address_in).collect();
    addresses
        .unwrap_or_else(|| panic!("install the packages g++ and gdb; they printed:\n{printed}"))
}

fn word_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes[offset..offset + WORD].try_into().unwrap())
}

/// The sample with words changed. Each four bytes of input choose a word, and what to do to it.
fn patched(regions: &[Range<usize>], input: &[u8]) -> Option<Dump> {
    let mut core = SAMPLE.core.clone();
    let word = |offset: usize| word_at(&SAMPLE.core, offset);
    let places = regions.iter().flat_map(|region| (region.start..region.end - WORD).step_by(WORD));
    // Changing a word in the middle of zeros seldom matters.
    let filled: Vec<_> =
        places.filter(|place| word(*place) != 0 || word(place.saturating_sub(WORD)) != 0).collect();

    for &[low, high, how, amount] in input.as_chunks().0 {
        let index = usize::from(u16::from_le_bytes([low, high]));
        let place = filled[index % filled.len()];
        let signed = i64::from(amount as i8);
        let value = match how % 5 {
            // A small number, a pointer that has moved, or one flipped bit.
            0 => signed as u64,
            1 => word(place).wrapping_add_signed(WORD as i64 * signed),
            2 => word(place) ^ 1 << (amount % 64),
            // A neighbour's value, or a number at the end of the range.
            3 => word(filled[index.wrapping_add_signed(signed as isize) % filled.len()]),
            _ => (signed << 56) as u64 | (u64::from(how >> 7) * (u64::MAX >> 8)),
        };
        core[place..place + WORD].copy_from_slice(&value.to_le_bytes());
    }
    SAMPLE.dumps.open(core)
}

pub fn core_notes(input: &[u8]) {
    SAMPLE.dumps.open(input.to_vec());
    if let Some(dump) = patched(&[HEADERS, SAMPLE.notes.clone()], input) {
        dump.crash();
        dump.show(&SAMPLE.objects[..1]);
    }
}

/// RTTI and vtable groups.
pub fn vtables(input: &[u8]) {
    if let Some(dump) = patched(std::slice::from_ref(&SAMPLE.constants), input) {
        dump.show(&SAMPLE.objects);
        dump.vtables();
    }
}

pub fn heap(input: &[u8]) {
    if let Some(dump) = patched(&SAMPLE.heap, input) {
        dump.show(&SAMPLE.objects);
        dump.scan(SAMPLE.objects[0]);
    }
}

/// A program with `.eh_frame`, exception tables and `.debug_frame`.
static PROGRAM_WITH_TABLES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let write = |name, text| std::fs::write(directory.path().join(name), text).unwrap();
    write("main.cpp", include_str!("../programs/last_words.cpp"));
    write("plain.c", "int twice(int number) { return 2 * number; }");
    let script = "gcc -g -fno-asynchronous-unwind-tables -c plain.c && g++ -O2 main.cpp plain.o";
    Command::new("sh").args(["-c", script]).current_dir(directory.path()).status().unwrap();
    std::fs::read(directory.path().join("a.out")).expect("install the package g++")
});

/// Each four bytes of input choose a section, a byte in it, and that byte's new value.
pub fn unwind_tables(input: &[u8]) {
    const SECTIONS: [&str; 4] = [".gcc_except_table", ".debug_frame", ".eh_frame", ".eh_frame_hdr"];
    let file = ElfFile64::<LittleEndian>::parse(&PROGRAM_WITH_TABLES[..]).unwrap();
    let mut bytes = PROGRAM_WITH_TABLES.clone();
    for &[which, low, high, value] in input.as_chunks().0 {
        let section = file.section_by_name(SECTIONS[usize::from(which) % SECTIONS.len()]);
        let (offset, size) = section.unwrap().file_range().unwrap();
        bytes[(offset + u64::from(u16::from_le_bytes([low, high])) % size) as usize] = value;
    }
    let damaged = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&damaged, bytes).unwrap();
    let code = file.section_by_name(".text").unwrap();
    let addresses = (code.address()..code.address() + code.size()).step_by(WORD);
    vtbl::fuzz::unwind_tables(damaged.path(), addresses);
}

pub fn apport_report(input: &[u8]) {
    vtbl::fuzz::apport_report(input);
}

pub fn mangled_names(input: &[u8]) {
    vtbl::fuzz::mangled_names(input);
}

pub fn bridge_messages(input: &[u8]) {
    static SOUND: LazyLock<Dump> = LazyLock::new(|| patched(&SAMPLE.heap, &[]).unwrap());
    SOUND.bridge_message(input);
}
