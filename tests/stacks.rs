//! Which objects on stacks are alive, however the stacks were made and the program died.

mod support;

use support::*;

const OVERFLOWS: [&str; 3] = ["overflow", "thread-overflow", "handler-overflow"];
const HANDLERS: [&str; 2] = ["handler", "handler-in-frame"];
const FIBRES: [&str; 4] = ["fibres-global", "fibres-heap", "fibres-in-frame", "fibres-in-thread"];

/// Holds each "label address" line against the reports that `show` gives.
#[track_caller]
fn assert_lifetimes(case: &str, printed: &Printed, run: impl Fn(&str) -> Output) {
    let objects: Vec<_> = printed.lines().filter(|words| words.len() == 2).collect();
    assert!(objects.len() >= 2, "{case} printed only:\n{}", printed.0);
    let addresses: Vec<_> = objects.iter().map(|words| words[1]).collect();
    let reports = run(&format!("show --json {}", addresses.join(" "))).reports();
    assert_eq!(reports.len(), objects.len(), "{case}");

    for (words, report) in objects.iter().zip(&reports) {
        let wanted = if words[0].starts_with("dead") { "freed" } else { "valid" };
        assert_eq!(report["verdict"], wanted, "{case}, {}: {report}", words[0]);
    }
}

#[track_caller]
fn assert_no_local_is_counted_live(case: &str, run: impl Fn(&str) -> Output) {
    let census = run("census --json Local").report();
    assert_eq!(census["total_live"], 0, "{case}: {census}");
    assert!(number(&census["classes"][0]["stack"]) > 0, "{case}: {census}");
}

#[test]
fn a_stack_is_known_after_it_overflows() {
    let lab = Lab::built("g++ -g -O1", "stacks.cpp");
    for mode in OVERFLOWS {
        let dump = lab.dump(&format!("./program {mode}"));
        assert_lifetimes(mode, &dump.printed, |line| dump.vtbl(line));
        assert_no_local_is_counted_live(mode, |line| dump.vtbl(line));
        assert_eq!(dump.show("outer")["storage"]["kind"], "stack", "{mode}");
    }
}

#[test]
fn frames_that_a_handler_or_a_fibre_suspends_are_alive() {
    for compiler in ["g++ -g", "clang++-19 -O2 -s", "aarch64-linux-gnu-g++ -O2"] {
        let lab = Lab::built(compiler, "stacks.cpp");
        for mode in HANDLERS.iter().chain(&FIBRES) {
            let dump = lab.dump_built_by(compiler, &format!("./program {mode}"));
            assert_lifetimes(&format!("{compiler} {mode}"), &dump.printed, |line| dump.vtbl(line));
        }
    }
}

#[test]
fn a_frame_just_below_the_stack_pointer_has_returned() {
    // The function that is running makes calls, so it keeps nothing in the red zone.
    let lab = Lab::built("g++ -g", "stacks.cpp");
    let dump = lab.dump("./program just-returned");
    assert_lifetimes("just-returned", &dump.printed, |line| dump.vtbl(line));
}

#[test]
fn threads_stacks_are_told_apart_with_any_guard() {
    for compiler in
        ["g++ -g", "g++ -O2 -static -s", "i686-linux-gnu-g++ -O1", "aarch64-linux-gnu-g++ -O1"]
    {
        let lab = Lab::built(compiler, "stacks.cpp");
        let dump = lab.dump_built_by(compiler, "./program threads");
        assert_lifetimes(compiler, &dump.printed, |line| dump.vtbl(line));
        assert_no_local_is_counted_live(compiler, |line| dump.vtbl(line));
    }
}

#[test]
fn threads_stacks_are_the_same_in_a_process_and_in_its_gcore_file() {
    let lab = Lab::built("g++ -g", "stacks.cpp");
    let dump = lab.gcore("./program threads");
    assert_lifetimes("gcore", &dump.printed, |line| dump.vtbl(line));
    assert_no_local_is_counted_live("gcore", |line| dump.vtbl(line));

    let running = lab.start("./program threads wait");
    assert_lifetimes("--pid", &running.printed, |line| running.vtbl(line));
    assert_no_local_is_counted_live("--pid", |line| running.vtbl(line));
}

#[test]
fn where_frames_cannot_be_followed_nothing_is_claimed_of_them() {
    let compiler = "s390x-linux-gnu-g++ -O1";
    let lab = Lab::built(compiler, "stacks.cpp");
    let dump = lab.dump_built_by(compiler, "./program threads");

    assert_eq!(dump.show("dead_of_ended")["verdict"], "freed");
    let in_doubt = dump.show("dead_in_main");
    assert_ne!(in_doubt["verdict"], "freed", "{in_doubt}");
    assert!(in_doubt["notes"].to_string().contains("has returned"), "{in_doubt}");
}
