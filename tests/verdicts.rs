//! Why an object is broken.

mod support;
use support::*;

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
        assert_eq!(dump.printed.lines().count(), 17);
        for line in dump.printed.lines() {
            let output = dump.vtbl(&format!("--json {}", line[1]));
            let report = output.report();
            assert_eq!(report["verdict"], line[2], "{compiler}: {line:?}");
            assert!(line[3] == "-" || report["object"]["type"] == line[3], "{compiler}: {line:?}");
            assert_eq!(output.status, Some(i32::from(line[2] != "valid")));
        }
        // Optimising drops the VTT, and stripping the only other record of whose vtable it is.
        let complete = if compiler.ends_with("-O2 -s") { json!(null) } else { json!("Join") };
        assert_eq!(
            dump.show("under-construction")["transition"]["complete"],
            complete,
            "{compiler}"
        );
        if compiler == "g++ -O2 -g" {
            let view = |line: Vec<&str>| {
                format!(
                    "--- {}\n{}",
                    line[0],
                    lab.vtbl(&format!("{} --core dump0", line[1])).stdout
                )
            };
            assert_view!(
                "verdicts",
                dump.printed.lines().filter(|it| it[2] != "valid").map(view).collect::<String>()
            );
        }
    }
}

#[test]
fn a_bad_vptr_is_explained_by_what_is_around_it() {
    let lab = Lab::built("g++ -g", "verdicts.cpp");
    let dump = lab.dump("./program");
    for (label, verdict, class, words) in [
        ("off-point", "not_a_vptr", Some("Pipe"), "8 bytes past where a vptr of Pipe points"),
        ("first-vptr-zeroed", "zeroed_vptr", Some("Pipe"), "Another vptr says"),
        ("second-vptr-text", "not_a_vptr", Some("Pipe"), "hi!!!!!!"),
        ("member-zeroed", "zeroed_vptr", None, "is 0"),
        ("shared-zeroed", "zeroed_vptr", None, "is 0"),
        ("jemalloc-fill", "not_a_vptr", None, "jemalloc"),
        ("c-table", "foreign_table", None, "operations"),
        ("pointer-to-pointer", "not_a_vptr", None, "a pointer to an object of class Pipe"),
        ("null-base", "null", None, "+16"),
        ("dying", "in_transition", Some("Writer"), "destructor of Writer"),
        ("second-base-dying", "in_transition", Some("Writer"), "a base of Pipe"),
    ] {
        let report = dump.show(label);
        assert_eq!(
            (text(&report["verdict"]), report["object"]["type"].as_str()),
            (verdict, class),
            "{label}"
        );
        assert!(
            report["explanation"].to_string().contains(words),
            "{label}: {}",
            report["explanation"]
        );
    }
    assert_eq!(dump.show("c-table")["table"][0]["function"], "zero()");
}

#[test]
fn no_live_object_is_called_freed_and_no_freed_one_valid() {
    let runs = [
        ("g++ -O2", "", 1),
        ("clang++-19 -O0", "", 2),
        ("g++ -O2 -static -s", "", 3),
        ("g++ -O2", "env MALLOC_ARENA_MAX=1", 4),
    ];
    let foreign = [("aarch64-linux-gnu-g++ -O2", "", 5), ("i686-linux-gnu-g++ -O2 -static", "", 6)];
    for (compiler, environment, seed) in runs.into_iter().chain(foreign) {
        let lab = Lab::built(compiler, "churn.cpp");
        let (dump, source) = match compiler.split_once("-g++") {
            Some((target, _)) => (
                lab.dump_foreign(target, &format!("./program {seed}")),
                format!("--exe program --sysroot /usr/{target}"),
            ),
            None => (lab.dump(&format!("{environment} ./program {seed}")), String::new()),
        };
        for (label, verdict) in [("live", "valid"), ("freed", "freed")] {
            let addresses: Vec<_> = dump
                .printed
                .lines()
                .filter(|it| it[0] == label)
                .map(|it| it[1])
                .step_by(3)
                .collect();
            let reports = dump.vtbl(&format!("--json {source} {}", addresses.join(" "))).reports();
            assert!(reports.len() == addresses.len() && reports.len() > 30, "{compiler}");
            reports
                .iter()
                .for_each(|report| assert_eq!(report["verdict"], verdict, "{compiler}: {report}"));
        }
    }
}

#[test]
fn another_allocator_is_named_and_not_checked() {
    let lab = Lab::built("g++ -Wl,--no-as-needed -l:libjemalloc.so.2", "folded.cpp");
    let dump = lab.dump("./program");
    let cat = dump.show("cat");
    assert_eq!(
        (text(&cat["verdict"]), &cat["storage"]),
        ("valid", &json!({"kind": "unchecked", "reason": "the program uses jemalloc"}))
    );
    let census = dump.vtbl("census Cat --json").report();
    assert_eq!(
        [&census["classes"][0]["live"], &census["classes"][0]["may_include_stale"]],
        [&json!(1), &json!(true)]
    );
}

#[test]
fn a_corrupt_heap_is_not_vouched_for() {
    let lab = Lab::with(&[]);
    lab.write("main.cpp", r#"#include "report.h"
        struct Item { virtual ~Item() {} long key = 1; };
        int main() {
          Item *live = print("live", new Item), *older = print("older", new Item), *newer = print("newer", new Item);
          delete older;
          delete newer;
          *(long*)opaque(newer) = 0x4141414141414141;
          finish();
        }"#);
    lab.run("g++ -w main.cpp -o program");
    let dump = lab.dump("./program");
    assert_eq!(dump.show("newer")["verdict"], "freed");
    assert_eq!(
        ["live", "older"].map(|it| dump.show(it)["storage"]["kind"].clone()),
        ["unchecked"; 2]
    );
    let census = dump.vtbl("census --json").report();
    assert!(
        census["partial"] == true && census["notes"].to_string().contains("corrupt"),
        "{census}"
    );
}
