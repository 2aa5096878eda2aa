//! `VTBL_LOG`: the account of an answer, in a shell and in both debuggers.

mod support;

use support::{Lab, Output, tool, vtbl_command};

const SOURCE: &str = "struct Shape { virtual ~Shape() {} } shape;
                      int main() { *(volatile int*)0x18 = 1; }";

/// What the log says once the program's file has been tried.
const PROGRAM_IS_ACCEPTED: &str = r#"module file: accepted module="program""#;

fn lab() -> Lab {
    let lab = Lab::new();
    lab.write("program.cpp", SOURCE);
    lab.run("g++ -g program.cpp -o program");
    lab
}

/// Runs `vtbl` with this value of the variable, or without it. Words are split as a shell would.
fn vtbl_logging(lab: &Lab, level: Option<&str>, line: &str) -> Output {
    let mut command = vtbl_command();
    match level {
        Some(level) => command.env("VTBL_LOG", level),
        None => command.env_remove("VTBL_LOG"),
    };
    Output::of(command.args(shlex::split(line).unwrap()).current_dir(lab.dir()))
}

/// Checks that the object was shown, and that all of these are in a log on standard error alone.
#[track_caller]
fn assert_logged(output: &Output, entries: &[&str]) {
    assert!(output.stdout.contains("Shape::~Shape()"), "no answer in:\n{}", output.all());
    assert!(!output.stdout.contains("DEBUG"), "the log is in the answer:\n{}", output.stdout);
    for entry in entries {
        assert!(output.stderr.contains(entry), "wanted `{entry}` in:\n{}", output.stderr);
    }
}

#[test]
fn a_shell_gets_the_log_only_when_it_asks_and_the_same_answer() {
    let lab = lab();
    let line = format!("--core {} shape", lab.dump("./program").core);

    let logged = vtbl_logging(&lab, Some("debug"), &line);
    assert_logged(
        &logged,
        &[
            "recognised the dump format=Elf",
            r#"signal=11 fault_address="0x18""#,
            "took a mapped file for a module",
            PROGRAM_IS_ACCEPTED,
        ],
    );

    for level in [None, Some(""), Some("off")] {
        let quiet = vtbl_logging(&lab, level, &line);
        assert_eq!(quiet.stderr, "", "with VTBL_LOG={level:?}");
        assert_eq!(quiet.stdout, logged.stdout, "with VTBL_LOG={level:?}");
    }
}

#[test]
fn a_bad_level_is_refused() {
    let output = vtbl_logging(&Lab::new(), Some("loud"), "--core core shape");
    output.assert_refused(r#"VTBL_LOG is "loud""#);
}

#[test]
fn gdb_shows_the_log_and_how_its_program_is_read() {
    tool("gdb");
    let lab = lab();
    let live = "gdb -nx -batch program -ex run -ex 'vtbl shape' -ex 'gcore core'";
    let output = vtbl_logging(&lab, Some("debug"), live);
    assert_logged(&output, &["reading the process directly", PROGRAM_IS_ACCEPTED]);

    let on_core = "gdb -nx -batch program core -ex 'vtbl shape'";
    let quiet = vtbl_logging(&lab, None, on_core);
    assert!(quiet.stdout.contains("Shape::~Shape()"), "{}", quiet.all());
    assert!(!quiet.all().contains("DEBUG"), "{}", quiet.all());

    let on_deleted_core = "gdb -nx -batch program core -ex 'shell rm core' -ex 'vtbl shape'";
    let output = vtbl_logging(&lab, Some("debug"), on_deleted_core);
    assert_logged(&output, &["reading the core through the debugger", "No such file"]);
}

#[test]
fn lldb_shows_the_log() {
    tool("lldb-19");
    let lab = lab();
    let line = format!("lldb -x -b program -c {} -o 'vtbl shape'", lab.dump("./program").core);
    let output = vtbl_logging(&lab, Some("debug"), &line);
    assert_logged(&output, &["reading the core directly", PROGRAM_IS_ACCEPTED]);
}
