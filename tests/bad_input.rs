//! Wrong, hostile and damaged input gets a quick, clear result. VTBL_ROUNDS=N damages N files.

mod support;

use std::fs;

use support::*;

#[test]
fn wrong_files_are_told_apart() {
    let lab = Lab::built("g++", "folded.cpp");
    lab.dump("./program");
    lab.write("empty", "");
    lab.run("mkfifo pipe");
    lab.run("gzip -k folded.cpp");
    for (arguments, words) in [
        ("--core missing 0x10", "No such file"),
        ("--core folded.cpp 0x10", "neither an ELF core nor a minidump"),
        ("--core folded.cpp.gz 0x10", "holds no core dump"),
        ("--core empty 0x10", "it is empty"),
        ("--core . 0x10", "directory"),
        ("--core pipe 0x10", "not a regular file"),
        ("--core program --exe dump0 0x10", "not a core dump"),
        ("--core dump0 --exe dump0 0x10", "pass it with --core"),
        ("--core dump0 program", "is a file, not an object"),
        ("--core dump0 --sysroot missing 0x10", "not a directory"),
        ("--exe program 0x10", "no process"),
        ("0x10", "say what to read"),
        ("check dump0", "pass it with --core"),
        ("check folded.cpp", "not an ELF file"),
        ("diff program dump0", "core dump"),
    ] {
        lab.vtbl(arguments).assert_refused(words);
    }
}

#[test]
fn a_path_in_the_core_that_is_no_file_is_not_opened() {
    let lab = Lab::built("g++", "folded.cpp");
    let dump = lab.dump("./program");
    for replace in ["mkfifo program", "ln -s /dev/zero program"] {
        lab.run("rm program");
        lab.run(replace);
        assert!(
            text(&dump.show("cat")["missing_files"][0]["problem"]).contains("not a regular file")
        );
    }
}

#[test]
fn hostile_type_information_is_refused_and_its_text_stays_text() {
    let lab = Lab::built("g++ -s", "hostile.cpp");
    let dump = lab.dump("./program");
    for (label, verdict) in
        [("cyclic", "not_a_vptr"), ("enormous", "not_a_vptr"), ("doubling", "unknown")]
    {
        let report = dump.show(label);
        assert!(
            report["object"].is_null()
                && [verdict, "foreign_table"].contains(&text(&report["verdict"])),
            "{report}"
        );
    }
    let address = dump.printed.get("escaping");
    assert!(text(&dump.show("escaping")["object"]["type"]).contains("\x1b[2J"));
    for command in [
        address.to_owned(),
        format!("{address} --json"),
        format!("{address} --dot"),
        format!("layout {address}"),
        "census".into(),
        "class".into(),
    ] {
        let shown = dump.vtbl(&command).all();
        assert!(shown.contains("[2J") && !shown.contains(['\x1b', '\u{9b}']), "{command}: {shown}");
    }
    lab.write("graph", dump.vtbl(&format!("{address} --dot")).stdout);
    assert!(lab.run("dot -Tsvg graph").contains("&lt;b&gt;"));
}

/// Overwrites a few words where the structure is: in headers, notes and data that is not zero.
fn damaged(random: &mut fastrand::Rng, original: &[u8], filled: &[usize]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    if random.u8(0..6) == 0 {
        bytes.truncate(random.usize(0..bytes.len()));
        return bytes;
    }
    let (span, count) =
        [(40, 2), (600, 6), (filled.len(), 60), (filled.len(), 600)][random.usize(0..4)];
    for _ in 0..count {
        let [at, from] =
            [span.min(filled.len()), filled.len()].map(|span| filled[random.usize(0..span)]);
        let word = |at: usize| u64::from_le_bytes(original[at..at + 8].try_into().unwrap());
        let values = [
            0,
            u64::MAX,
            1 << 63,
            u64::MAX >> 1,
            random.u64(..),
            word(at) ^ 1 << random.u8(0..64),
            word(at).wrapping_add(8),
            word(from),
        ];
        bytes[at..at + 8].copy_from_slice(&values[random.usize(0..values.len())].to_le_bytes());
    }
    bytes
}

#[test]
fn damaged_cores_and_binaries_cause_no_panic_or_hang() {
    let lab = Lab::with(&["crashes.cpp"]);
    lab.run("g++ -g -O1 -w -c crashes.cpp");
    lab.run("g++ -pthread crashes.o -o program");
    let dump = lab.dump("./program pure-in-destructor");
    lab.run("strip program -o stripped");
    let object = dump.printed.get("pure_virtual_call");
    let on_core = [
        "crash".into(),
        format!("show {object}"),
        format!("layout {object}"),
        format!("refs {object}"),
        "census".into(),
        format!("call {object} 3"),
    ];
    let with_core = |source: &str| {
        on_core.iter().map(|command| format!("{command} {source}")).collect::<Vec<_>>()
    };
    let alone = ["class --exe bad", "class Upload -v --exe bad", "check bad", "diff program bad"]
        .map(String::from);
    let on_program = [with_core("--core dump0 --exe bad"), alone.to_vec()].concat();
    let inputs = [
        ("dump0", with_core("--core bad")),
        ("program", on_program.clone()),
        ("stripped", on_program),
        ("crashes.o", vec!["check bad".into()]),
    ];
    let inputs = inputs.map(|(name, commands)| {
        let bytes = fs::read(lab.path(name)).unwrap();
        (
            Vec::from_iter(
                (0..bytes.len() / 8).map(|it| it * 8).filter(|at| bytes[*at..at + 8] != [0; 8]),
            ),
            bytes,
            commands,
        )
    });
    for seed in 0..std::env::var("VTBL_ROUNDS").map_or(200, |it| it.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (filled, bytes, commands) = &inputs[[0, 0, 0, 1, 1, 2, 2, 3][random.usize(0..8)]];
        lab.write("bad", damaged(&mut random, bytes, filled));
        let command = &commands[random.usize(0..commands.len())];
        let script = format!("ulimit -d 1000000; ulimit -c 0; exec timeout 30 {VTBL} {command}");
        let output = Output::of(tool("sh").args(["-c", &script]).current_dir(lab.dir()));
        assert!(
            matches!(output.status, Some(0..=2)),
            "seed {seed}, {command}: {:?} {}",
            output.status,
            output.stderr
        );
    }
}
