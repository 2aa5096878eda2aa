//! `vtbl crash` on uncaught exceptions and bad frees, against what the program prints of itself.

mod support;

use support::*;

/// The ways in which aborts.cpp dies.
const ENDINGS: &str = "uncaught noexcept thread rethrow dependent translated handlers \
                       abort-in-catch joinable joinable-in-catch after-catch unwinding own-handler";
const TYPES: &str = "int plain holder c-string short long mixed reworded constant";
const FREES: &str = "second-base cookie element in-vector twice strings overflow";

/// Holds a report against each line of JSON that the program printed.
fn assert_expected(crash: &Value, printed: &Printed) {
    assert!(!printed.0.is_empty(), "the program printed nothing");
    for line in printed.0.lines() {
        assert_fields(crash, serde_json::from_str(line).unwrap());
    }
}

fn check_modes(lab: &Lab, compiler: &str, modes: &[&str]) {
    for mode in modes.iter().flat_map(|list| list.split_whitespace()) {
        let dump = lab.dump_built_by(compiler, &format!("./program {mode}"));
        let output = dump.vtbl("crash --json");
        let crash = output.report();
        assert_expected(&crash, &dump.printed);
        output.assert_status(i32::from(crash["cause"] != "other" || !crash["bad_free"].is_null()));
        std::fs::remove_file(lab.path(&dump.core)).unwrap();
    }
}

macro_rules! builds {
    ($($name:ident: $compiler:expr, $modes:expr;)*) => {
        $(#[test] fn $name() {
            let lab = Lab::built($compiler, "aborts.cpp");
            check_modes(&lab, $compiler, &$modes);
            if cross_target($compiler).is_none() {
                check_nested(&lab, $compiler);
            }
        })*
    };
}

builds! {
    gcc_stripped: "g++ -O2 -s", [ENDINGS, FREES];
    gcc_static_stripped: "g++ -O1 -static -s", [ENDINGS, "mixed reworded"];
    gcc_static: "g++ -O2 -static", ["noexcept", FREES];
    clang_libcxx: "clang++-19 -O1 -stdlib=libc++ -s", [ENDINGS, TYPES, FREES];
    aarch64: "aarch64-linux-gnu-g++ -O1", ["uncaught noexcept thread abort-in-catch constant", FREES];
    x86: "i686-linux-gnu-g++", ["uncaught dependent thread abort-in-catch long", FREES];
}

/// A destructor catches one exception while another unwinds inside the `catch` of a third.
fn check_nested(lab: &Lab, compiler: &str) {
    let dump = lab.dump_built_by(compiler, "./program nested");
    let mut command = vtbl_command();
    command.args(["crash", &dump.core]).env("VTBL_LOG", "debug").current_dir(lab.dir());
    let log = Output::of(&mut command).stderr;
    let found: Vec<_> =
        log.lines().filter_map(|line| Some(line.split_once("in flight: ")?.1)).collect();
    let wanted = [("inner", true), ("unwinding", false), ("outer", true)]
        .map(|(label, is_caught)| format!("{} is_caught={is_caught}", dump.printed.get(label)));
    assert_eq!(found, wanted);
}

#[test]
fn gcc_with_debug_info() {
    let lab = Lab::built("g++ -g", "aborts.cpp");
    check_modes(&lab, "g++", &[TYPES, FREES, "member local global"]);

    let thrown = lab.gcore("./program uncaught");
    let crash = thrown.vtbl("crash --json").report();
    assert_expected(&crash, &thrown.printed);
    let site = json!({"thrown_at": {"function": "fail()"}, "is_rethrown": false});
    assert_fields(&crash, json!({"exception": site, "report": {"verdict": "valid"}}));

    let asserted = lab.dump("./program assert");
    let crash = asserted.vtbl("crash --json").report();
    assert_expected(&crash, &asserted.printed);
    assert_contains(text(&crash["abort_message"]), "Assertion `mode.empty()' failed.");

    assert_contains(&lab.dump("./program c-string").vtbl("crash").stdout, r#""a\u{1b}[2J""#);
    assert_contains(&lab.dump("./program cookie").vtbl("crash").stdout, "needs delete[]");

    let save = "process save-core --plugin-name=minidump --style=full minidump";
    lab.lldb("program", &["process launch -o printed -- uncaught", save]);
    assert_expected(
        &lab.vtbl("crash --json minidump").report(),
        &Printed(lab.read_text("printed")),
    );
}
