//! `vtbl check` and `vtbl diff`.

mod support;

use support::*;

/// Each finding as "code class", sorted.
#[track_caller]
fn findings(output: &Output) -> Vec<String> {
    let summary =
        |finding: &Value| format!("{} {}", text(&finding["code"]), text(&finding["class"]));
    let mut found: Vec<_> = items(&output.report()["findings"]).iter().map(summary).collect();
    found.sort();
    found
}

#[track_caller]
fn assert_findings(output: &Output, wanted: &[&str]) {
    assert_eq!(findings(output), wanted, "the findings of {output}");
}

#[track_caller]
fn assert_finds(output: &Output, wanted: &str) {
    assert!(findings(output).contains(&wanted.to_owned()), "wanted `{wanted}` from {output}");
}

#[test]
fn exactly_the_marked_classes_are_reported() {
    let lab = Lab::with(&["pitfalls.cpp"]);
    let source = lab.read_text("pitfalls.cpp");
    let mut marked: Vec<_> =
        source.lines().filter_map(|line| line.strip_prefix("// expect: ")).collect();
    marked.sort_unstable();

    // The snapshot is of the last of these.
    for compiler in [
        "clang++-19 -fstandalone-debug",
        "g++ -O2 -gz",
        "i686-linux-gnu-g++",
        "s390x-linux-gnu-g++",
        "g++",
    ] {
        lab.run(&format!("{compiler} -g -w -c pitfalls.cpp"));
        lab.run("ar rcS library.a pitfalls.o");
        for file in ["pitfalls.o", "library.a"] {
            let output = lab.vtbl(&format!("check --json {file}"));
            assert_findings(&output, &marked);
            output.assert_status(1);
            assert_fields(&output.report()["findings"][3], json!({"function": "Shape::area()"}));
        }
    }
    assert_view!("check", lab.vtbl("check pitfalls.o").stdout);
}

#[test]
fn checks_that_need_debug_info_say_that_they_did_not_run() {
    let lab = Lab::with(&["pitfalls.cpp"]);
    lab.run("g++ -w -c pitfalls.cpp");
    lab.vtbl("check pitfalls.o")
        .assert_prints("Not checked: non_virtual_destructor and hidden_virtual in pitfalls.o");
}

#[test]
fn sound_code_raises_no_alarm_until_its_key_function_goes() {
    let sources = ["objects.cpp", "twin.cpp", "shapes.cpp", "gallery.cpp", "sound.cpp"];
    let lab = Lab::with(&[&sources[..], &["shapes.h"]].concat());
    lab.run(&format!("g++ -g -w -c {}", sources.join(" ")));
    for files in ["objects.o twin.o sound.o", "gallery.o shapes.o", "gallery.o"] {
        let output = lab.vtbl(&format!("check --json {files}"));
        assert_findings(&output, &[]);
        output.assert_status(0);
    }

    let key_function = "int Circle::sides() const { return 0; }";
    lab.write("shapes.cpp", lab.read_text("shapes.cpp").replace(key_function, ""));
    lab.run("g++ -g -c shapes.cpp");
    let report = lab.vtbl("check --json gallery.o shapes.o").report();
    assert_fields(&report["findings"][0], json!({"function": "Circle::sides() const"}));
}

#[test]
fn modules_are_held_against_each_other() {
    /// What `Zip::decode` returns.
    const DECODED: &str = "3";

    for (compiler, version) in [
        ("g++", ""),
        ("g++", "-DNEWER"),
        ("g++ -O2 -g -femit-class-debug-always", "-DNEWER"),
        ("clang++-19 -stdlib=libc++", ""),
    ] {
        let lab = Lab::with(&["host.cpp", "plugin.cpp"]);
        lab.run(&format!("{compiler} {version} -shared -fPIC plugin.cpp -o plugin.so"));
        lab.run(&format!("{compiler} host.cpp -o program"));
        let dump = lab.dump("./program");

        // The program itself has seen whether its comparison and its call went wrong.
        let mut wanted = Vec::new();
        if dump.printed.get("same-type") == "0" {
            wanted.push("duplicate_typeinfo Codec");
        }
        if dump.printed.get("decoded") != DECODED {
            wanted.push("vtable_mismatch Codec");
        }
        let should_be_sound = compiler == "g++" && version.is_empty();
        assert_eq!(wanted.is_empty(), should_be_sound, "the program saw {wanted:?}");
        assert_findings(&dump.vtbl("check --json"), &wanted);
    }
}

#[test]
fn diff_tells_what_an_old_caller_would_reach() {
    let lab = Lab::with(&["plugin.cpp"]);
    for flags in ["-g", "-O2", "-O2 -s", "-fno-rtti"] {
        lab.run(&format!("g++ {flags} -shared -fPIC plugin.cpp -o old.so"));
        lab.run(&format!("g++ {flags} -DNEWER -shared -fPIC plugin.cpp -o new.so"));

        let upgrade = lab.vtbl("diff old.so new.so --json");
        upgrade.assert_status(1);
        upgrade.assert_prints(
            "Zip::decode() moved from slot 3 to slot 4. An old caller now reaches Zip::flush().",
        );
        assert_finds(&lab.vtbl("diff new.so old.so --json"), "slot_removed Zip");
        assert_findings(&lab.vtbl("diff old.so old.so --json"), &[]);
    }
}

/// Compares versioned.cpp with itself after a change such as "-DGROWN".
fn diff_after(change: &str, flags: &str) -> Output {
    let lab = Lab::with(&["versioned.cpp"]);
    lab.run(&format!("g++ {flags} -shared -fPIC versioned.cpp -o old.so"));
    lab.run(&format!("g++ {flags} {change} -shared -fPIC versioned.cpp -o new.so"));
    lab.vtbl("diff old.so new.so --json")
}

#[test]
fn diff_passes_an_appended_slot() {
    let output = diff_after("-DAPPENDED", "");
    assert_finds(&output, "slot_added Api");
    output.assert_status(0);
}

#[test]
fn diff_fails_a_moved_base() {
    let output = diff_after("-DGROWN", "");
    assert_finds(&output, "base_moved Impl");
    output.assert_status(1);
}

#[test]
fn diff_fails_an_added_slot_where_no_name_shows_that_it_is_last() {
    let output = diff_after("-DAPPENDED", "-s -fvisibility=hidden -Wl,--no-gc-sections");
    assert_finds(&output, "slot_added Api");
    output.assert_status(1);
}
