//! The command in real gdb and real lldb: live, on a core, over a remote link, and on a terminal.

mod support;

use std::os::unix::net::UnixListener;

use support::*;

/// An expression in the `main` of expressions.cpp, and what `show` must say of it.
struct Expression {
    typed: &'static str,
    verdict: &'static str,
    class: Option<&'static str>,
}

const fn valid(typed: &'static str, class: &'static str) -> Expression {
    Expression { typed, verdict: "valid", class: Some(class) }
}

const BOX: &str = "Box<char const*, (Colour)1, 3ul>";
const EXPRESSIONS: [Expression; 20] = [
    valid("object", "Pipe"),
    valid("&object", "Pipe"),
    valid("reference", "Pipe"),
    valid("pointer", "Pipe"),
    valid("*pointer", "Pipe"),
    valid("untyped", "Pipe"),
    valid("(Writer *) untyped", "Pipe"),
    valid("(char *) untyped - 16", "Pipe"),
    valid("alias", "Pipe"),
    valid("unique", "Pipe"),
    valid("*unique", "Pipe"),
    valid("shared", "Pipe"),
    valid("weak", "Pipe"),
    valid("box", BOX),
    valid("local", "main::Local"),
    valid("caught", "std::runtime_error"),
    Expression { typed: "empty", verdict: "null", class: None },
    Expression { typed: "other_box", verdict: "type_mismatch", class: Some(BOX) },
    Expression { typed: "skipped", verdict: "type_mismatch", class: Some("Pipe") },
    Expression { typed: "plain", verdict: "not_a_vptr", class: None },
];

/// A weak_ptr to a destroyed Pipe. g++ has the base's destructor put its own vptr back, and clang
/// leaves that store out.
fn expired(compiler: &str) -> Expression {
    let class = if compiler.starts_with(CLANG) { "Pipe" } else { "Writer" };
    Expression { typed: "expired", verdict: "freed", class: Some(class) }
}

/// In either debugger, these run the program until all of `main`'s variables are set.
const STOP_IN_MAIN: [&str; 3] = ["b stop", "run", "up"];

fn built(compiler: &str) -> Lab {
    let lab = Lab::with(&["expressions.cpp", "plugin.cpp"]);
    lab.run(&format!("{compiler} -g -w expressions.cpp -o program"));
    lab.run(&format!("{compiler} -g -shared -fPIC plugin.cpp -o plugin.so"));
    lab
}

/// Has `run` give a debugger the `setup` commands, and then a `vtbl` for each expression.
fn check_expressions(compiler: &str, setup: &[&str], run: impl FnOnce(&[&str]) -> Output) {
    let mut expressions = Vec::from(EXPRESSIONS);
    expressions.push(expired(compiler));
    let shows: Vec<String> =
        expressions.iter().map(|expression| format!("vtbl --json {}", expression.typed)).collect();
    let mut commands = setup.to_vec();
    commands.extend(shows.iter().map(String::as_str));
    commands.extend(["vtbl plain", "vtbl find Pipe"]);
    let output = run(&commands);

    for (report, expression) in output.exactly(expressions.len()).iter().zip(expressions) {
        let object = expression.class.map(|class| json!({"type": class}));
        assert_fields(report, json!({"verdict": expression.verdict, "object": object}));
    }
    output.assert_prints("Plain has no vptr");
    let listing = output.stdout.replace('*', "").replace("live objects", "objects");
    assert_contains(&listing, "2 objects of Pipe");
}

#[test]
fn gdb_takes_every_kind_of_expression_live_and_on_a_core() {
    for compiler in ["g++", "clang++-19 -stdlib=libc++ -fstandalone-debug"] {
        let lab = built(compiler);
        let setup = ["break stop", "run", "gcore core", "up"];
        check_expressions(compiler, &setup, |commands| lab.gdb("program", commands));
        check_expressions(compiler, &["up"], |commands| lab.gdb("program core", commands));
    }
}

#[test]
fn lldb_takes_every_kind_of_expression_live_and_on_a_core() {
    for compiler in ["g++", "clang++-19 -stdlib=libc++"] {
        let lab = built(compiler);
        lab.gdb("program", &["break stop", "run", "gcore core"]);
        check_expressions(compiler, &STOP_IN_MAIN, |commands| lab.lldb("program", commands));
        check_expressions(compiler, &["up"], |commands| lab.lldb("program -c core", commands));
    }
}

#[test]
fn gdb_works_over_gdbserver() {
    require("gdbserver");
    let compiler = "g++";
    let lab = built(compiler);
    // The shells in between keep the process from passing for the debugger's own.
    let connect = r#"target remote | sh -c 'sh -c "sh -c \"gdbserver - ./program; :\"; :"; :'"#;
    let setup = ["set sysroot", connect, "break stop", "continue", "up"];
    check_expressions(compiler, &setup, |commands| lab.gdb("program", commands));
}

