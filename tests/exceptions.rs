//! `vtbl exception`, in gdb, in lldb and on a core.

mod support;

use support::*;

const BUILDS: [&str; 2] = ["g++ -g", "clang++-19 -O2 -stdlib=libc++"];

fn disk_error(printed: &Printed, label: &str, flight: &str) -> Value {
    json!({
        "address": printed.get(label),
        "verdict": "valid",
        "object": {"type": "DiskError"},
        "exception": {"type": "DiskError", "message": label},
        "flight": flight,
    })
}

/// What is in flight in the guard's destructor, the newest first.
fn in_guard(printed: &Printed) -> Vec<Value> {
    vec![
        json!({"exception": {"type": "int"}, "flight": "caught"}),
        disk_error(printed, "unwinding", "unwinding"),
        disk_error(printed, "outer", "caught"),
    ]
}

fn run(debugger: Debugger) -> &'static str {
    match debugger {
        Debugger::Gdb => "run >printed",
        Debugger::Lldb => "process launch -o printed",
    }
}

#[test]
fn each_stage_is_seen_in_both_debuggers() {
    for compiler in BUILDS {
        let lab = Lab::built(compiler, "exceptions.cpp");
        for debugger in Debugger::BOTH {
            let (list, next) = ("vtbl exception --json", "continue");
            let commands =
                ["b stop", run(debugger), list, next, list, next, list, next, "vtbl exception"];
            let output = debugger.run(&lab, &commands);
            let printed = Printed(lab.read_text("printed"));
            let wanted =
                [vec![disk_error(&printed, "outer", "caught")], in_guard(&printed)].concat();
            assert_fields(&output.exactly(wanted.len()).into(), wanted.into());
            output.assert_prints("No exception is in flight.");
        }
    }
}

#[test]
fn one_that_is_just_being_thrown_is_seen() {
    let lab = Lab::built(BUILDS[0], "exceptions.cpp");
    for (debugger, stop) in
        [(Debugger::Gdb, "catch throw"), (Debugger::Lldb, "breakpoint set -E c++")]
    {
        let report = debugger.run(&lab, &[stop, run(debugger), "vtbl exception --json"]).report();
        assert_fields(&report, disk_error(&Printed(lab.read_text("printed")), "outer", "thrown"));
        assert_fields(&report, json!({"exception": {"thrown_at": {"function": "main"}}}));
    }
}

#[test]
fn a_core_has_them_too() {
    for compiler in BUILDS {
        let lab = Lab::built(compiler, "exceptions.cpp");
        let dump = lab.dump("./program for-core");
        let reports = dump.vtbl("exception --json").exactly(3);
        assert_fields(&reports.into(), in_guard(&dump.printed).into());
        dump.vtbl("exception").assert_prints("Unwinding the stack in thread");
    }
}
