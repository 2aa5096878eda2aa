//! Entry points for arbitrary bytes, one for each parser. `scripts/fuzz` drives them with
//! libFuzzer, and `tests/parsers.rs` with seeded input. Each must return without a panic.

use object::{Object, ObjectSection};
use std::ops::Range;
use std::process::Command;
use std::sync::LazyLock;

use vtbl::abi::Program;
use vtbl::abi::itanium::mangling::{self, ThunkName};
use vtbl::analysis::operand::Operand;
use vtbl::analysis::{self, census};
use vtbl::cli::bridge::{line, value::Value};
use vtbl::debuggee::core::Core;
use vtbl::debuggee::headers::Headers;
use vtbl::image::{AddressSpace, Finder};
use vtbl::memory::Memory;
use vtbl::names::{self, MemberName, spelling};

/// A real core of a stripped program, with objects in every state.
struct Sample {
    core: Vec<u8>,
    objects: Vec<u64>,
    /// Where in the file the headers and notes, the vtables and typeinfo, and the heap are.
    notes: Range<usize>,
    constants: Range<usize>,
    heap: Vec<Range<usize>>,
    finder: Finder,
    _directory: tempfile::TempDir,
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let sources = [
        ("broken.cpp", include_str!("../programs/broken.cpp")),
        ("plugin.cpp", include_str!("../programs/plugin.cpp")),
        ("plugin.h", include_str!("../programs/plugin.h")),
    ];
    sources
        .iter()
        .for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    let script = "g++ -shared -fPIC plugin.cpp -o plugin.so && g++ -w -s broken.cpp -o program && \
                  gdb -nx -batch --readnever -ex 'run ./plugin.so >printed' -ex 'gcore core' \
                  program >&2; cat printed";
    let output = Command::new("sh").args(["-c", script]).current_dir(&directory).output().unwrap();
    let core =
        std::fs::read(directory.path().join("core")).expect("install the packages g++ and gdb");
    let address =
        |line: &str| u64::from_str_radix(&line.split(' ').nth(1).unwrap()[2..], 16).unwrap();
    let objects: Vec<_> = String::from_utf8(output.stdout).unwrap().lines().map(address).collect();

    let (headers, finder) =
        (Headers::parse(&core).unwrap(), Finder { no_debug_info: true, ..Finder::default() });
    let space =
        AddressSpace::new(Box::new(Core::parse(core.clone().into()).unwrap()), finder.clone())
            .unwrap();
    let stored = |address: u64| {
        let segment = headers.loads().find(|it| it.contains(address)).unwrap();
        segment.offset as usize..(segment.offset + segment.file_size) as usize
    };
    let libc = space.modules().iter().find(|it| it.name().starts_with("libc.so")).unwrap();
    let libc_file = std::fs::read(libc.path()).unwrap();
    let arena =
        object::File::parse(&libc_file[..]).unwrap().section_by_name(".data").unwrap().address();
    let notes = headers.segments[0].offset as usize;
    Sample {
        notes: notes..notes + headers.segments[0].file_size as usize,
        constants: stored(space.word(objects[0]).unwrap()),
        heap: vec![stored(objects[0]), stored(libc.to_runtime(arena))],
        core,
        objects,
        finder,
        _directory: directory,
    }
});

/// The sample with words changed. Each four bytes of input choose a word, and what to do to it.
fn patched(regions: &[Range<usize>], input: &[u8]) -> Option<Program> {
    let mut core = SAMPLE.core.clone();
    let word = |at: usize| u64::from_le_bytes(SAMPLE.core[at..at + 8].try_into().unwrap());
    let places = regions.iter().flat_map(|it| (it.start..it.end - 8).step_by(8));
    let filled: Vec<_> =
        places.filter(|at| word(*at) != 0 || word(at.saturating_sub(8)) != 0).collect();
    for &[low, high, how, amount] in input.as_chunks().0 {
        let index = usize::from(u16::from_le_bytes([low, high]));
        let (at, signed) = (filled[index % filled.len()], i64::from(amount as i8));
        let value = match how % 5 {
            0 => signed as u64,
            1 => word(at).wrapping_add_signed(8 * signed),
            2 => word(at) ^ 1 << (amount % 64),
            3 => word(filled[index.wrapping_add_signed(signed as isize) % filled.len()]),
            _ => (signed << 56) as u64 | (u64::from(how >> 7) * (u64::MAX >> 8)),
        };
        core[at..at + 8].copy_from_slice(&value.to_le_bytes());
    }
    let space =
        AddressSpace::new(Box::new(Core::parse(core.into()).ok()?), SAMPLE.finder.clone()).ok()?;
    Some(Program::new(space, Default::default()))
}

fn show_all(program: &Program) {
    let memory = Memory::new(&program.space);
    for address in &SAMPLE.objects {
        let report = analysis::show::show(&program, &memory, &Operand::at(*address));
        vtbl::render::show::show(&mut vtbl::render::text::Text::new(false, String::new()), &report);
    }
}

pub fn core_notes(input: &[u8]) {
    Core::parse(input.to_vec().into()).ok();
    if let Some(program) = patched(&[0..2048, SAMPLE.notes.clone()], input) {
        analysis::crash::crash(&program, &Memory::new(&program.space)).ok();
        analysis::show::show(
            &program,
            &Memory::new(&program.space),
            &Operand::at(SAMPLE.objects[0]),
        );
    }
}

/// RTTI and vtable groups.
pub fn vtables(input: &[u8]) {
    let Some(program) = patched(std::slice::from_ref(&SAMPLE.constants), input) else { return };
    show_all(&program);
    let executable = program.space.search_order().next().unwrap();
    for prefix in vtbl::abi::catalog::vtables_in(&program, executable) {
        program
            .layout(&prefix, None)
            .map(|layout| (program.group(&layout), program.vtt(&layout)))
            .ok();
    }
}

pub fn heap(input: &[u8]) {
    let Some(program) = patched(&SAMPLE.heap, input) else { return };
    show_all(&program);
    let memory = Memory::new(&program.space);
    census::census(&program, &memory, &Default::default()).ok();
    census::references(&program, &memory, &Operand::at(SAMPLE.objects[0]), 10);
}

pub fn mangled_names(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (left, right) = text.split_once('\n').unwrap_or((&text, ""));
    ThunkName::parse(left).and_then(|thunk| mangling::member_name(&thunk.target));
    mangling::construction_vtable(left);
    for name in [mangling::readable(left), left.into()] {
        if let Some(member) = MemberName::parse(name.clone()) {
            assert!(member.full.starts_with(member.scope()) && member.has_signature_of(&member));
        }
        names::shorten(&name, input.len() % 64);
        spelling::may_be_same(&name, right);
    }
}

pub fn bridge_messages(input: &[u8]) {
    static PROGRAM: LazyLock<Program> = LazyLock::new(|| patched(&SAMPLE.heap, &[]).unwrap());
    for word in line::words(&String::from_utf8_lossy(input)) {
        line::has_side_effects(&word);
        vtbl::analysis::operand::plain_address(&word);
    }
    if let Ok(value) = serde_json::from_slice::<Value>(input) {
        value
            .operand(&PROGRAM.space, "value")
            .map(|it| analysis::show::show(&PROGRAM, &Memory::new(&PROGRAM.space), &it))
            .ok();
    }
}
