//! Debug info, wherever it lives and however it is stored.

mod support;

use support::*;

/// A lab with gallery.cpp and shapes.cpp linked into `program`.
fn linked(compiler: &str) -> Lab {
    let lab = Lab::with(&["shapes.h", "shapes.cpp", "gallery.cpp"]);
    lab.run(&format!("{compiler} -w -c gallery.cpp shapes.cpp"));
    lab.run(&format!("{compiler} gallery.o shapes.o -o program"));
    lab
}

/// Moves the program's debug info and symbols to a file of their own.
fn split_off(lab: &Lab, name: &str) {
    lab.run(&format!("objcopy --only-keep-debug program {name}"));
    lab.run("strip program");
}

fn show_circle(dump: &Dump, options: &str) -> Value {
    dump.vtbl(&format!("--json {} {options}", dump.printed.get("circle"))).report()
}

/// The slot of `Circle::sides` in a report on a Circle.
fn sides_slot(report: &Value) -> &Value {
    &report["object"]["vtables"][1]["slots"][2]
}

#[track_caller]
fn assert_has_debug_info(report: &Value) {
    assert_fields(report, json!({"object": {"type": "Circle", "size": 40}}));
    let slot = sides_slot(report);
    assert_fields(slot, json!({"function": "Circle::sides() const", "source": {"line": 6}}));
    let file = text(&slot["source"]["file"]);
    assert_eq!(file.rsplit('/').next(), Some("shapes.cpp"), "the source file in {slot}");
}

#[track_caller]
fn assert_has_only_symbols(report: &Value) {
    assert_fields(report, json!({"object": {"type": "Circle", "size": null}}));
    assert_fields(sides_slot(report), json!({"function": "Circle::sides() const", "source": null}));
}

#[track_caller]
fn assert_has_only_rtti(report: &Value) {
    assert_fields(report, json!({"object": {"type": "Circle", "size": null}}));
    assert_fields(sides_slot(report), json!({"function": null, "source": null}));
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
            let lab = linked(&format!("{compiler} {flags}"));
            let dump = lab.dump("./program");
            assert_has_debug_info(&dump.show("circle"));

            let layout = dump.vtbl(&format!("layout {}", dump.printed.get("circle")));
            layout.assert_prints("colour: long");
            layout.assert_prints("radius: double");
        }
    }
}

#[test]
fn a_package_replaces_its_split_files() {
    for (compiler, packager) in
        [("g++ -gdwarf-4", "dwp"), ("clang++-19 -gdwarf-5 -fdebug-types-section", "llvm-dwp-19")]
    {
        let lab = linked(&format!("{compiler} -gsplit-dwarf"));
        lab.run(&format!("{packager} gallery.dwo shapes.dwo -o packed"));
        lab.run("rm gallery.dwo shapes.dwo");
        let dump = lab.dump("./program");
        assert_contains(&dump.show("circle")["notes"].to_string(), "shapes.dwo is missing");

        lab.run("mv packed program.dwp");
        assert_has_debug_info(&dump.show("circle"));
    }
}

#[test]
fn a_separate_file_is_found_by_build_id_and_through_each_debugger() {
    let lab = linked("g++ -g");
    split_off(&lab, "separate.dbg");
    let dump = lab.dump("./program");
    assert_has_only_rtti(&dump.show("circle"));

    let build_id = lab.build_id("program");
    let (directory, name) = build_id.split_at(2);
    lab.run(&format!("install -D separate.dbg store/.build-id/{directory}/{name}.debug"));
    assert_has_debug_info(&show_circle(&dump, "--debug-dir store"));

    let show = format!("vtbl --json {}", dump.printed.get("circle"));
    let in_gdb = ["set debug-file-directory store", "file program", "core dump0", &show];
    assert_has_debug_info(&lab.gdb("", &in_gdb).report());
    let in_lldb = ["target symbols add separate.dbg", &show];
    assert_has_debug_info(&lab.lldb("program -c dump0", &in_lldb).report());
}

