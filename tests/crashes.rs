//! `vtbl crash`, against what each program prints before it dies.

mod support;
use support::*;

const CRASHES: [&str; 7] =
    ["null", "zeroed", "freed", "pure-in-destructor", "pure-race", "unloaded", "unrelated"];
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

fn check(compiler: &str) {
    let lab = Lab::with(&["crashes.cpp", "calls.cpp", "plugin.cpp"]);
    lab.run(&format!("{compiler} -shared -fPIC plugin.cpp -o plugin.so"));
    for (program, modes) in [("crashes", &CRASHES[..]), ("calls", &CALLS[..])] {
        lab.run(&format!("{compiler} -w -pthread {program}.cpp -o {program}"));
        for mode in modes {
            let line = format!("./{program} {mode} ./plugin.so");
            let (dump, source) = match compiler.split_once("-g++") {
                Some((target, _)) => (
                    lab.dump_foreign(target, &line),
                    format!("--exe {program} --sysroot /usr/{target}"),
                ),
                None => (lab.dump(&line), String::new()),
            };
            let output = dump.vtbl(&format!("crash --json {source}"));
            let crash = output.report();
            let (this, verdict) = (
                crash["this"].as_str().unwrap_or("0x0"),
                crash["report"]["verdict"].as_str().unwrap_or("-"),
            );
            let found = format!(
                "{} {this} {} {verdict}",
                text(&crash["cause"]),
                crash["slot"].as_i64().unwrap_or(-1)
            );
            assert_eq!(found, dump.printed.0.trim(), "{mode}");
            assert_eq!(output.status, Some(i32::from(crash["cause"] != "other")));
            if crash["cause"] == "pure_virtual_call" {
                let running = &crash["running"];
                assert_eq!(
                    (running["thread"] == crash["thread"], &running["certain"]),
                    (*mode != "pure-race", &json!(true)),
                    "{mode}: {crash}"
                );
                let name = if *mode == "constructor" { "Early::Early()" } else { "Task::~Task()" };
                assert!(
                    compiler.contains(" -s") || running["function"] == name,
                    "{mode}: {running}"
                );
            }
            let methods = [
                ("null", "Task::run()"),
                ("second-base", "Second::two()"),
                ("other-thread", "Second::three()"),
            ];
            if let Some((_, method)) =
                methods.iter().find(|it| it.0 == *mode && compiler.contains(" -g"))
            {
                assert_eq!(crash["method"], *method, "{mode}");
            }
            std::fs::remove_file(lab.path(&dump.core)).unwrap();
        }
    }
}

macro_rules! builds {
    ($($name:ident: $compiler:expr;)*) => { $(#[test] fn $name() { check($compiler); })* };
}

builds! {
    gcc: "g++ -O0 -g";
    gcc_optimised: "g++ -O2 -g";
    gcc_stripped: "g++ -O2 -s";
    clang: "clang++-19 -O0 -g";
    clang_optimised: "clang++-19 -O2 -g";
    clang_stripped_libcxx: "clang++-19 -O1 -s -stdlib=libc++";
    aarch64_stripped: "aarch64-linux-gnu-g++ -O0 -s";
    aarch64_optimised_signed: "aarch64-linux-gnu-g++ -O2 -g -mbranch-protection=standard";
}