#[test]
fn gdb_multiarch_works_with_qemu() {
    require("gdb-multiarch");
    let compiler = "aarch64-linux-gnu-g++";
    let lab = built(compiler);
    let mut emulator = tool("qemu-aarch64");
    emulator.args(["-L", "/usr/aarch64-linux-gnu", "-g", "./socket", "./program"]);
    let mut qemu = Process::start(emulator.current_dir(lab.dir()));
    qemu.wait_until("it listens for a debugger", |_| lab.path("socket").exists());

    let sysroot = "set sysroot /usr/aarch64-linux-gnu";
    let setup = [sysroot, "target remote ./socket", "break stop", "continue", "up"];
    check_expressions(compiler, &setup, |commands| {
        let mut gdb = vtbl_command();
        gdb.env("VTBL_GDB", "gdb-multiarch").args(["gdb", "-nx", "-batch", "program"]);
        for command in commands {
            gdb.args(["-ex", command]);
        }
        Output::of(gdb.current_dir(lab.dir()))
    });
}

/// Python for a debugger, to find its own child that runs `vtbl serve`.
const HELPER_WATCHER: &str = r#"
import os

def read(path):
    with open(path) as file:
        return file.read()

def helpers():
    threads = os.listdir("/proc/self/task")
    children = " ".join(read(f"/proc/self/task/{thread}/children") for thread in threads).split()
    return [
        int(child)
        for child in children
        if "serve\0" in read(f"/proc/{child}/cmdline") and "vtbl" in read(f"/proc/{child}/comm")
    ]

def print_helper():
    print("helper", *helpers())

def kill_helper():
    helper = helpers()[0]
    os.kill(helper, 9)
    os.waitid(os.P_PID, helper, os.WEXITED | os.WNOWAIT)
"#;

#[test]
fn one_helper_follows_reruns_and_libraries_and_is_restarted() {
    let lab = built("g++");
    lab.write("watcher.py", HELPER_WATCHER);
    for debugger in Debugger::BOTH {
        let load_watcher = debugger.python("exec(open('watcher.py').read())");
        let print_helper = debugger.python("print_helper()");
        let kill_helper = debugger.python("kill_helper()");
        let show_this = "vtbl --json this";

        let before_running = [&load_watcher, "vtbl --json class Pipe", "b Writer::close", "b stop"];
        let first_run = ["run ./plugin.so", show_this, "vtbl --json $rdi", &print_helper];
        let after_dlopen = ["continue", "continue", "up", "vtbl --json codec"];
        let second_run = ["kill", "run", show_this, &print_helper];
        let after_its_death = [&kill_helper, show_this, &print_helper];
        let steps = [&before_running[..], &first_run, &after_dlopen, &second_run, &after_its_death];
        let output = debugger.run(&lab, &steps.concat());

        let classes: Value =
            output.reports().iter().map(|report| report["object"]["type"].clone()).collect();
        assert_eq!(classes, json!(["Pipe", "Pipe", "Pipe", "Zip", "Pipe", "Pipe"]), "{output}");

        let helpers: Vec<_> =
            output.stdout.lines().filter_map(|line| line.strip_prefix("helper ")).collect();
        let [first, second, restarted] = helpers[..] else { panic!("wanted 3 ids from {output}") };
        assert_eq!(first, second, "one helper serves both runs: {output}");
        assert_ne!(second, restarted, "a dead helper is replaced: {output}");

        // The helper shares the debugger's standard error, which closes only when it exits.
        let command_line = std::fs::read_to_string(format!("/proc/{restarted}/cmdline"));
        assert_eq!(command_line.unwrap_or_default(), "", "the helper outlived {debugger:?}");
    }
}

#[test]
fn mistakes_get_one_line_and_change_nothing() {
    let lab = built("g++");
    let mistakes = [
        "vtbl nothing",
        "vtbl counted(pointer)",
        "vtbl pointer = 0",
        "vtbl --bogus x",
        "vtbl setup",
        "vtbl call hider put",
    ];
    let afterwards = ["p calls", "vtbl --json pointer", "help vtbl"];
    for debugger in Debugger::BOTH {
        let output = debugger.run(&lab, &[&STOP_IN_MAIN[..], &mistakes, &afterwards].concat());
        let messages = output.stderr.matches("vtbl: ").count();
        assert_eq!(messages, mistakes.len(), "one message for each mistake: {output}");
        assert_lacks(&output.all(), "Traceback");
        assert_contains(&output.stderr, "Hider::put(char)");

        // `calls` is still 0, and the report after it finds `pointer` as it was.
        output.assert_prints(" 0\n{");
        assert_fields(&output.report(), json!({"verdict": "valid"}));
        output.assert_prints("Usage: vtbl EXPRESSION");
    }
}

#[test]
fn gdb_completes_expressions() {
    let commands = [&STOP_IN_MAIN[..], &["complete vtbl untyp"]].concat();
    built("g++").gdb("program", &commands).assert_prints("vtbl untyped");
}

