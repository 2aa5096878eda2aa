//! `why`, `leaks` and `census --retained`, under each allocator.

mod support;

use support::*;

const GCC: &str = "g++ -g -std=c++20";
const JEMALLOC: &str = "-l:libjemalloc.so.2";
const TCMALLOC: &str = "-l:libtcmalloc_minimal.so.4";
const MIMALLOC: &str = "-l:libmimalloc.so.2";

fn number(printed: &Printed, label: &str) -> u64 {
    printed.get(label).parse().unwrap()
}

fn row<'a>(report: &'a Value, class: &str) -> &'a Value {
    let mut rows = report["classes"].as_array().unwrap().iter();
    rows.find(|row| row["type"] == class).unwrap_or(&Value::Null)
}

/// The sum of a field over the classes whose name starts so.
fn total(report: &Value, start: &str, field: &str) -> u64 {
    let rows = report["classes"].as_array().unwrap().iter();
    let wanted = rows.filter(|row| row["type"].as_str().unwrap().starts_with(start));
    wanted.map(|row| row[field].as_u64().unwrap()).sum()
}

fn check_lost(report: &Value, printed: &Printed) {
    let (sessions, orphans) = (number(printed, "sessions"), number(printed, "orphans"));
    let counts = [("Session", sessions), ("Timer", sessions), ("Orphan", orphans), ("Stray", 1)];
    for (class, objects) in counts {
        assert_eq!(row(report, class)["objects"], objects, "{class} in {report}");
    }
    for held in ["Entry", "Link", "Server", "Image", "Cursor"] {
        assert_eq!(row(report, held), &Value::Null);
    }
}

fn check_roots(dump: &Dump) {
    let why = |label: &str| dump.vtbl(&format!("why --json {}", dump.printed.get(label))).report();
    for (label, root) in [
        ("cached", json!({"kind": "global", "name": "server"})),
        ("fallback", json!({"kind": "global", "name": "settings", "member": "fallback"})),
        ("whole_global", json!({"name": "whole_global", "is_the_object": true})),
        ("end_of_chain", json!({"name": "chain"})),
        ("pooled", json!({"kind": "other"})),
        ("waiting", json!({"kind": "stack", "name": "waiting", "function": "park()"})),
        ("per_thread", json!({"kind": "thread_local"})),
        ("stray", Value::Null),
    ] {
        assert_fields(&why(label), json!({"address": dump.printed.get(label), "root": root}));
    }
    assert_fields(&why("cached")["path"][0], json!({"type": "Server", "member": "cache"}));
    assert_fields(&why("orphan"), json!({"root": null, "cycle": []}));
    let mut members = each(&why("session")["cycle"], "member").to_string();
    members.retain(char::is_alphabetic);
    assert!(members.contains("timer") && members.contains("callback"), "{members}");
}

fn check_retained(dump: &Dump) {
    let census = dump.vtbl("census --retained --json").report();
    let retained = |class: &str| row(&census, class)["retained"].as_u64().unwrap();
    let image = number(&dump.printed, "image");
    assert_eq!(census["classes"][0]["type"], "Server");
    assert!((image..2 * image).contains(&retained("Image")), "{census}");
    // Each link keeps all that follow it, and yet each counts once.
    let links = row(&census, "Link")["bytes"].as_u64().unwrap();
    assert!((links..=2 * links).contains(&retained("Link")), "{census}");

    let in_use = census["heap_bytes"].as_u64().unwrap();
    let blocks = dump.vtbl("leaks --json").report()["total_bytes"].as_u64().unwrap();
    assert!((blocks..blocks * 5 / 4).contains(&in_use), "{in_use} bytes, in blocks of {blocks}");
}

fn check_scenes(compiler: &str) {
    let lab = Lab::built(compiler, "leaks.cpp");
    let dump = lab.dump("./program lose");
    let output = dump.vtbl("leaks --json");
    output.assert_status(1);
    let report = output.report();
    check_lost(&report, &dump.printed);

    let sessions = number(&dump.printed, "sessions");
    let buffers = sessions * number(&dump.printed, "buffer");
    assert_fields(&report["groups"][0], json!({"kind": "cycle", "count": sessions}));
    assert!(report["groups"][0]["bytes"].as_u64().unwrap() > buffers);
    let orphans = number(&dump.printed, "orphans");
    assert_fields(
        &report["groups"][1],
        json!({"kind": "object", "type": "Orphan", "count": orphans}),
    );
    check_roots(&dump);
    check_retained(&dump);

    let sound = lab.dump("./program sound").vtbl("leaks --json");
    sound.assert_status(0);
    assert_fields(&sound.report(), json!({"classes": [], "partial": false}));
}

