//! `vtbl crash`, against the truth that each mode of the `crash_*.cpp` programs prints as it dies.

mod support;

use support::*;

const PROGRAMS: [&str; 3] = ["crash_uses.cpp", "crash_causes.cpp", "crash_innocents.cpp"];

/// Without debug info, these have the very instructions of a virtual call on a broken object.
const LOOKALIKES: [&str; 2] = ["operation-missing", "operations-null"];

/// What a program has printed under a label.
fn truth<'a>(printed: &'a Printed, label: &str) -> Option<&'a str> {
    printed.0.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' '))
}

/// The fields that the report must have.
fn wanted(printed: &Printed, has_types: bool) -> Value {
    let cause = printed.get("cause");
    let mut wanted = json!({"cause": cause});
    if cause == "other" {
        wanted["this"] = Value::Null;
    }
    if let Some(this) = truth(printed, "this") {
        wanted["this"] = this.into();
        wanted["report"] = json!({"verdict": printed.get("verdict")});
    }
    if let Some(slot) = truth(printed, "slot") {
        wanted["slot"] = slot.parse::<u64>().unwrap().into();
    }
    if let Some(holder) = truth(printed, "holder") {
        wanted["holder"] = json!({"address": holder, "report": {"verdict": "freed"}});
    }
    for (label, field) in [("method", "method"), ("class", "static_class")] {
        if let Some(name) = truth(printed, label).filter(|_| has_types) {
            wanted[field] = name.into();
        }
    }
    wanted
}

/// Whether a report that lacks something says nothing wrong.
fn is_only_incomplete(report: &Value, wanted: &Value) -> bool {
    wanted.as_object().unwrap().iter().all(|(field, value)| {
        report[field].is_null() || report[field] == "other" || has_fields(&report[field], value)
    })
}

