//! Whether storage is freed, on a real glibc. `scripts/test-glibc` runs these on other builds of it.

mod support;

use support::*;

/// The linker's options that choose another glibc than the system's.
const GLIBC_OPTIONS: &str = "VTBL_TEST_GLIBC_OPTIONS";

/// `kWidgetOffset`
const WIDGET_OFFSET: u64 = 32;

fn built_by(compiler: &str) -> Lab {
    let options = "-O1 -fno-exceptions -fno-rtti -Wl,--as-needed";
    Lab::built(&format!("{compiler} {options}"), "malloc_states.cpp")
}

/// The C compiler's driver links no libstdc++, which would need the system's glibc.
fn built(options: &str) -> Lab {
    built_by(&format!("gcc {options} {}", std::env::var(GLIBC_OPTIONS).unwrap_or_default()))
}

/// Holds `show` and the census against what the program printed. `vtbl` runs a command line.
#[track_caller]
fn check(printed: &Printed, vtbl: impl Fn(&str) -> Output) {
    check_storage(printed, &vtbl);

    let found = vtbl("find Widget --json --limit 1000").report();
    let addresses = items(&found["objects"]).iter().map(|object| text(&object["address"]));
    let addresses: Vec<_> = addresses.collect();
    for live in printed.all("live") {
        assert!(addresses.contains(&live), "{live} is not among {found}");
    }
    for freed in printed.all("freed") {
        assert!(!addresses.contains(&freed), "{freed} is among {found}");
    }
    assert_fields(&found, json!({"partial": false}));
    assert_lacks(&found["notes"].to_string(), "Freed memory");
}

#[track_caller]
fn check_storage(printed: &Printed, vtbl: impl Fn(&str) -> Output) {
    for (label, kind) in [("live", "heap"), ("freed", "free")] {
        let addresses = printed.all(label);
        let output = vtbl(&format!("show --json {}", addresses.join(" ")));
        for report in output.exactly(addresses.len()) {
            assert_fields(&report, json!({"storage": {"kind": kind}}));
        }
    }
}

#[track_caller]
fn check_dump(dump: &Dump) {
    check(&dump.printed, |line| dump.vtbl(line));
}

#[test]
fn each_threads_freed_blocks_are_found_in_a_core_and_in_a_process() {
    let lab = built("");
    check_dump(&lab.dump("./program threads"));
    let running = lab.start("./program threads wait");
    check(&running.printed, |line| running.vtbl(line));
}

#[test]
fn tunables_change_no_answer() {
    let lab = built("");
    for tunable in ["arena_max=1", "tcache_count=0", "tcache_max=1000000"] {
        println!("with {tunable}");
        let line = format!("env GLIBC_TUNABLES=glibc.malloc.{tunable} ./program threads wait");
        let running = lab.start(&line);
        check(&running.printed, |line| running.vtbl(line));
    }
}

#[test]
fn a_main_heap_that_does_not_use_brk_gives_no_wrong_answer() {
    let lab = built("");
    let running = lab.start("env GLIBC_TUNABLES=glibc.malloc.hugetlb=2 ./program threads wait");
    for (label, kinds) in [("live", ["heap", "unchecked"]), ("freed", ["free", "free"])] {
        let addresses = running.printed.all(label);
        let output = running.vtbl(&format!("show --json {}", addresses.join(" ")));
        for report in output.exactly(addresses.len()) {
            assert!(kinds.contains(&text(&report["storage"]["kind"])), "{label}: {report}");
        }
    }
}

#[test]
fn a_static_executable_is_read_alike() {
    // An older libc lacks a function that libgcc's unwinder names, and that is never called here.
    check_dump(&built("-static -Wl,--warn-unresolved-symbols").dump("./program threads"));
}

#[test]
fn caches_are_found_in_a_minidump_which_has_no_thread_pointers() {
    let lab = built("");
    let save = "process save-core --plugin-name=minidump --style=full minidump";
    lab.lldb("program", &["process launch -o printed -- threads", save]);
    check(&Printed(lab.read_text("printed")), |line| lab.vtbl(&format!("{line} --core minidump")));
}

#[test]
fn caches_are_found_in_qemus_cores_of_other_processors() {
    for compiler in ["i686-linux-gnu-g++", "aarch64-linux-gnu-g++"] {
        println!("with {compiler}");
        check_dump(&built_by(compiler).dump_built_by(compiler, "./program threads"));
    }
}

#[test]
fn what_a_thread_freed_before_a_fork_is_freed_in_the_child() {
    let lab = built("");
    let running = lab.start("./program forked wait");
    let parent = running.process.pid();
    let child = std::fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    check(&running.printed, |line| lab.vtbl(&format!("{line} --pid {child}")));
}

#[test]
fn long_lists_of_a_process_are_followed_to_their_ends() {
    let lab = built("");
    let running = lab.start("./program long wait");
    check(&running.printed, |line| running.vtbl(line));
}

#[test]
fn a_tcache_is_no_holder_of_what_it_has() {
    let lab = built("");
    let dump = lab.dump("./program threads");
    let freed = dump.printed.all("freed");
    // A class takes 7 chunks, or 16 from glibc 2.43. The cache points at the last that it took.
    let last_class = &freed[freed.len() - 20..];
    for address in [last_class[6], last_class[15]] {
        let block = hex(address) - WIDGET_OFFSET;
        let holders = dump.vtbl(&format!("refs {block:#x}")).stdout;
        for usable_size in [584, 648, 760, 776] {
            assert_lacks(&holders, &format!("heap block of {usable_size}"));
        }
    }
}

#[test]
fn a_vast_bin_is_followed_in_a_core_but_keeps_no_process_waiting() {
    let lab = built("");
    let dump = lab.dump("./program vast");
    assert_fields(&dump.show("freed"), json!({"storage": {"kind": "free"}}));

    let running = lab.start("./program vast wait");
    let line =
        format!("show --json {} {}", running.printed.get("freed"), running.printed.get("live"));
    let reports = running.vtbl(&line).exactly(2);
    assert_eq!(reports[0]["storage"]["kind"], "unchecked", "{}", reports[0]);
    assert!(text(&reports[0]["storage"]["reason"]).contains("too long"), "{}", reports[0]);
    assert_eq!(reports[1]["storage"]["kind"], "heap", "{}", reports[1]);
    assert!(reports[1]["notes"].to_string().contains("too long"), "{}", reports[1]);
}