#[test]
fn a_separate_file_is_found_by_link_unless_dwarf_is_turned_off() {
    let lab = linked("g++ -g");
    split_off(&lab, "linked.dbg");
    let dump = lab.dump("./program");
    lab.run("objcopy --add-gnu-debuglink=linked.dbg program");
    assert_has_debug_info(&dump.show("circle"));
    assert_has_only_symbols(&show_circle(&dump, "--no-dwarf"));
}

#[test]
fn a_dwz_supplement_is_followed() {
    let lab = linked("g++ -g");
    lab.run("cp program sibling");
    lab.run("dwz -m common.dwz program sibling");
    assert_has_debug_info(&lab.dump("./program").show("circle"));
}

#[test]
fn a_missing_supplement_is_reported_in_both_forms() {
    for form in ["", "--dwarf-5"] {
        let lab = linked("g++ -g");
        lab.run("cp program sibling");
        lab.run(&format!("dwz {form} -m common.dwz program sibling"));
        let dump = lab.dump("./program");
        assert_fields(&dump.show("circle"), json!({"notes": []}));
        lab.run("rm common.dwz");
        assert_contains(&dump.show("circle")["notes"].to_string(), "dwz file");
    }
}

#[test]
fn a_debug_file_may_have_the_size_of_its_program() {
    let lab = linked("g++ -g");
    split_off(&lab, "program.debug");
    let dump = lab.dump("./program");
    lab.run("truncate --size 1M program program.debug");
    assert_has_debug_info(&dump.show("circle"));
}

#[test]
fn a_debugger_notices_a_debug_file_that_is_supplied_later() {
    let lab = linked("g++ -g");
    lab.run("mkdir store");
    split_off(&lab, "store/program.debug");
    let show = format!("vtbl --json {}", lab.dump("./program").printed.get("circle"));

    for supply in [
        "add-symbol-file store/program.debug",
        "symbol-file store/program.debug",
        "set debug-file-directory store",
        "shell cp store/program.debug .",
    ] {
        let reports = lab.gdb("program dump0", &[&show, supply, &show]).exactly(2);
        assert_has_only_rtti(&reports[0]);
        assert_has_debug_info(&reports[1]);
    }
}

#[test]
fn embedded_symbols_name_the_slots() {
    let lab = linked("g++");
    split_off(&lab, "symbols");
    lab.run("xz symbols");
    lab.run("objcopy --add-section .gnu_debugdata=symbols.xz program");
    assert_has_only_symbols(&lab.dump("./program").show("circle"));
}

#[test]
fn debuginfod_supplies_the_program_only_when_asked() {
    for name in ["debuginfod", "debuginfod-find", "ip"] {
        require(name);
    }
    let lab = linked("g++ -g");
    lab.run("mkdir served");
    split_off(&lab, "served/program.debug");
    let dump = lab.dump("./program");
    lab.run("mv program served");

    // The loop waits for the server's scan. The deadline on the whole script bounds it.
    let show = format!("{VTBL} --json --core dump0 {}", dump.printed.get("circle"));
    let script = format!(
        "ip link set lo up
         debuginfod -d :memory: -p 8002 -F served >&2 & server=$!
         trap 'kill $server' EXIT
         export DEBUGINFOD_CACHE_PATH=$PWD/cache
         {show}
         export DEBUGINFOD_URLS=http://127.0.0.1:8002
         until debuginfod-find debuginfo served/program &&
               debuginfod-find executable served/program; do
           rm -rf cache
           sleep 0.1
         done >&2
         rm -rf cache
         {show}"
    );
    // The server cannot be told where to listen, so it gets a network that has only loopback.
    let mut isolated = tool("unshare");
    isolated.args(["--map-root-user", "--net", "sh", "-c", &script]).current_dir(lab.dir());
    let reports = Output::of(&mut isolated).exactly(2);

    let unasked = &reports[0];
    assert_fields(unasked, json!({"object": {"size": null}}));
    assert_fields(sides_slot(unasked), json!({"function": null, "source": null}));
    assert_fields(&unasked["missing_files"][0], json!({"is_executable": true}));
    assert_has_debug_info(&reports[1]);
}