/// `lost` are the modes whose evidence does not survive in this build.
fn check_build(compiler: &str, lost: &[&str]) {
    let has_types = compiler.split(' ').any(|option| option == "-g");
    let mut faults = Vec::new();
    for source in PROGRAMS {
        let lab = Lab::built(&format!("{compiler} -std=c++17"), source);
        for line in lab.run_built_by(compiler, "./program").lines() {
            let (mode, needs) = line.split_once(' ').unwrap_or((line, ""));
            if !has_types && LOOKALIKES.contains(&mode) {
                continue;
            }
            let dump = lab.dump_built_by(compiler, &format!("./program {mode}"));
            let output = dump.vtbl("crash --json");
            let (report, wanted) = (output.report(), wanted(&dump.printed, has_types));
            output.assert_status(i32::from(report["cause"] != "other"));

            let may_lack = lost.contains(&mode) || (needs == "needs-types" && !has_types);
            if let Some(difference) = difference(&report, &wanted)
                && !(may_lack && is_only_incomplete(&report, &wanted))
            {
                faults.push(format!("{mode}{difference}\n{}", dump.vtbl("crash").stdout));
            }
            std::fs::remove_file(lab.path(&dump.core)).unwrap();
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

macro_rules! builds {
    ($($name:ident: $compiler:expr, $lost:expr;)*) => {
        $(#[test] fn $name() { check_build($compiler, &$lost); })*
    };
}

/// Optimised code overwrites the last pointer to the object in these, and no search can single it out.
const OVERWRITTEN: [&str; 6] = [
    "holder-unique",
    "holder-unsorted",
    "holder-two-deep",
    "pure-among-destroyed",
    "reused-library-fault",
    "member-memcpy",
];
/// On AArch64 a result takes the register of `this`, so a short method loses that at once.
const OVERWRITTEN_BY_RESULT: [&str; 6] = [
    "member-direct",
    "member-strlen",
    "member-string",
    "member-vector",
    "skipped-offset",
    "reused-deep-fault",
];

builds! {
    gcc: "g++ -O0 -g", [];
    gcc_optimised: "g++ -O2 -g", [&OVERWRITTEN[..], &["member-strlen"]].concat();
    gcc_stripped: "g++ -O2 -s", OVERWRITTEN;
    clang: "clang++-19 -O0 -g", [];
    clang_optimised_libcxx: "clang++-19 -O2 -g -stdlib=libc++", [&OVERWRITTEN[..], &["member-string"]].concat();
    retpolines: "g++ -O0 -g -mindirect-branch=thunk -fcf-protection=none", [];
    x86_optimised: "i686-linux-gnu-g++ -O2 -g", [];
    aarch64_optimised: "aarch64-linux-gnu-g++ -O2 -g", [OVERWRITTEN, OVERWRITTEN_BY_RESULT].concat();
}

#[test]
fn a_check_of_control_flow_integrity_is_traced_to_its_object() {
    let cfi =
        "-flto -fuse-ld=lld -fvisibility=hidden -fsanitize=cfi-vcall -fno-sanitize-ignorelist";
    let lab = Lab::built(&format!("{CLANG} -std=c++17 -O2 -g {cfi}"), "crash_uses.cpp");
    for mode in ["nested-loops", "catch-block", "returns-class"] {
        let dump = lab.dump(&format!("./program {mode}"));
        let crash = dump.vtbl("crash --json").report();
        assert_fields(&crash, wanted(&dump.printed, true));
        assert_fields(&crash, json!({"signal": "SIGILL", "stage": "checking"}));
    }

    // The checks of all its cases share one trap, so the slot is not known.
    let dump = lab.dump("./program switch-table");
    assert_fields(&dump.vtbl("crash --json").report(), json!({"this": dump.printed.get("this")}));
}

#[test]
fn a_sound_object_without_rtti_is_named_as_that() {
    let lab = Lab::with(&["crash_no_rtti.cpp"]);
    lab.run("g++ -g -fno-rtti -DMAKER -c crash_no_rtti.cpp -o maker.o");
    lab.run("g++ -g -std=c++17 crash_no_rtti.cpp maker.o -o program");
    for mode in ["cast", "name"] {
        let dump = lab.dump(&format!("./program {mode}"));
        assert_fields(&dump.vtbl("crash --json").report(), wanted(&dump.printed, true));
        dump.vtbl("crash").assert_prints("-fno-rtti");
    }
}

#[test]
fn a_c_program_makes_no_virtual_call() {
    for compiler in ["gcc -O2 -g", "gcc -O2 -s"] {
        let lab = Lab::built(compiler, "crash_c_table.c");
        let crash = lab.dump("./program").vtbl("crash --json").report();
        assert_fields(&crash, json!({"cause": "other", "this": null, "gave_up": null}));
    }
}

#[test]
fn the_view_tells_giving_up_from_finding_nothing() {
    let lab = Lab::built("g++ -std=c++17 -O2 -g", "crash_causes.cpp");
    lab.dump("./program reused-library-fault").vtbl("crash").assert_prints("The search gave up");

    let lab = Lab::built("g++ -std=c++17 -O2 -g", "crash_innocents.cpp");
    let output = lab.dump("./program minus-one").vtbl("crash");
    output.assert_prints("No broken object was found to blame.");
    output.assert_prints("read from nowhere");
    lab.dump("./program stack-overflow").vtbl("crash").assert_prints("The stack has overflowed.");
}

#[test]
fn both_debuggers_find_a_holder_and_a_wrong_function() {
    let lab = Lab::built("g++ -std=c++17 -g", "crash_causes.cpp");
    for debugger in Debugger::BOTH {
        for mode in ["holder-unique", "reused-deep-fault", "pure-pointer-cleared"] {
            let run = match debugger {
                Debugger::Gdb => format!("run {mode} >printed"),
                Debugger::Lldb => format!("process launch -o printed -- {mode}"),
            };
            lab.write("printed", "");
            let crash = debugger.run(&lab, &[&run, "vtbl crash --json"]).report();
            assert_fields(&crash, wanted(&Printed(lab.read_text("printed")), true));
        }
    }
}
