//! The command in real gdb and real lldb: live, on a core, and over a remote link.

mod support;

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use support::*;

/// Each with its verdict and its dynamic type.
const EXPRESSIONS: [(&str, &str, &str); 21] = [
    ("object", "valid", "Pipe"),
    ("&object", "valid", "Pipe"),
    ("reference", "valid", "Pipe"),
    ("pointer", "valid", "Pipe"),
    ("*pointer", "valid", "Pipe"),
    ("untyped", "valid", "Pipe"),
    ("(Writer *) untyped", "valid", "Pipe"),
    ("(char *) untyped - 16", "valid", "Pipe"),
    ("alias", "valid", "Pipe"),
    ("unique", "valid", "Pipe"),
    ("*unique", "valid", "Pipe"),
    ("shared", "valid", "Pipe"),
    ("weak", "valid", "Pipe"),
    ("expired", "freed", ""),
    ("empty", "null", ""),
    ("box", "valid", "Box<char const*, (Colour)1, 3ul>"),
    ("local", "valid", "main::Local"),
    ("other_box", "type_mismatch", "Box<char const*, (Colour)1, 3ul>"),
    ("skipped", "type_mismatch", "Pipe"),
    ("caught", "valid", "std::runtime_error"),
    ("plain", "not_a_vptr", ""),
];

fn lab(compiler: &str) -> Lab {
    let lab = Lab::with(&["expressions.cpp", "plugin.cpp"]);
    lab.run(&format!("{compiler} -g -w expressions.cpp -o program"));
    lab.run(&format!("{compiler} -g -shared -fPIC plugin.cpp -o plugin.so"));
    lab
}

fn check_expressions(setup: &[&str], run: impl Fn(&[&str]) -> Output) {
    let commands = EXPRESSIONS.map(|(expression, ..)| format!("vtbl --json {expression}"));
    let output =
        run(&[setup, &commands.each_ref().map(String::as_str), &["vtbl plain", "vtbl find Pipe"]]
            .concat());
    let reports = output.reports();
    assert_eq!(reports.len(), EXPRESSIONS.len(), "{}", output.all());
    for (report, (expression, verdict, class)) in reports.iter().zip(EXPRESSIONS) {
        assert_eq!(report["verdict"], verdict, "{expression}: {report}");
        assert!(class.is_empty() || report["object"]["type"] == class, "{expression}: {report}");
    }
    assert!(
        output.stdout.contains("Plain has no vptr")
            && output.stdout.contains("2 live objects of Pipe"),
        "{}",
        output.all()
    );
}

#[test]
fn gdb_takes_every_kind_of_expression_live_and_on_a_core() {
    for compiler in ["g++", "clang++-19 -stdlib=libc++ -fstandalone-debug"] {
        let lab = lab(compiler);
        check_expressions(&["break stop", "run", "gcore core", "up"], |commands| {
            lab.gdb("program", commands)
        });
        check_expressions(&["up"], |commands| lab.gdb("program core", commands));
    }
}

#[test]
fn lldb_takes_every_kind_of_expression_live_and_on_a_core() {
    for compiler in ["g++", "clang++-19 -stdlib=libc++"] {
        let lab = lab(compiler);
        lab.gdb("program", &["break stop", "run", "gcore core"]);
        check_expressions(&["b stop", "run", "up"], |commands| lab.lldb("program", commands));
        check_expressions(&["up"], |commands| lab.lldb("program -c core", commands));
    }
}

#[test]
fn gdb_works_over_gdbserver() {
    tool("gdbserver");
    let lab = lab("g++");
    // The shells in between keep the process from passing for the debugger's own.
    let connect = "target remote | sh -c 'sh -c \"sh -c \\\"gdbserver - ./program; :\\\"; :\"; :'";
    check_expressions(&["set sysroot", connect, "break stop", "continue", "up"], |commands| {
        lab.gdb("program", commands)
    });
}

#[test]
fn gdb_multiarch_works_with_qemu() {
    let lab = lab("aarch64-linux-gnu-g++");
    let mut qemu = tool("qemu-aarch64")
        .args(["-L", "/usr/aarch64-linux-gnu", "-g", "./socket", "./program"])
        .current_dir(lab.dir())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while !lab.path("socket").exists() {
        std::thread::yield_now();
    }
    tool("gdb-multiarch");
    check_expressions(
        &[
            "set sysroot /usr/aarch64-linux-gnu",
            "target remote ./socket",
            "break stop",
            "continue",
            "up",
        ],
        |commands| {
            let mut gdb = vtbl_command();
            gdb.env("VTBL_GDB", "gdb-multiarch")
                .args(["gdb", "-nx", "-batch", "program"])
                .current_dir(lab.dir());
            Output::of(gdb.args(commands.iter().flat_map(|it| ["-ex", it])))
        },
    );
    qemu.kill().ok();
    qemu.wait().unwrap();
}