#[test]
fn calls_use_the_static_type() {
    let virtual_write = |conversions: Value| {
        json!({
            "dispatch": "virtual",
            "function": "Writer::write()",
            "hides": null,
            "conversions": conversions,
        })
    };
    let direct = |function: &str, hides: Option<&str>| {
        json!({
            "dispatch": "static",
            "function": function,
            "hides": hides,
            "conversions": [],
        })
    };
    let calls = [
        ("object write", virtual_write(json!([{"added": 16}]))),
        ("pointer close", direct("Writer::close()", None)),
        ("hider write", direct("Hider::write(int)", Some("Writer::write()"))),
        ("hider put(char)", direct("Hider::put(char)", None)),
        ("hider Writer::write", virtual_write(json!([{"added": 0}]))),
        ("pointer 2", virtual_write(json!([]))),
        ("pointer call *0x10(%rax)", virtual_write(json!([]))),
    ];

    let lines = calls.each_ref().map(|(call, _)| format!("vtbl call --json {call}"));
    let mut commands = STOP_IN_MAIN.to_vec();
    commands.extend(lines.iter().map(String::as_str));
    let reports = built("g++").gdb("program", &commands).exactly(calls.len());
    for (report, (call, wanted)) in reports.iter().zip(calls) {
        println!("checking the answer to `vtbl call {call}`");
        assert_fields(report, wanted);
    }
}

#[test]
fn crash_works_at_a_signal() {
    let lab = built("g++");
    for debugger in Debugger::BOTH {
        let crash = debugger.run(&lab, &["run ./plugin.so crash", "vtbl crash --json"]).report();
        assert_fields(&crash, json!({"cause": "virtual_call", "this": "0x0", "slot": 2}));
    }
}

#[test]
fn colour_follows_the_debugger_and_no_color() {
    const CYAN_WRITER: &str = "\x1b[36mWriter";

    let lab = built("g++");
    for (debugger, turn_off) in
        [(Debugger::Gdb, "set style enabled off"), (Debugger::Lldb, "settings set use-color false")]
    {
        for no_color in ["", "1"] {
            let mut terminal = debugger.start_on_terminal(&lab, &[("NO_COLOR", no_color)]);
            terminal.send("vtbl class Writer\n");
            let shown = terminal.read_until("new");
            let is_coloured = shown.contains(CYAN_WRITER);
            assert_eq!(is_coloured, no_color.is_empty(), "with NO_COLOR={no_color}: {shown:?}");

            terminal.send(&format!("{turn_off}\nvtbl class Pipe\n"));
            assert_lacks(&terminal.read_until("continues in"), CYAN_WRITER);
        }
    }
}

/// Stands for a debuginfod client that never answers. It connects to say that it has started, and
/// ends when the test hangs up.
const STUCK_CLIENT: &str = r#"#!/usr/bin/env python3
import socket
test = socket.socket(socket.AF_UNIX)
test.connect("started")
test.recv(1)
"#;

#[test]
fn ctrl_c_returns_to_the_prompt() {
    const CTRL_C: &str = "\x03";

    let lab = built("g++");
    lab.write("debuginfod-find", STUCK_CLIENT);
    lab.run("chmod +x debuginfod-find");
    lab.run("strip program -o stripped");
    let listener = UnixListener::bind(lab.path("started")).unwrap();
    listener.set_nonblocking(true).unwrap();

    for debugger in Debugger::BOTH {
        let mut terminal = debugger.start_on_terminal(&lab, &[("NO_COLOR", "1")]);
        let use_stuck_client =
            debugger.python("import os; os.environ.update(PATH='.:' + os.environ['PATH'])");
        let allow_downloads = match debugger {
            Debugger::Gdb => "set debuginfod enabled on\nset debuginfod urls file:///none",
            Debugger::Lldb => {
                "settings set plugin.symbol-locator.debuginfod.server-urls file:///none"
            }
        };
        terminal.send(&format!("{allow_downloads}\n"));
        terminal.send(&format!("{use_stuck_client}\nvtbl class Pipe --exe stripped\n"));
        terminal.read_until("stripped");
        let mut connection = None;
        terminal.wait_until("the debuginfod client starts", |_| {
            connection = listener.accept().ok();
            connection.is_some()
        });

        terminal.send(CTRL_C);
        assert_lacks(&terminal.read_until("interrupted"), "Traceback");
        terminal.send("vtbl class Writer --no-dwarf\n");
        terminal.read_until("Writer::write()");
    }
}

#[test]
fn arithmetic_on_a_variable_gives_its_result() {
    let lab = built("g++");
    let shows = ["&object", "(char *) untyped - 16", "(Pipe *) ((char *) pointer - 16)"]
        .map(|typed| format!("vtbl --json {typed}"));
    let commands: Vec<_> =
        STOP_IN_MAIN.into_iter().chain(shows.iter().map(String::as_str)).collect();
    for debugger in Debugger::BOTH {
        let reports = debugger.run(&lab, &commands).exactly(shows.len());
        for report in &reports {
            assert_fields(report, json!({"address": reports[0]["address"], "verdict": "valid"}));
        }
    }
}
