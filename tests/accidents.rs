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
    x86_optimised: "i686-linux-gnu-g++ -O2 -g", [];
    aarch64_optimised: "aarch64-linux-gnu-g++ -O2 -g", [OVERWRITTEN, OVERWRITTEN_BY_RESULT].concat();
}
