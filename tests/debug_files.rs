//! Debug info, wherever it lives and however it is stored.

mod support;

use std::process::Stdio;

use support::*;

fn lab(compiler: &str) -> Lab {
    let lab = Lab::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
    lab.run(&format!("{compiler} -w -c gallery.cpp shapes.cpp"));
    lab.run(&format!("{compiler} gallery.o shapes.o -o program"));
    lab
}

/// The size of a Circle, and the name and line of `Circle::sides`.
fn facts(report: &Value) -> Value {
    let slot = &report["object"]["vtables"][1]["slots"][2];
    let file = slot["source"]["file"].as_str().and_then(|it| it.rsplit('/').next());
    json!([report["object"]["size"], slot["function"], file, slot["source"]["line"]])
}

#[track_caller]
fn assert_found(dump: &Dump, options: &str) {
    let report = dump.vtbl(&format!("--json {} {options}", dump.printed.get("circle"))).report();
    assert_eq!(
        facts(&report),
        json!([40, "Circle::sides() const", "shapes.cpp", 6]),
        "{}",
        report["notes"]
    );
}

fn split_off(lab: &Lab, name: &str) {
    lab.run(&format!("objcopy --only-keep-debug program {name}"));
    lab.run("strip program");
}

#[test]
fn every_form_in_the_file_itself_is_read() {
    for compiler in ["g++", CLANG] {
        for flags in [
            "-gdwarf-4",
            "-gdwarf-5",
            "-gdwarf-4 -fdebug-types-section",
            "-gdwarf-5 -fdebug-types-section",
            "-g -gz=zlib",
            "-g -Wl,--compress-debug-sections=zstd",
            "-gdwarf-4 -gsplit-dwarf",
            "-g -gsplit-dwarf -fdebug-types-section",
        ] {
            println!("{compiler} {flags}");
            let lab = lab(&format!("{compiler} {flags}"));
            let dump = lab.dump("./program");
            assert_found(&dump, "");
            let layout = dump.vtbl(&format!("layout {}", dump.printed.get("circle"))).stdout;
            assert!(
                layout.contains("colour: long") && layout.contains("radius: double"),
                "{layout}"
            );
        }
    }
}

#[test]
fn a_package_replaces_its_split_files() {
    for (compiler, packager) in
        [("g++ -gdwarf-4", "dwp"), ("clang++-19 -gdwarf-5 -fdebug-types-section", "llvm-dwp-19")]
    {
        let lab = lab(&format!("{compiler} -gsplit-dwarf"));
        lab.run(&format!("{packager} gallery.dwo shapes.dwo -o packed"));
        lab.run("rm gallery.dwo shapes.dwo");
        let dump = lab.dump("./program");
        assert!(dump.show("circle")["notes"].to_string().contains("shapes.dwo is missing"));
        lab.run("mv packed program.dwp");
        assert_found(&dump, "");
    }
}

#[test]
fn separate_files_are_found_by_link_and_by_build_id() {
    let lab = lab("g++ -g");
    split_off(&lab, "linked.dbg");
    let dump = lab.dump("./program");
    assert_eq!(facts(&dump.show("circle")), json!([null, null, null, null]));
    let notes = lab.run("readelf -n program");
    let id = notes.split("Build ID: ").nth(1).unwrap().split_whitespace().next().unwrap();
    lab.run(&format!("install -D linked.dbg store/.build-id/{}/{}.debug", &id[..2], &id[2..]));
    assert_found(&dump, "--debug-dir store");
    let command = format!("vtbl --json {}", dump.printed.get("circle"));
    let in_gdb =
        lab.gdb("", &["set debug-file-directory store", "file program", "core dump0", &command]);
    assert_eq!(in_gdb.report()["object"]["size"], 40);
    assert_eq!(
        lab.lldb("program -c dump0", &["target symbols add linked.dbg", &command]).report()["object"]
            ["size"],
        40
    );
    lab.run("objcopy --add-gnu-debuglink=linked.dbg program");
    assert_found(&dump, "");
    assert_eq!(
        dump.vtbl(&format!("--json --no-dwarf {}", dump.printed.get("circle"))).report()["object"]
            ["size"],
        json!(null)
    );
}

#[test]
fn a_dwz_supplement_is_followed() {
    let lab = lab("g++ -g");
    lab.run("cp program sibling");
    lab.run("dwz -m common.dwz program sibling");
    assert_found(&lab.dump("./program"), "");
}

#[test]
fn embedded_symbols_name_the_slots() {
    let lab = lab("g++");
    split_off(&lab, "symbols");
    lab.run("xz symbols");
    lab.run("objcopy --add-section .gnu_debugdata=symbols.xz program");
    assert_eq!(
        facts(&lab.dump("./program").show("circle")),
        json!([null, "Circle::sides() const", null, null])
    );
}

#[test]
fn debuginfod_supplies_the_program_only_when_asked() {
    let lab = lab("g++ -g");
    lab.run("mkdir served");
    split_off(&lab, "served/program.debug");
    let dump = lab.dump("./program");
    lab.run("mv program served");
    // The server cannot be told where to listen, so it gets a network that has only loopback.
    let script = format!(
        "ip link set lo up
         debuginfod -d :memory: -p 8002 -F served 2>/dev/null & server=$!
         trap 'kill $server' EXIT
         export DEBUGINFOD_CACHE_PATH=$PWD/cache
         {VTBL} --json --core dump0 {circle}
         export DEBUGINFOD_URLS=http://127.0.0.1:8002
         for try in $(seq 200); do
           rm -rf cache
           debuginfod-find debuginfo served/program &&
             debuginfod-find executable served/program && break
           sleep 0.1
         done >/dev/null 2>&1
         rm -rf cache
         {VTBL} --json --core dump0 {circle}",
        circle = dump.printed.get("circle")
    );
    let _ = ["debuginfod", "debuginfod-find", "ip"].map(tool);
    let mut isolated = tool("unshare");
    let output = Output::of(
        isolated
            .args(["--map-root-user", "--net", "sh", "-c", &script])
            .current_dir(lab.dir())
            .stderr(Stdio::piped()),
    );
    let found: Vec<_> = output.reports().iter().map(facts).collect();
    assert_eq!(
        found,
        [json!([null, null, null, null]), json!([40, "Circle::sides() const", "shapes.cpp", 6])],
        "{}",
        output.all()
    );
}
