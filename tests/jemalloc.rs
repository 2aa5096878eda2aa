//! Whether storage is freed, on a real jemalloc.

mod support;

use std::collections::BTreeSet;

use support::*;

/// The linker's options that choose another build of the library than the system's.
const JEMALLOC_OPTIONS: &str = "VTBL_TEST_JEMALLOC_OPTIONS";

fn linked() -> Lab {
    let options = std::env::var(JEMALLOC_OPTIONS).unwrap_or_default();
    Lab::built(&format!("g++ -O1 {options} -Wl,--no-as-needed -ljemalloc"), "jemalloc.cpp")
}

/// Holds `show` and `find` against what the program printed. `vtbl` runs a command line.
#[track_caller]
fn check(printed: &Printed, vtbl: impl Fn(&str) -> Output) {
    let kinds = [("live", "heap"), ("in-live", "heap"), ("freed", "free"), ("in-freed", "free")];
    for (label, kind) in kinds {
        // `find` covers them all below.
        let addresses: Vec<_> = printed.all(label).into_iter().step_by(7).collect();
        let output = vtbl(&format!("show --json {}", addresses.join(" ")));
        for report in output.exactly(addresses.len()) {
            assert_fields(&report, json!({"storage": {"kind": kind}}));
        }
    }

    let found = vtbl("find Widget --json --limit 5000").report();
    let addresses = items(&found["objects"]).iter().map(|object| text(&object["address"]));
    assert_eq!(addresses.collect::<BTreeSet<_>>(), printed.all("live").into_iter().collect());
    assert_lacks(&found["notes"].to_string(), "Freed memory");
}

#[track_caller]
fn check_process(lab: &Lab, options: &str) {
    println!("with {options}");
    let running = lab.start(&format!("env MALLOC_CONF={options} ./program wait"));
    check(&running.printed, |line| running.vtbl(line));
}

#[test]
fn freed_blocks_are_found_in_cores_and_in_a_process() {
    let lab = linked();
    let dump = lab.dump("./program");
    check(&dump.printed, |line| dump.vtbl(line));
    check_process(&lab, "");
}

#[test]
fn a_stripped_static_link_is_read() {
    let lab = Lab::with(&["jemalloc.cpp"]);
    lab.run("g++ -O1 -s -pthread jemalloc.cpp -l:libjemalloc_pic.a -o program");
    check_process(&lab, "");
}

#[test]
fn options_change_no_answer() {
    let lab = linked();
    for options in [
        "tcache:false,narenas:1",
        "tcache_max:8000000,cache_oblivious:false,bin_shards:1-200:4",
        "dirty_decay_ms:0,background_thread:true,metadata_thp:auto",
        "dss:primary,slab_sizes:1-4096:3,percpu_arena:percpu",
    ] {
        check_process(&lab, options);
    }
}

#[test]
fn the_huge_page_allocator_is_named_and_not_checked() {
    let lab = linked();
    let running = lab.start("env MALLOC_CONF=hpa:true ./program wait");
    let reason = "the program uses jemalloc's huge page allocator";
    let storage = json!({"kind": "unchecked", "reason": reason});
    assert_fields(&running.show("freed"), json!({"storage": storage}));
}

#[test]
fn a_damaged_cache_leaves_blocks_unchecked() {
    let lab = linked();
    let running = lab.start("env DAMAGE=1 ./program wait");
    let storage = json!({"kind": "unchecked", "reason": "a thread's malloc cache was not found"});
    assert_fields(&running.show("live"), json!({"storage": storage}));
}

#[test]
fn a_thread_inside_free_leaves_blocks_unchecked() {
    let lab = linked();
    let dump = lab.dump("env BAD_FREE=1 ./program");
    let reason = "a thread was in the middle of malloc or free";
    assert_fields(&dump.show("live"), json!({"storage": {"kind": "unchecked", "reason": reason}}));
}

#[test]
fn both_debuggers_tell_freed_from_live() {
    let lab = linked();
    let dump = lab.dump("./program");
    let show = format!("vtbl --json {} {}", dump.printed.get("freed"), dump.printed.get("live"));
    let in_gdb = lab.gdb(&format!("program {}", dump.core), &[&show]);
    let in_lldb = lab.lldb(&format!("program -c {}", dump.core), &[&show]);
    for output in [in_gdb, in_lldb] {
        let reports = output.exactly(2);
        assert_fields(&reports[0], json!({"storage": {"kind": "free"}}));
        assert_fields(&reports[1], json!({"storage": {"kind": "heap"}}));
    }
}
