//! `vtbl crash`, against what each program prints before it dies.

mod support;

use support::*;

/// The ways in which crashes.cpp dies.
const CRASHES: [&str; 7] =
    ["null", "zeroed", "freed", "pure-in-destructor", "pure-race", "unloaded", "unrelated"];
/// The ways in which calls.cpp dies.
const CALLS: [&str; 12] = [
    "second-base",
    "in-handler",
    "virtual-base",
    "finding-virtual-base",
    "tail-load",
    "tail-jump",
    "null-slot",
    "guard",
    "other-thread",
    "constructor",
    "function-pointer",
    "abort",
];

/// Their table is an array of functions in the heap. Only debug info tells that from C's.
const HAND_MADE_TABLES: [&str; 2] = ["tail-jump", "null-slot"];

#[derive(Clone, Copy, PartialEq)]
enum Names {
    DebugInfo,
    Stripped,
}

fn check_build(compiler: &str, names: Names) {
    let compiler = match names {
        Names::DebugInfo => format!("{compiler} -g"),
        Names::Stripped => format!("{compiler} -s"),
    };
    let lab = Lab::with(&["crashes.cpp", "calls.cpp", "plugin.cpp"]);
    lab.run(&format!("{compiler} -shared -fPIC plugin.cpp -o plugin.so"));
    for (program, modes) in [("crashes", &CRASHES[..]), ("calls", &CALLS[..])] {
        lab.run(&format!("{compiler} -w -pthread {program}.cpp -o {program}"));
        for mode in modes {
            let dump = lab.dump_built_by(&compiler, &format!("./{program} {mode} ./plugin.so"));
            let output = dump.vtbl("crash --json");
            let crash = output.report();
            if names == Names::Stripped && HAND_MADE_TABLES.contains(mode) {
                assert_fields(&crash, json!({"cause": "other", "fault": {"access": "jump"}}));
            } else {
                check_cause(&output, &dump.printed);
            }
            check_method(&crash, mode, names);
            if crash["cause"] == "pure_virtual_call" {
                check_running_code(&crash, mode, names);
            }
            std::fs::remove_file(lab.path(&dump.core)).unwrap();
        }
    }
}

/// Holds the report against the line "cause this slot verdict" that the program printed.
fn check_cause(output: &Output, printed: &Printed) {
    let words: Vec<&str> = printed.0.split_whitespace().collect();
    let [cause, this, slot, verdict] = words[..] else { panic!("the program printed {words:?}") };
    if cause == "other" {
        let nothing_blamed = json!({"cause": cause, "this": null, "slot": null, "report": null});
        assert_fields(&output.report(), nothing_blamed);
        output.assert_status(0);
    } else {
        let slot: u64 = slot.parse().unwrap();
        let call =
            json!({"cause": cause, "this": this, "slot": slot, "report": {"verdict": verdict}});
        assert_fields(&output.report(), call);
        output.assert_status(1);
    }
}

/// In these modes the object has no class, so only the call site's debug info names the method.
fn check_method(crash: &Value, mode: &str, names: Names) {
    let method = match mode {
        "null" => "Task::run()",
        "second-base" => "Second::two()",
        "other-thread" => "Second::three()",
        _ => return,
    };
    match names {
        Names::DebugInfo => assert_fields(crash, json!({"method": method})),
        Names::Stripped => assert_fields(crash, json!({"method": null})),
    }
}

/// A pure call is blamed on the constructor or destructor that is running on the object.
fn check_running_code(crash: &Value, mode: &str, names: Names) {
    let wanted = match (names, mode) {
        (Names::Stripped, _) => json!({"certain": true, "role": null, "function": null}),
        (Names::DebugInfo, "constructor") => {
            json!({"certain": true, "role": "constructor", "function": "Early::Early()"})
        }
        (Names::DebugInfo, _) => {
            json!({"certain": true, "role": "destructor", "function": "Task::~Task()"})
        }
    };
    assert_fields(crash, json!({"running": wanted}));

    let is_other_thread = number(&crash["running"]["thread"]) != number(&crash["thread"]);
    assert_eq!(is_other_thread, mode == "pure-race", "whether another thread runs it: {crash}");
}

macro_rules! builds {
    ($($name:ident: $compiler:expr, $names:ident;)*) => {
        $(#[test] fn $name() { check_build($compiler, Names::$names); })*
    };
}

builds! {
    gcc: "g++ -O0", DebugInfo;
    gcc_optimised: "g++ -O2", DebugInfo;
    gcc_stripped: "g++ -O2", Stripped;
    clang: "clang++-19 -O0", DebugInfo;
    clang_optimised: "clang++-19 -O2", DebugInfo;
    clang_stripped_libcxx: "clang++-19 -O1 -stdlib=libc++", Stripped;
    aarch64_stripped: "aarch64-linux-gnu-g++ -O0", Stripped;
    aarch64_optimised_signed: "aarch64-linux-gnu-g++ -O2 -mbranch-protection=standard", DebugInfo;
}