#[test]
fn one_helper_follows_reruns_and_libraries_and_is_restarted() {
    let lab = lab("g++");
    for (is_gdb, python) in [(true, "python"), (false, "script")] {
        let children =
            "open(f'/proc/self/task/{t}/children').read() for t in os.listdir('/proc/self/task')";
        let find = format!(
            "{python} import os; helper = [int(p) for p in ' '.join({children}).split() if \
             b'serve\\0' in open(f'/proc/{{p}}/cmdline', 'rb').read() and b'vtbl' in \
             open(f'/proc/{{p}}/comm', 'rb').read()]; print('helper', *helper)"
        );
        let kill = format!(
            "{python} os.kill(helper[0], 9); os.waitid(os.P_PID, helper[0], os.WEXITED | \
             os.WNOWAIT)"
        );
        let (this, register) = ("vtbl --json this", "vtbl --json $rdi");
        let commands = [
            "vtbl --json class Pipe",
            "b Writer::close",
            "b stop",
            "run ./plugin.so",
            this,
            register,
            &find,
            "continue",
            "continue",
            "up",
            "vtbl --json codec",
            "kill",
            "run",
            this,
            &find,
            &kill,
            this,
            &find,
        ];
        let output =
            if is_gdb { lab.gdb("program", &commands) } else { lab.lldb("program", &commands) };
        let classes: Value =
            output.reports().iter().map(|it| it["object"]["type"].clone()).collect();
        assert_eq!(
            classes,
            json!(["Pipe", "Pipe", "Pipe", "Zip", "Pipe", "Pipe"]),
            "{}",
            output.all()
        );
        let helpers: Vec<_> =
            output.stdout.lines().filter_map(|line| line.strip_prefix("helper ")).collect();
        assert!(
            helpers.len() == 3 && helpers[0] == helpers[1] && helpers[1] != helpers[2],
            "{}",
            output.all()
        );
        // The helper shares the debugger's standard error, which closes only when it exits.
        let state =
            std::fs::read_to_string(format!("/proc/{}/cmdline", helpers[2])).unwrap_or_default();
        assert_eq!(state, "");
    }
}

#[test]
fn mistakes_get_one_line_and_change_nothing() {
    let lab = lab("g++");
    let mistakes = [
        "vtbl nothing",
        "vtbl counted(pointer)",
        "vtbl pointer = 0",
        "vtbl --bogus x",
        "vtbl setup",
        "vtbl call hider put",
    ];
    let commands =
        [&["b stop", "run", "up"], &mistakes[..], &["p calls", "vtbl --json pointer", "help vtbl"]]
            .concat();
    for output in [lab.gdb("program", &commands), lab.lldb("program", &commands)] {
        assert_eq!(output.stderr.matches("vtbl: ").count(), mistakes.len(), "{}", output.all());
        assert!(
            !output.all().contains("Traceback") && output.stderr.contains("Hider::put(char)"),
            "{}",
            output.all()
        );
        assert!(
            output.stdout.contains(" 0\n{") && output.stdout.contains("Usage: vtbl EXPRESSION"),
            "{}",
            output.stdout
        );
        assert_eq!(output.report()["verdict"], "valid");
    }
    assert!(
        lab.gdb("program", &["b stop", "run", "up", "complete vtbl untyp"])
            .stdout
            .contains("vtbl untyped")
    );
}

#[test]
fn calls_use_the_static_type() {
    let lab = lab("g++");
    let calls = [
        "object write",
        "pointer close",
        "hider write",
        "hider put(char)",
        "hider Writer::write",
        "pointer 2",
        "pointer call *0x10(%rax)",
    ];
    let commands = calls.map(|call| format!("vtbl call --json {call}"));
    let output = lab.gdb(
        "program",
        &[&["b stop", "run", "up"], &commands.each_ref().map(String::as_str)[..]].concat(),
    );
    let summary = |it: &Value| {
        json!([it["dispatch"], it["function"], it["hides"], each(&it["conversions"], "added")])
    };
    let write = |added: Value| json!(["virtual", "Writer::write()", null, added]);
    let wanted = json!([
        write(json!([16])),
        ["static", "Writer::close()", null, []],
        ["static", "Hider::write(int)", "Writer::write()", []],
        ["static", "Hider::put(char)", null, []],
        write(json!([0])),
        write(json!([])),
        write(json!([]))
    ]);
    assert_eq!(
        output.reports().iter().map(summary).collect::<Value>(),
        wanted,
        "{}",
        output.stderr
    );
}

