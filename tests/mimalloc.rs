//! Whether storage is freed, on a real mimalloc.

mod support;

use support::*;

const PRELOAD: &str = "env LD_PRELOAD=libmimalloc.so.2";

fn built() -> Lab {
    Lab::built("g++ -O1 -pthread", "mimalloc.cpp")
}

#[track_caller]
fn check_storage(printed: &Printed, label: &str, kinds: &[&str], vtbl: impl Fn(&str) -> Output) {
    let addresses = printed.all(label);
    let output = vtbl(&format!("show --json {}", addresses.join(" ")));
    for report in output.exactly(addresses.len()) {
        assert!(kinds.contains(&text(&report["storage"]["kind"])), "{label}: {report}");
    }
}

/// Holds `show` and the census against what the program printed.
#[track_caller]
fn check(printed: &Printed, vtbl: impl Fn(&str) -> Output) {
    check_storage(printed, "live", &["heap"], &vtbl);
    check_storage(printed, "freed", &["free"], &vtbl);

    let found = vtbl("find Widget --json --limit 10000").report();
    let objects = items(&found["objects"]).iter();
    let mut addresses: Vec<_> = objects.map(|object| text(&object["address"])).collect();
    let mut live = printed.all("live");
    addresses.sort_unstable();
    live.sort_unstable();
    assert_eq!(addresses, live);
    assert_fields(&found, json!({"partial": false}));
}

#[test]
fn each_kind_of_free_block_is_found_in_a_core() {
    let lab = built();
    let dump = lab.dump(&format!("{PRELOAD} ./program"));
    check(&dump.printed, |line| dump.vtbl(line));
}

#[test]
fn a_core_from_gdb_is_read_alike() {
    let lab = Lab::built("g++ -O1 -pthread -Wl,--no-as-needed -l:libmimalloc.so.2", "mimalloc.cpp");
    let dump = lab.gcore("./program");
    check(&dump.printed, |line| dump.vtbl(line));
}

#[test]
fn options_change_no_answer_in_a_process() {
    let lab = built();
    for option in
        ["VERBOSE=0", "RESERVE_OS_MEMORY=256MiB", "EAGER_COMMIT=0", "SEGMENT_DECOMMIT_DELAY=0"]
    {
        println!("with {option}");
        let running = lab.start(&format!("{PRELOAD} MIMALLOC_{option} ./program wait"));
        check(&running.printed, |line| running.vtbl(line));
    }
}

#[test]
fn overwritten_links_give_no_wrong_answer() {
    let lab = built();
    let dump = lab.dump(&format!("{PRELOAD} ./program damage"));
    check_storage(&dump.printed, "live", &["heap", "unchecked"], |line| dump.vtbl(line));
    check_storage(&dump.printed, "freed", &["free", "unchecked"], |line| dump.vtbl(line));
}
