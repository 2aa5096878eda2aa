//! Command lines as people type and paste them.

mod support;

use support::*;

/// A lab with `program` and `core`, each of which is also the name of a global.
fn namesakes() -> (Lab, Printed) {
    let lab = Lab::built("g++ -g -no-pie", "namesakes.cpp");
    let printed = lab.dump("./program").printed;
    lab.run("mv dump0 core");
    (lab, printed)
}

#[track_caller]
fn assert_class(output: &Output, class: &str) {
    assert_fields(&output.report(), json!({"verdict": "valid", "object": {"type": class}}));
}

#[test]
fn files_are_told_apart_by_their_contents() {
    let (lab, printed) = namesakes();
    lab.run("gzip -k core");
    // Each has the name that the other might have, and the recorded path leads nowhere.
    lab.run("cp core a.out");
    lab.run("mv program core.1");
    for files in ["core.1 a.out", "./a.out ./core.1", "-c core ./core.1", "core.gz --exe core.1"] {
        lab.vtbl(&format!("crash {files}")).assert_prints("SIGABRT");
        lab.vtbl(&format!("census {files} --top 5")).assert_prints("Both");
        lab.vtbl(&format!("find Both {files}")).assert_prints(printed.get("both"));
        assert_class(&lab.vtbl(&format!("--json {files} {}", printed.get("both"))), "Both");
    }
    lab.vtbl("class core.1").assert_prints("Both : Left, Right");
    lab.vtbl("class core.1 Both").assert_prints("Right::right");

    lab.write("empty", "");
    lab.vtbl("census empty").assert_refused("ulimit -c");
    lab.vtbl("census a.out core").assert_refused("second dump");
    lab.vtbl("census ./missing core").assert_refused("cannot read ./missing");
    lab.vtbl("core").assert_refused("vtbl crash");
}

#[test]
fn a_name_stays_a_name() {
    let (lab, _) = namesakes();
    for source in ["--core core", "--core=core", "-c core", "-ccore", "-vc core"] {
        let census = lab.vtbl(&format!("{source} census core")).stdout;
        assert_contains(&census, "Encore");
        assert_lacks(&census, "Both");
        assert_class(&lab.vtbl(&format!("{source} --json core")), "Encore");
    }
    assert_class(&lab.vtbl("--json core program"), "Both");
    assert_class(&lab.vtbl("--json core cenus"), "Left");
    lab.vtbl("call core program right").assert_prints("Right::right");
    lab.vtbl("diff program program").assert_status(0);

    for debugger in Debugger::BOTH {
        let commands = ["run", "vtbl --json core", "vtbl --json cenus", "vtbl carsh", "vtbl gbd"];
        let output = debugger.run(&lab, &commands);
        let reports = output.exactly(2);
        assert_fields(&reports[0], json!({"object": {"type": "Encore"}}));
        assert_fields(&reports[1], json!({"object": {"type": "Left"}}));
        assert_contains(&output.all(), "Did you mean `vtbl crash`?");
        assert_eq!(output.all().matches("Did you mean `vtbl").count(), 1, "in {output}");
    }
}

#[test]
fn a_mistyped_command_gets_a_suggestion() {
    let (lab, _) = namesakes();
    for (line, meant) in [
        ("cenus", "census"),
        ("cenus --top 3 core", "census"),
        ("carsh core", "crash"),
        ("carsh ./program core", "crash"),
        ("gbd ./program", "gdb"),
    ] {
        lab.vtbl(line).assert_refused(&format!("Did you mean `vtbl {meant}`?"));
    }
    assert_lacks(&lab.vtbl("server").stderr, "Did you mean");
}

#[test]
fn a_pasted_pointer_keeps_its_class() {
    let (lab, printed) = namesakes();
    let (both, right) = (printed.get("both"), printed.get("right"));
    let forms = [
        format!("(Right*){right}"),
        format!("(const Right *) {right} <program+16>"),
        format!("$1 = (Right *) {right} <program+16>"),
        format!("(Right *) $0 = {right}"),
        format!("(Right &) @{right}:"),
    ];
    for form in &forms {
        for words in [format!("'{form}'"), form.clone()] {
            let output = lab.vtbl(&format!("core {words} --json"));
            assert_class(&output, "Both");
            assert_fields(&output.report(), json!({"static_type": "Right *"}));
            lab.vtbl(&format!("call core {words} 0")).assert_prints("Right::right");
        }
    }
    for debugger in Debugger::BOTH {
        let lines = forms.each_ref().map(|form| format!("vtbl --json {form}"));
        let commands: Vec<_> =
            ["run"].into_iter().chain(lines.iter().map(String::as_str)).collect();
        for report in debugger.run(&lab, &commands).exactly(forms.len()) {
            assert_fields(&report, json!({"verdict": "valid", "address": right}));
            assert_contains(text(&report["static_type"]), "Right");
        }
    }

    for class in ["Right", "Encore"] {
        let report = lab.vtbl(&format!("--json core ({class}*){both}")).report();
        assert_fields(&report, json!({"verdict": "type_mismatch"}));
    }
    for no_class in ["Alias *", "void *", "Encore **", "Left **", "long"] {
        assert_class(&lab.vtbl(&format!("--json core ({no_class}) {right}")), "Both");
    }
    lab.vtbl(&format!("core '(Right *) {right} + 8'")).assert_refused("not one address");
}

#[test]
fn a_suggested_command_works_as_printed() {
    let (lab, printed) = namesakes();
    lab.run("cp -- core -core");
    for source in ["program core", "--core=-core"] {
        let output = lab.vtbl(&format!("{source} (Right*){}", printed.get("both")));
        let next = output.stdout.lines().find_map(|line| line.strip_prefix("Next: vtbl "));
        lab.vtbl(next.unwrap_or_else(|| panic!("no next command in {output}"))).assert_status(0);
    }
}

#[test]
fn a_process_needs_only_a_short_option() {
    let lab = Lab::gallery("g++ -g");
    let running = lab.start("./program wait");
    let (pid, blob) = (running.process.pid(), running.printed.get("blob"));
    lab.vtbl(&format!("-p {pid} find Blob")).assert_prints(blob);
    lab.vtbl(&format!("find Blob ./program -p{pid}")).assert_prints(blob);
}
