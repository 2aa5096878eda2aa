//! Dumps of every kind: compressed, cut short, from elsewhere, and with files that have changed.

mod support;

use std::fs;

use support::*;

#[track_caller]
fn assert_circle(report: &Value) {
    assert_fields(report, json!({"verdict": "valid", "object": {"type": "Circle"}}));
    assert_eq!(functions(report, 1)[2], "Circle::sides() const", "in {report}");
}

#[test]
fn compressed_cores_are_read_and_leave_nothing() {
    let lab = Lab::gallery("g++ -g");
    let dump = lab.dump("./program");
    lab.run("mkdir scratch");
    let show_circle = |core: &str| {
        let mut command = vtbl_command();
        command.args(["--json", "--core", core, dump.printed.get("circle")]);
        Output::of(command.env("TMPDIR", lab.path("scratch")).current_dir(lab.dir()))
    };

    for (compressor, compressed) in [
        ("zstd", "dump0.zst"),
        ("lz4 -m", "dump0.lz4"),
        ("xz -1", "dump0.xz"),
        ("gzip", "dump0.gz"),
    ] {
        lab.run(&format!("{compressor} -q -k dump0"));
        assert_circle(&show_circle(compressed).report());

        let bytes = lab.read(compressed);
        lab.write("cut", &bytes[..bytes.len() * 9 / 10]);
        assert_contains(&show_circle("cut").all(), "cut short");
    }

    let left: Vec<_> = fs::read_dir(lab.path("scratch")).unwrap().collect();
    assert!(left.is_empty(), "temporary files were left: {left:?}");
}

#[test]
fn gcore_files_and_minidumps_are_read() {
    let lab = Lab::gallery("g++ -g");
    assert_circle(&lab.gcore("./program").show("circle"));

    let save = "process save-core --plugin-name=minidump --style=full minidump";
    lab.lldb("program", &["process launch -o printed", save]);
    let printed = Printed(lab.read_text("printed"));
    let circle = lab.vtbl(&format!("--json --core minidump {}", printed.get("circle"))).report();
    assert_circle(&circle);
    assert_fields(&circle, json!({"storage": {"kind": "heap"}}));

    let found = lab.vtbl("find Circle --json --core minidump").report();
    assert_eq!(items(&found["objects"]).len(), 2, "the circles in {found}");
    assert_fields(&lab.vtbl("crash --json minidump").report(), json!({"signal": "SIGABRT"}));
}

/// The kinds of a minidump's streams.
const THREAD_LIST: u32 = 3;
const EXCEPTION: u32 = 6;
const LINUX_MAPS: u32 = 0x4767_0009;

fn integer_at(bytes: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(*bytes[offset..].first_chunk().unwrap()) as usize
}

/// Where a minidump's directory has a stream's kind, size and offset.
fn directory_entry(minidump: &[u8], kind: u32) -> usize {
    let mut entries =
        (0..integer_at(minidump, 8)).map(|index| integer_at(minidump, 12) + 12 * index);
    entries.find(|entry| integer_at(minidump, *entry) == kind as usize).unwrap()
}

