//! Whether storage is freed, on a real tcmalloc.

mod support;

use support::*;

const MINIMAL: &str = "-ltcmalloc_minimal";

/// The libraries come before the source, so the linker must be told that they are needed.
fn built(libraries: &str) -> Lab {
    let options = "-O1 -s -pthread -fno-builtin -Wl,--no-as-needed,-u,tc_malloc";
    Lab::built(&format!("g++ {options} {libraries}"), "tcmalloc.cpp")
}

fn kinds(printed: &Printed, label: &str, vtbl: impl Fn(&str) -> Output) -> Vec<Value> {
    let addresses = printed.all(label);
    let reports = vtbl(&format!("show --json {}", addresses.join(" "))).exactly(addresses.len());
    let mut kinds: Vec<_> =
        reports.iter().map(|report| report["storage"]["kind"].clone()).collect();
    kinds.dedup();
    kinds
}

#[track_caller]
fn check(printed: &Printed, vtbl: impl Fn(&str) -> Output) {
    let found = check_objects(printed, vtbl);
    assert_lacks(&found["notes"].to_string(), "Freed memory");
}

/// Holds `show` and `find` against what the program printed, and returns what `find` said.
#[track_caller]
fn check_objects(printed: &Printed, vtbl: impl Fn(&str) -> Output) -> Value {
    assert_eq!(kinds(printed, "live", &vtbl), ["heap"]);
    assert_eq!(kinds(printed, "freed", &vtbl), ["free"]);

    let found = vtbl("find Widget --json --limit 100000").report();
    assert_eq!(items(&found["objects"]).len().to_string(), printed.get("count"));
    assert_fields(&found, json!({"partial": false}));
    found
}

#[track_caller]
fn check_dump(dump: &Dump) {
    check(&dump.printed, |line| dump.vtbl(line));
}

#[test]
fn a_preloaded_library_is_read_however_it_is_tuned() {
    let lab = built("");
    for settings in [
        "LD_PRELOAD=libtcmalloc_minimal.so.4",
        "LD_PRELOAD=libtcmalloc_minimal.so.4 TCMALLOC_SKIP_SBRK=1 TCMALLOC_TRANSFER_NUM_OBJ=100",
        "LD_PRELOAD=libtcmalloc.so.4 TCMALLOC_SAMPLE_PARAMETER=65536 TCMALLOC_AGGRESSIVE_DECOMMIT=1",
    ] {
        check_dump(&lab.dump(&format!("env {settings} ./program")));
    }
}

#[test]
fn a_linked_library_is_read_in_a_process_and_in_gdbs_core() {
    let lab = built(MINIMAL);
    let running = lab.start("./program wait");
    check(&running.printed, |line| running.vtbl(line));
    check_dump(&lab.gcore("./program abort"));
}

#[test]
fn a_stripped_static_program_is_read() {
    let lab = built(&format!("-static {MINIMAL}"));
    check_dump(&lab.dump("./program"));
}

#[test]
fn a_link_that_leads_to_a_live_block_does_not_free_it() {
    let lab = built(MINIMAL);
    let dump = lab.dump("./program damage");
    assert_fields(&dump.show("freed"), json!({"storage": {"kind": "free"}}));
    assert_ne!(dump.show("live")["storage"]["kind"], "free");
    assert_contains(&dump.vtbl("census").all(), "Freed memory");
}

#[test]
fn the_debugging_variant_is_unchecked_even_without_its_name() {
    for libraries in ["-ltcmalloc_minimal_debug", "-l:libtcmalloc_minimal_debug.a"] {
        let lab = built(libraries);
        assert_contains(&lab.dump("./program").vtbl("census").all(), "tcmalloc_debug");
    }
}