fn check_random_graph(compiler: &str) {
    let lab = Lab::built(&format!("{compiler} -O2"), "graph.cpp");
    let dump = lab.dump("./program 7 30000");
    let (live, lost) = (number(&dump.printed, "live"), number(&dump.printed, "lost"));
    assert_eq!(total(&dump.vtbl("census --json").report(), "Item<", "live"), live);
    // A stale word can keep a few alive.
    let found = total(&dump.vtbl("leaks --json").report(), "Item<", "objects");
    assert!((lost * 99 / 100..=lost).contains(&found), "{found} of {lost} were found");

    for report in dump.show_all(&dump.printed.all("held")) {
        assert_fields(&report, json!({"verdict": "valid"}));
    }
    for report in dump.show_all(&dump.printed.all("freed")) {
        assert_fields(&report, json!({"verdict": "freed"}));
    }
}

fn check_allocator(library: &str) {
    let compiler = format!("{GCC} -Wl,--no-as-needed {library}");
    check_scenes(&compiler);
    check_random_graph(&compiler);
}

#[test]
fn glibc() {
    check_allocator("");
}

#[test]
fn jemalloc() {
    check_allocator(JEMALLOC);
}

#[test]
fn tcmalloc() {
    check_allocator(TCMALLOC);
}

#[test]
fn mimalloc() {
    check_allocator(MIMALLOC);
}

#[test]
fn clang_with_libcxx() {
    check_allocator_of_clang("");
    check_allocator_of_clang(JEMALLOC);
}

fn check_allocator_of_clang(library: &str) {
    let compiler = format!("clang++-19 -g -std=c++20 -stdlib=libc++ -Wl,--no-as-needed {library}");
    check_scenes(&compiler);
    check_random_graph(&compiler);
}

#[test]
fn a_stripped_program_has_the_same_leaks() {
    for compiler in ["g++ -std=c++20 -s", "i686-linux-gnu-g++ -std=c++20 -static -s"] {
        let lab = Lab::built(compiler, "leaks.cpp");
        let dump = lab.dump("./program lose");
        check_lost(&dump.vtbl("leaks --json").report(), &dump.printed);
    }
}

#[test]
fn both_debuggers_find_them_in_a_live_process() {
    let lab = Lab::built(GCC, "leaks.cpp");
    let printed = lab.dump("./program lose").printed;
    for debugger in Debugger::BOTH {
        let commands = ["run lose", "vtbl leaks --json", "vtbl why --json server->logo"];
        let reports = debugger.run(&lab, &commands).exactly(2);
        check_lost(&reports[0], &printed);
        assert_fields(&reports[1]["path"][0], json!({"type": "Server", "member": "logo"}));
    }
}

#[test]
fn valgrind_loses_as_many_blocks() {
    require("valgrind");
    let lab = Lab::built(GCC, "leaks.cpp");
    lab.run("valgrind --log-file=log ./program exit");
    let line = regex::Regex::new(r"(?:definitely|indirectly) lost: \S+ bytes in (\d+) blocks");
    let log = lab.read_text("log");
    let counts = line
        .unwrap()
        .captures_iter(&log)
        .map(|found| found[1].parse::<u64>().unwrap())
        .sum::<u64>();
    assert_fields(
        &lab.dump("./program lose").vtbl("leaks --json").report(),
        json!({"lost_blocks": counts}),
    );
}

#[test]
fn a_freed_object_gets_its_verdict() {
    let lab = Lab::built(GCC, "graph.cpp");
    let dump = lab.dump("./program 1 1000");
    let output = dump.vtbl(&format!("why --json {}", dump.printed.get("freed")));
    assert_fields(&output.report(), json!({"verdict": "freed"}));
    output.assert_status(1);
}