#[test]
fn a_minidump_of_stacks_says_what_it_lacks() {
    let lab = Lab::gallery("g++ -g");
    let save = "process save-core --plugin-name=minidump --style=stack stacks";
    lab.lldb("program", &["process launch -o printed", save]);
    assert_fields(&lab.vtbl("census --json --core stacks").report(), json!({"partial": true}));
    let original = lab.read("stacks");

    // Crashpad writes no memory map.
    let mut no_map = original.clone();
    no_map[directory_entry(&original, LINUX_MAPS)] = 0xff;
    lab.write("no_map", no_map);
    let printed = Printed(lab.read_text("printed"));
    let circle = lab.vtbl(&format!("--json --core no_map {}", printed.get("circle")));
    assert_fields(&circle.report(), json!({"verdict": "not_dumped"}));
    lab.vtbl("census --core no_map").assert_prints("no memory map");

    // Later versions of lldb set the top bit of each context's flags.
    let first_thread = integer_at(&original, directory_entry(&original, THREAD_LIST) + 8) + 4;
    let flags = integer_at(&original, first_thread + 44) + 48;
    let mut flagged = original.clone();
    flagged[flags + 3] |= 0x80;
    lab.write("flagged", flagged);
    let crash = lab.vtbl("crash --json flagged").report();
    assert_fields(&crash, json!({"signal": "SIGABRT"}));
    assert_eq!(crash, lab.vtbl("crash --json stacks").report());

    let mut damaged = original;
    damaged[flags..flags + 4].fill(0);
    let exception = integer_at(&damaged, directory_entry(&damaged, EXCEPTION) + 8);
    let flags = integer_at(&damaged, exception + 164) + 48;
    damaged[flags..flags + 4].fill(0);
    lab.write("damaged", damaged);
    lab.vtbl("crash damaged").assert_refused("of the minidump cannot be read");
}

#[test]
fn damaged_notes_are_reported() {
    let lab = Lab::built("g++", "folded.cpp");
    let dump = lab.dump("./program");
    let mut bytes = lab.read(&dump.core);
    // A note's owner follows the size of its contents and its kind.
    let first_owner = bytes.windows(5).position(|owner| owner == b"CORE\0").unwrap();
    bytes[first_owner - 8..first_owner - 4].fill(0x7f);
    lab.write("damaged", bytes);
    lab.vtbl("census --core damaged --exe program").assert_prints("notes are damaged");
}

#[test]
fn a_file_that_shrinks_while_it_is_mapped_gives_a_message() {
    let lab = Lab::gallery("g++ -g");
    let dump = lab.dump("./program");
    // The log fills the pipe, so `vtbl` waits in mid-answer until the core has been cut.
    let objects = [dump.printed.get("circle"); 1000].join(" ");
    let vtbl = env!("CARGO_BIN_EXE_vtbl");
    let script = format!(
        "{{ VTBL_LOG=debug {vtbl} --core dump0 {objects}; echo status $?; }} 2>&1 |
         {{ grep -q 'read the dump'; truncate -s 4096 dump0; tail -n 2; }}"
    );
    let output = lab.shell(&script).finish();
    assert_contains(&output.stdout, "shrank or was overwritten while it was read");
    assert_contains(&output.stdout, "status 2");
}

/// Checks that libshapes.so is named with its problem, and that nothing is taken from it.
fn check_library_is_missing(dump: &Dump, build_id: &str, problem: &str) {
    let report = dump.show("circle");
    let is_library = |file: &&Value| text(&file["path"]).ends_with("libshapes.so");
    let Some(library) = items(&report["missing_files"]).iter().find(is_library) else {
        panic!("wanted libshapes.so among the missing files of {report}");
    };
    assert_fields(library, json!({"build_id": build_id}));
    assert_contains(text(&library["problem"]), problem);
    dump.vtbl(dump.printed.get("circle")).assert_prints(build_id);

    // The relocated tables are in the dump, and only the names in the file.
    assert_fields(&report, json!({"object": {"vtables": [{"offset": 0}, {"offset": 16}]}}));
    assert_eq!(functions(&report, 1), json!([null, null, null]), "in {report}");
}

#[test]
fn a_missing_or_changed_file_is_named_and_never_used() {
    let lab = Lab::gallery("g++ -g");
    let dump = lab.dump("./program");
    let build_id = lab.build_id("libshapes.so");
    dump.vtbl(&format!("{} --exe /bin/true", dump.printed.get("blob")))
        .assert_prints("/bin/true is another build");

    let under_root = format!("root{}", lab.dir().display());
    lab.run(&format!("mkdir -p moved {under_root}"));
    lab.run(&format!("cp libshapes.so program {under_root}"));
    lab.run("mv libshapes.so program moved");
    check_library_is_missing(&dump, &build_id, "was not found");

    lab.run("g++ -g -O2 -shared -fPIC shapes.cpp -o libshapes.so");
    check_library_is_missing(&dump, &build_id, "is another build");

    let circle = dump.printed.get("circle");
    for options in ["--exe moved/program", "--exe moved/program --lib-dir moved", "--sysroot root"]
    {
        assert_circle(&dump.vtbl(&format!("--json {circle} {options}")).report());
    }
}

