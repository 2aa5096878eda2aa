//! Why an object is broken.

mod support;

use support::*;

/// A line that broken.cpp printed: a pointer, and what must be said of it.
struct Expectation<'a> {
    label: &'a str,
    address: &'a str,
    verdict: &'a str,
    class: Option<&'a str>,
}

fn expectations(printed: &Printed) -> Vec<Expectation<'_>> {
    let mut all = Vec::new();
    for words in printed.lines() {
        let [label, address, verdict, class] = words[..] else { panic!("printed {words:?}") };
        let class = if class == "-" { None } else { Some(class) };
        all.push(Expectation { label, address, verdict, class });
    }
    assert_eq!(all.len(), 17, "the pointers in:\n{}", printed.0);
    all
}

#[track_caller]
fn assert_verdict(report: &Value, verdict: &str, class: Option<&str>) {
    let object = class.map(|class| json!({"type": class}));
    assert_fields(report, json!({"verdict": verdict, "object": object}));
}

/// The text for each broken pointer, under its label.
fn views_of_broken(dump: &Dump) -> String {
    let mut views = String::new();
    for expected in expectations(&dump.printed) {
        if expected.verdict != "valid" {
            views += &format!("--- {}\n{}", expected.label, dump.vtbl(expected.address).stdout);
        }
    }
    views
}

#[test]
fn every_broken_object_gets_the_verdict_that_it_prints() {
    for compiler in [
        "g++ -O0 -g",
        "g++ -O2 -g",
        "clang++-19 -O0 -g",
        "clang++-19 -O2 -g",
        "g++ -O0 -s",
        "clang++-19 -O2 -s",
    ] {
        let lab = Lab::with(&["broken.cpp", "plugin.cpp"]);
        lab.run(&format!("{compiler} -shared -fPIC plugin.cpp -o plugin.so"));
        lab.run(&format!("{compiler} -w broken.cpp -o program"));
        let dump = lab.dump("./program ./plugin.so");
        for expected in expectations(&dump.printed) {
            println!("checking {}", expected.label);
            let output = dump.vtbl(&format!("--json {}", expected.address));
            assert_verdict(&output.report(), expected.verdict, expected.class);
            output.assert_status(if expected.verdict == "valid" { 0 } else { 1 });
        }

        // Optimising drops the VTT, and stripping the only other record of whose vtable it is.
        let complete = if compiler.ends_with("-O2 -s") { None } else { Some("Join") };
        let unfinished = dump.show("under-construction");
        assert_fields(&unfinished, json!({"transition": {"complete": complete}}));

        if compiler == "g++ -O2 -g" {
            assert_view!("verdicts", views_of_broken(&dump));
        }
    }
}

#[test]
fn a_bad_vptr_is_explained_by_what_is_around_it() {
    let lab = Lab::built("g++ -g", "verdicts.cpp");
    let dump = lab.dump("./program");
    let check = |label: &str, verdict: &str, class: Option<&str>, words: &str| {
        println!("checking {label}");
        let report = dump.show(label);
        assert_verdict(&report, verdict, class);
        assert_contains(&report["explanation"].to_string(), words);
    };
    check("off-point", "not_a_vptr", Some("Pipe"), "8 bytes past where a vptr of Pipe points");
    check("first-vptr-zeroed", "zeroed_vptr", Some("Pipe"), "Another vptr says");
    check("second-vptr-text", "not_a_vptr", Some("Pipe"), "hi!!!!!!");
    check("member-zeroed", "zeroed_vptr", None, "is 0");
    check("shared-zeroed", "zeroed_vptr", None, "is 0");
    check("jemalloc-fill", "not_a_vptr", None, "jemalloc");
    check("c-table", "foreign_table", None, "operations");
    check("pointer-to-pointer", "not_a_vptr", None, "a pointer to an object of class Pipe");
    check("null-base", "null", None, "+16");
    check("dying", "in_transition", Some("Writer"), "destructor of Writer");
    check("second-base-dying", "in_transition", Some("Writer"), "a base of Pipe");
    assert_fields(&dump.show("c-table")["table"][0], json!({"function": "zero()"}));
}

/// Runs churn.cpp, and asks about every third object that it kept or freed.
fn check_churn(compiler: &str, line: &str) {
    let lab = Lab::built(compiler, "churn.cpp");
    let dump = lab.dump_built_by(compiler, line);
    for (label, verdict) in [("live", "valid"), ("freed", "freed")] {
        let addresses: Vec<&str> = dump.printed.all(label).into_iter().step_by(3).collect();
        assert!(addresses.len() > 30, "only {} objects are {label}", addresses.len());
        for report in dump.show_all(&addresses) {
            assert_fields(&report, json!({"verdict": verdict}));
        }
    }
}

#[test]
fn no_live_object_is_called_freed_and_no_freed_one_valid() {
    check_churn("g++ -O2", "./program 1");
    check_churn("clang++-19 -O0", "./program 2");
    check_churn("g++ -O2 -static -s", "./program 3");
    check_churn("g++ -O2", "env MALLOC_ARENA_MAX=1 ./program 4");
    check_churn("aarch64-linux-gnu-g++ -O2", "./program 5");
    check_churn("i686-linux-gnu-g++ -O2 -static", "./program 6");
}

#[test]
fn another_allocator_is_named_and_not_checked() {
    let lab = Lab::on_unknown_malloc("g++", "folded.cpp");
    let dump = lab.dump("./program");
    let unchecked = json!({"kind": "unchecked", "reason": "the program uses hoard"});
    assert_fields(&dump.show("cat"), json!({"verdict": "valid", "storage": unchecked}));

    let census = dump.vtbl("census Cat --json").report();
    let cats = json!({"type": "Cat", "live": 1, "may_include_stale": true});
    let is_counted = items(&census["classes"]).iter().any(|row| has_fields(row, &cats));
    assert!(is_counted, "wanted {cats} in {census}");
}

#[test]
fn a_corrupt_heap_is_not_vouched_for() {
    let lab = Lab::built("g++", "corrupt_heap.cpp");
    let dump = lab.dump("./program");
    assert_fields(&dump.show("newer"), json!({"verdict": "freed"}));
    for label in ["live", "older"] {
        assert_fields(&dump.show(label), json!({"storage": {"kind": "unchecked"}}));
    }

    let census = dump.vtbl("census --json").report();
    assert_fields(&census, json!({"partial": true}));
    assert_contains(&census["notes"].to_string(), "lists are damaged");
}
