//! Objects whose vptrs are intact, though they are dead, unfinished or in the wrong place.

mod support;

use support::*;

/// Ends the label of a case that only debug info can tell.
const NEEDS_DEBUG_INFO: &str = "+g";

/// Holds each line that lifetimes.cpp prints against its dump.
fn check_lifetimes(compiler: &str) {
    let lab = Lab::built(&format!("{compiler} -std=c++20"), "lifetimes.cpp");
    let dump = lab.dump_built_by(compiler, "./program");
    let has_debug_info = compiler.ends_with("-g");
    let mut cases: Vec<_> = dump.printed.lines().filter(|words| words.len() == 3).collect();
    cases.retain(|words| has_debug_info || !words[0].ends_with(NEEDS_DEBUG_INFO));
    assert!(cases.len() > 25, "too few cases in:\n{}", dump.printed.0);

    let addresses: Vec<_> = cases.iter().map(|words| words[1]).collect();
    for (words, report) in cases.iter().zip(dump.show_all(&addresses)) {
        // gcore does not record which pages may be read, and the report must then say so.
        if words[0] == "protected" && report["notes"].to_string().contains("gcore") {
            continue;
        }
        assert_eq!(report["verdict"], words[2], "{} by {compiler}: {report}", words[0]);
    }
}

#[test]
fn dead_objects_are_told_from_live_ones_with_libstdcxx() {
    check_lifetimes("g++ -g");
}

#[test]
fn dead_objects_are_told_from_live_ones_with_libcxx() {
    check_lifetimes("clang++-19 -stdlib=libc++ -O2 -g");
}

#[test]
fn dead_objects_are_told_from_live_ones_in_a_stripped_program() {
    check_lifetimes("g++ -s");
}

#[test]
fn a_running_constructor_or_destructor_is_a_transition_only_for_a_base() {
    for compiler in ["g++ -g", "g++ -O2 -g"] {
        let lab = Lab::built(compiler, "lifetimes_running.cpp");
        let report_in = |mode: &str| {
            println!("checking {mode} by {compiler}");
            lab.dump(&format!("./program '{mode}'")).show("object")
        };
        for (mode, complete) in [
            ("Derived", "Derived"),
            ("~Derived", "Derived"),
            ("Second", "Second"),
            ("~shared", "Derived"),
        ] {
            let transition = json!({"in_charge": "Base", "complete": complete});
            let wanted = json!({"verdict": "in_transition", "transition": transition});
            assert_fields(&report_in(mode), wanted);
        }
        for mode in ["Base", "~Base", "Holder", "Decorator", "optional"] {
            assert_fields(&report_in(mode), json!({"verdict": "valid"}));
        }
    }
}

#[test]
fn a_nameless_constructor_is_not_passed_over_in_silence() {
    let lab = Lab::built("g++ -O2 -s", "lifetimes_running.cpp");
    let report = lab.dump("./program Derived").show("object");
    assert_contains(&report["notes"].to_string(), "may be only a base");
}

#[test]
fn a_vptr_of_another_run_dangles() {
    let lab = Lab::built("g++ -g -pie -fPIE", "lifetimes_saved.cpp");
    let dump = lab.dump("./program");
    for (label, class) in [("login", "Login"), ("pipe", "Pipe")] {
        let report = dump.show(label);
        assert_fields(&report, json!({"verdict": "dangling_vptr"}));
        assert_contains(&report["explanation"].to_string(), &format!("the vptr of {class} "));
    }
    assert_fields(&dump.show("stray"), json!({"verdict": "not_a_vptr"}));
}

#[test]
fn every_view_says_that_storage_is_unchecked() {
    let lab = Lab::on_unknown_malloc("g++ -g", "lifetimes_running.cpp");
    let dump = lab.dump("./program Base");
    let object = dump.printed.get("object");
    for line in [
        format!("show {object}"),
        format!("show --dot {object}"),
        format!("layout {object}"),
        format!("call {object} 0"),
    ] {
        dump.vtbl(&line).assert_prints("Not checked whether this storage was freed");
    }
}

#[test]
fn a_local_whose_vptr_has_gone_back_to_a_base_is_in_transition() {
    let lab = Lab::built("g++ -g", "lifetimes_running.cpp");
    let commands = ["run local", "frame function main", "vtbl --json local", "vtbl --json alias"];
    let reports = lab.gdb("program", &commands).exactly(2);
    assert_fields(&reports[0], json!({"transition": {"complete": "Derived"}}));
    assert_fields(&reports[1], json!({"verdict": "type_mismatch"}));
}
