//! Programs built with AddressSanitizer, against what they know of their own objects.

mod support;

use support::*;

const COMPILERS: [&str; 2] = ["g++", "g++ -static-libasan"];
const OPTIONS: &str = "ASAN_OPTIONS=detect_stack_use_after_return=1:detect_leaks=0";

/// Two on their own, those of the large array, and one in a page of its own.
const LIVE_WIDGETS: usize = 2 + 20000 + 1;

fn built(compiler: &str) -> Lab {
    Lab::built(&format!("{compiler} -g -fsanitize=address"), "sanitized.cpp")
}

#[track_caller]
fn check(printed: &Printed, vtbl: impl Fn(&str) -> Output) {
    for (label, verdict, storage, words) in [
        ("live", "valid", "heap", "Widget"),
        ("large", "valid", "heap", "Widget"),
        ("mapped", "valid", "unchecked", "Widget"),
        ("local", "valid", "stack", "Widget"),
        ("freed", "freed", "free", "marked as freed"),
        ("redzone", "freed", "free", "in no block"),
        ("returned", "freed", "stack", "has returned"),
        ("scoped", "freed", "stack", "out of scope"),
    ] {
        println!("the {label} object");
        let report = vtbl(&format!("show --json {}", printed.get(label))).report();
        assert_fields(&report, json!({"verdict": verdict, "storage": {"kind": storage}}));
        assert_contains(&report.to_string(), words);
    }

    let census = vtbl("census --json Widget").report();
    assert_fields(&census, json!({"classes": [{"live": LIVE_WIDGETS, "stack": 1}]}));
    assert_lacks(&census["notes"].to_string(), "Freed memory");

    let refs = vtbl(&format!("refs --json {}", printed.get("live"))).report();
    let holders = items(&refs["references"]).iter().map(|reference| &reference["holder"]);
    let objects: Vec<_> = holders.filter(|holder| holder["kind"] == "object").collect();
    let addresses: Vec<_> = objects.iter().map(|holder| text(&holder["address"])).collect();
    assert_eq!(addresses, [printed.get("holder")], "in {refs}");
}

#[test]
fn the_shadow_of_a_process_is_read() {
    for compiler in COMPILERS {
        let lab = built(compiler);
        let running = lab.start(&format!("env {OPTIONS} ./program wait"));
        check(&running.printed, |line| running.vtbl(line));

        let census = running.vtbl("census --json Widget").report();
        assert_fields(&census, json!({"heap_bytes_explained": (LIVE_WIDGETS - 1) * 24}));
    }
}

#[test]
fn the_shadow_of_a_core_is_read() {
    // Only on a 32-bit target is the shadow small enough to dump in a test.
    let lab = built(
        "i686-linux-gnu-g++ -static-libasan -static-libstdc++ -static-libgcc \
        -Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2,-rpath=/usr/i686-linux-gnu/lib",
    );
    let dump = lab.dump(&format!("env {OPTIONS}:disable_coredump=0:use_madv_dontdump=0 ./program"));
    check(&dump.printed, |line| dump.vtbl(line));
}

#[test]
fn without_marks_the_storage_is_unchecked() {
    for compiler in COMPILERS {
        let lab = built(compiler);
        let dump = lab.dump(&format!("env {OPTIONS}:disable_coredump=0 ./program"));
        let running = lab.start(&format!("env {OPTIONS}:poison_heap=0 ./program wait"));
        for label in ["live", "freed"] {
            let shown = dump.vtbl(&format!("--json {}", dump.printed.get(label))).report();
            for report in [shown, running.show(label)] {
                assert_fields(&report, json!({"storage": {"kind": "unchecked"}}));
            }
        }
        for census in [dump.vtbl("census --json"), running.vtbl("census --json")] {
            assert_fields(&census.report(), json!({"heap_bytes": null}));
            census.assert_prints("Freed memory cannot be told");
        }
    }
}

#[test]
fn debuggers_read_the_shadow() {
    let lab = built("g++");
    let commands = |stop| [stop, "run", "up", "vtbl show --json array+1"];
    let gdb = Debugger::Gdb.run(&lab, &commands("break puts"));
    let lldb = Debugger::Lldb.run(&lab, &commands("breakpoint set -n puts"));
    for output in [gdb, lldb] {
        assert_fields(&output.report(), json!({"verdict": "freed", "storage": {"kind": "free"}}));
    }
}
