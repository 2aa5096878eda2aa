//! Dumps of every kind: compressed, cut short, from elsewhere, and with files that have changed.

mod support;

use std::fs;

use support::*;

fn gallery() -> Lab {
    let lab = Lab::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
    lab.run("g++ -g -shared -fPIC shapes.cpp -o libshapes.so");
    lab.run("g++ -g -w gallery.cpp -L. -lshapes -Wl,-rpath,$ORIGIN -o program");
    lab
}

#[track_caller]
fn assert_circle(report: &Value) {
    assert_eq!(
        (&report["verdict"], &functions(report, 1)[2]),
        (&json!("valid"), &json!("Circle::sides() const")),
        "{report}"
    );
}

#[test]
fn compressed_cores_are_read_and_leave_nothing() {
    let lab = gallery();
    let dump = lab.dump("./program");
    lab.run("mkdir scratch");
    for (tool, name) in [("zstd", "zst"), ("lz4 -m", "lz4"), ("xz -1", "xz"), ("gzip", "gz")] {
        lab.run(&format!("{tool} -q -k dump0"));
        let show = |core: &str| {
            Output::of(
                vtbl_command()
                    .env("TMPDIR", lab.path("scratch"))
                    .args(["--json", "--core", core, dump.printed.get("circle")])
                    .current_dir(lab.dir()),
            )
        };
        assert_circle(&show(&format!("dump0.{name}")).report());
        let bytes = fs::read(lab.path(&format!("dump0.{name}"))).unwrap();
        lab.write("cut", &bytes[..bytes.len() * 9 / 10]);
        let cut = show("cut");
        assert!(cut.all().contains("cut short"), "{name}: {}", cut.all());
    }
    assert_eq!(fs::read_dir(lab.path("scratch")).unwrap().count(), 0);
}

#[test]
fn gcore_files_and_minidumps_are_read() {
    let lab = gallery();
    assert_circle(&lab.gcore("./program").show("circle"));
    let save = "process save-core --plugin-name=minidump --style=full minidump";
    lab.lldb("program", &["process launch -o printed", save]);
    let circle = Printed(fs::read_to_string(lab.path("printed")).unwrap()).get("circle").to_owned();
    let report = lab.vtbl(&format!("--json --core minidump {circle}")).report();
    assert_circle(&report);
    assert_eq!(report["storage"]["kind"], "heap");
    assert_eq!(items(&lab.vtbl("find Circle --json --core minidump").report()["objects"]).len(), 2);
    assert_eq!(lab.vtbl("crash --json minidump").report()["signal"], "SIGABRT");
}

#[test]
fn a_missing_or_changed_file_is_named_and_never_used() {
    let lab = gallery();
    let dump = lab.dump("./program");
    let notes = lab.run("readelf -n libshapes.so");
    let build_id = notes.split("Build ID: ").nth(1).unwrap().split_whitespace().next().unwrap();
    assert!(
        dump.vtbl(&format!("{} --exe /bin/true", dump.printed.get("blob")))
            .stdout
            .contains("/bin/true is another build")
    );
    let root = format!("root{}", lab.dir().display());
    lab.run(&format!("mkdir -p moved {root}"));
    lab.run(&format!("cp libshapes.so program {root}"));
    lab.run("mv libshapes.so program moved");
    let circle = dump.printed.get("circle");
    for problem in ["was not found", "is another build"] {
        let report = dump.show("circle");
        let library = items(&report["missing_files"])
            .iter()
            .find(|it| text(&it["path"]).ends_with("libshapes.so"))
            .unwrap();
        assert!(
            library["build_id"] == build_id && text(&library["problem"]).contains(problem),
            "{library}"
        );
        // The relocated tables are in the dump, and only the names in the file.
        assert_eq!(each(&report["object"]["vtables"], "offset"), json!([0, 16]));
        assert_eq!(functions(&report, 1), json!([null, null, null]));
        assert!(dump.vtbl(circle).stdout.contains(build_id));
        lab.run("g++ -g -O2 -shared -fPIC shapes.cpp -o libshapes.so");
    }
    for options in ["--exe moved/program", "--exe moved/program --lib-dir moved", "--sysroot root"]
    {
        assert_circle(&dump.vtbl(&format!("--json {circle} {options}")).report());
    }
}

#[test]
fn a_cut_core_gives_what_it_holds_and_never_zeros() {
    let lab = gallery();
    let dump = lab.dump("./program");
    let (circle, bytes) = (dump.printed.get("circle"), fs::read(lab.path("dump0")).unwrap());
    let offset_of = |address: u64| {
        let segments = lab.run("readelf -lW dump0");
        let mut loads = segments
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .filter(|it| it.first() == Some(&"LOAD"));
        loads
            .find(|it| (hex(it[2])..hex(it[2]) + hex(it[4])).contains(&address))
            .map(|it| (hex(it[1]) + address - hex(it[2])) as usize)
            .unwrap()
    };
    let vptr = hex(text(&dump.show("circle")["object"]["vtables"][0]["vptr"]));
    for (length, verdict) in [
        (offset_of(hex(circle)), "not_dumped"),
        (offset_of(vptr) - 64, "not_dumped"),
        (bytes.len() - 20_000, "valid"),
    ] {
        lab.write("cut", &bytes[..length]);
        let command = format!("vtbl --json {circle}");
        let in_shell = lab.vtbl(&format!("--json {circle} --core cut --exe program"));
        assert_eq!(in_shell.report()["verdict"], verdict, "{}", in_shell.stdout);
        assert!(in_shell.stdout.contains("cut short"));
        // gdb writes its notes last, and no debugger opens a core without them.
        if lab.run("readelf -n cut").contains("NT_PRSTATUS") {
            for output in
                [lab.gdb("program cut", &[&command]), lab.lldb("program -c cut", &[&command])]
            {
                assert_eq!(output.report()["verdict"], verdict);
            }
        }
    }
}

#[test]
fn tagged_pointers_reach_their_object() {
    let lab = Lab::built("aarch64-linux-gnu-g++", "folded.cpp");
    let dump = lab.dump_foreign("aarch64-linux-gnu", "./program");
    let tagged = hex(dump.printed.get("cat")) | 0xb4 << 56;
    let report = dump
        .vtbl(&format!("--json {tagged:#x} --exe program --sysroot /usr/aarch64-linux-gnu"))
        .report();
    assert_eq!(
        [&report["object"]["type"], &report["object"]["address"]],
        ["Cat", dump.printed.get("cat")]
    );
    assert!(dump.vtbl(&format!("{tagged:#x}")).all().contains("--exe"));
    dump.vtbl(&format!("{tagged:#x} --exe /bin/true"))
        .assert_refused("is not the program that wrote this dump");
}

#[test]
fn a_cut_gcore_file_has_lost_its_notes_but_not_its_objects() {
    let lab = Lab::built("g++ -g", "folded.cpp");
    let dump = lab.gcore("./program");
    let bytes = fs::read(lab.path(&dump.core)).unwrap();
    lab.write("cut", &bytes[..bytes.len() / 3]);
    let show = |options: &str| {
        lab.vtbl(&format!("--json --core cut {} {options}", dump.printed.get("table"))).report()
    };
    assert_eq!(show("")["verdict"], "not_dumped");
    assert_eq!(functions(&show("--exe program"), 0), json!(["Table::corners()"]));
}