/// Where in the core's file the byte at an address is, by `readelf`.
fn offset_in_core(dump: &Dump, address: u64) -> usize {
    let segments = dump.lab.run(&format!("readelf -lW {}", dump.core));
    for line in segments.lines() {
        let columns: Vec<&str> = line.split_whitespace().collect();
        if let ["LOAD", offset, start, _physical, stored_size, ..] = columns[..]
            && (hex(start)..hex(start) + hex(stored_size)).contains(&address)
        {
            return (hex(offset) + address - hex(start)) as usize;
        }
    }
    panic!("no segment holds {address:#x}:\n{segments}");
}

#[test]
fn a_cut_core_gives_what_it_holds_and_never_zeros() {
    let lab = Lab::gallery("g++ -g");
    let dump = lab.dump("./program");
    let circle = dump.printed.get("circle");
    let vptr = hex(text(&dump.show("circle")["object"]["vtables"][0]["vptr"]));
    let bytes = lab.read(&dump.core);

    let before_the_object = offset_in_core(&dump, hex(circle));
    let before_its_vtable = offset_in_core(&dump, vptr) - 64;
    let past_both = bytes.len() - 20_000;
    for (length, verdict) in
        [(before_the_object, "not_dumped"), (before_its_vtable, "not_dumped"), (past_both, "valid")]
    {
        lab.write("cut", &bytes[..length]);
        let in_shell = lab.vtbl(&format!("--json {circle} --core cut --exe program"));
        assert_fields(&in_shell.report(), json!({"verdict": verdict}));
        in_shell.assert_prints("cut short");

        // gdb writes its notes last, and no debugger opens a core without them.
        if lab.run("readelf -n cut").contains("NT_PRSTATUS") {
            let show = format!("vtbl --json {circle}");
            for output in [lab.gdb("program cut", &[&show]), lab.lldb("program -c cut", &[&show])] {
                assert_fields(&output.report(), json!({"verdict": verdict}));
            }
        }
    }
}

#[test]
fn tagged_pointers_reach_their_object() {
    /// AArch64 ignores a pointer's top byte, and Android's allocator puts this there.
    const TAG: u64 = 0xb4 << 56;

    let compiler = "aarch64-linux-gnu-g++";
    let lab = Lab::built(compiler, "folded.cpp");
    let dump = lab.dump_built_by(compiler, "./program");
    let cat = dump.printed.get("cat");
    let tagged = format!("{:#x}", hex(cat) | TAG);
    let report = dump.vtbl(&format!("--json {tagged}")).report();
    assert_fields(&report, json!({"object": {"type": "Cat", "address": cat}}));

    // qemu's core lists no files, so it needs the right program.
    let without_files = format!("{tagged} --core {}", dump.core);
    assert_contains(&lab.vtbl(&without_files).all(), "--exe");
    lab.vtbl(&format!("{without_files} --exe /bin/true"))
        .assert_refused("is not the program that wrote this dump");
}

#[test]
fn a_cut_gcore_file_has_lost_its_notes_but_not_its_objects() {
    let lab = Lab::built("g++ -g", "folded.cpp");
    let dump = lab.gcore("./program");
    let bytes = lab.read(&dump.core);
    lab.write("cut", &bytes[..bytes.len() / 3]);

    let show = format!("--json --core cut {}", dump.printed.get("table"));
    assert_fields(&lab.vtbl(&show).report(), json!({"verdict": "not_dumped"}));
    let with_program = lab.vtbl(&format!("{show} --exe program")).report();
    assert_eq!(functions(&with_program, 0), json!(["Table::corners()"]), "in {with_program}");
}