#[test]
fn crash_works_at_a_signal() {
    let lab = lab("g++");
    let commands = ["run ./plugin.so crash", "vtbl crash --json"];
    for output in [lab.gdb("program", &commands), lab.lldb("program", &commands)] {
        let crash = output.report();
        assert_eq!(
            json!([crash["cause"], crash["this"], crash["slot"]]),
            json!(["virtual_call", "0x0", 2])
        );
    }
}

/// A debugger on a terminal of its own.
struct Terminal {
    screen: std::fs::File,
    child: std::process::Child,
}

impl Terminal {
    fn start(lab: &Lab, arguments: &[&str], no_colour: &str) -> Self {
        let pair = nix::pty::openpty(
            &nix::pty::Winsize { ws_row: 200, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 },
            None,
        )
        .unwrap();
        let side = || Stdio::from(pair.slave.try_clone().unwrap());
        let mut command = tool("setsid");
        command
            .args(["--ctty", VTBL])
            .args(arguments)
            .env("TERM", "xterm")
            .env("NO_COLOR", no_colour)
            .current_dir(lab.dir());
        Self {
            child: command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap(),
            screen: pair.master.into(),
        }
    }

    /// Types something, and returns what appears up to these words.
    fn exchange(&mut self, typed: &str, until: &str) -> String {
        self.screen.write_all(typed.as_bytes()).unwrap();
        let (mut shown, mut buffer) = (String::new(), [0; 4096]);
        while !shown.contains(until) {
            let count = self
                .screen
                .read(&mut buffer)
                .unwrap_or_else(|_| panic!("no `{until}` in: {shown}"));
            shown += &String::from_utf8_lossy(&buffer[..count]);
        }
        shown
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn colour_follows_the_debugger_and_no_color() {
    let lab = lab("g++");
    let cyan = "\x1b[36mWriter";
    for (debugger, flag, prompt, turn_off) in [
        ("gdb", "-nx", "(gdb)", "set style enabled off"),
        ("lldb", "-x", "executable set", "settings set use-color false"),
    ] {
        for no_colour in ["", "1"] {
            let mut terminal = Terminal::start(&lab, &[debugger, flag, "program"], no_colour);
            terminal.exchange("", prompt);
            assert_eq!(
                terminal.exchange("vtbl class Writer\n", "new").contains(cyan),
                no_colour.is_empty(),
                "{debugger}"
            );
            assert!(
                !terminal
                    .exchange(&format!("{turn_off}\nvtbl class Pipe\n"), "continues in")
                    .contains(cyan)
            );
        }
    }
}

#[test]
fn ctrl_c_returns_to_the_prompt() {
    let lab = lab("g++");
    for (debugger, flag, prompt) in [("gdb", "-nx", "(gdb)"), ("lldb", "-x", "executable set")] {
        // This stands for a debuginfod client that never answers; it says when it has started.
        let started = UnixListener::bind(lab.path(debugger)).unwrap();
        lab.write(
            "debuginfod-find",
            format!(
                "#!/usr/bin/env python3\nimport socket\ns = \
                 socket.socket(socket.AF_UNIX)\ns.connect('{debugger}')\ns.recv(1)\n"
            ),
        );
        lab.run("chmod +x debuginfod-find");
        lab.run("strip program -o stripped");
        let mut terminal = Terminal::start(&lab, &[debugger, flag, "program"], "1");
        terminal.exchange("", prompt);
        let python = if debugger == "gdb" { "python" } else { "script" };
        let prepare = format!(
            "{python} import os; os.environ.update(DEBUGINFOD_URLS='file:///none', PATH='.:' + \
             os.environ['PATH'])"
        );
        terminal.exchange(&format!("{prepare}\nvtbl class Pipe --exe stripped\n"), "stripped");
        let _waiting = started.accept().unwrap();
        assert!(!terminal.exchange("\x03", "interrupted").contains("Traceback"));
        terminal.exchange("vtbl class Writer --no-dwarf\n", "Writer::write()");
    }
}
