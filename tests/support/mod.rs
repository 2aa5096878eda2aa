//! Building real C++ programs, dumping them, and running `vtbl` on them.
#![allow(dead_code, unused_imports)] // each test file uses its own part

pub mod hierarchy;
pub mod layout_dump;

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub use serde_json::{Value, json};
use tempfile::TempDir;

pub const VTBL: &str = env!("CARGO_BIN_EXE_vtbl");
pub const CLANG: &str = "clang++-19";

/// A command for a system tool. A missing one fails the test with its Debian package's name.
pub fn tool(name: &str) -> Command {
    let package = match name {
        "clang++-19" => "clang-19",
        "debuginfod-find" => "debuginfod",
        "dot" => "graphviz",
        "xz" => "xz-utils",
        "ip" => "iproute2",
        "setsid" | "unshare" => "util-linux",
        "ar" | "dwp" | "c++filt" | "nm" | "objcopy" | "objdump" | "readelf" | "strip" => "binutils",
        _ if name.starts_with("qemu-") => "qemu-user",
        _ if name.starts_with("llvm-") => "llvm-19",
        _ => &name.strip_suffix("-g++").map_or(name.to_owned(), |target| format!("g++-{target}")),
    };
    assert!(which::which(name).is_ok(), "{name} is missing: install the package {package}");
    let mut command = Command::new(name);
    command.env_remove("DEBUGINFOD_URLS").stdin(Stdio::null());
    command
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub status: Option<i32>,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            status: output.status.code(),
        }
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Checks that there is no answer, and that the message has these words.
    #[track_caller]
    pub fn assert_refused(&self, words: &str) {
        assert_eq!(self.status, Some(2), "{}", self.all());
        assert!(self.stderr.contains(words), "wanted `{words}` in: {}", self.stderr);
    }

    pub fn reports(&self) -> Vec<Value> {
        let lines = self.stdout.lines().filter(|line| line.starts_with("{\"schema\""));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The only report.
    #[track_caller]
    pub fn report(&self) -> Value {
        let mut reports = self.reports();
        assert_eq!(reports.len(), 1, "{}{}", self.stdout, self.stderr);
        reports.remove(0)
    }
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = Output::of(command);
    assert_eq!(output.status, Some(0), "{command:?}\n{}{}", output.stdout, output.stderr);
    output.stdout
}

pub fn vtbl_command() -> Command {
    let mut command = Command::new(VTBL);
    command.env_remove("DEBUGINFOD_URLS").env_remove("CLICOLOR_FORCE").stdin(Stdio::null());
    command
}

pub fn vtbl<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Output {
    Output::of(vtbl_command().args(args))
}

/// A scratch directory in which programs are built and run.
pub struct Lab(TempDir);

impl Lab {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("vtbl-test").tempdir().unwrap())
    }

    /// A lab with copies of these files from `tests/programs`.
    pub fn with(sources: &[&str]) -> Self {
        let lab = Self::new();
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
        for source in sources.iter().chain(&["report.h", "plugin.h"]).map(Path::new) {
            fs::copy(programs.join(source), lab.dir().join(source.file_name().unwrap())).unwrap();
        }
        lab
    }

    /// A lab with `program`, built from one source file by a command such as "g++ -g".
    #[track_caller]
    pub fn built(compiler: &str, source: &str) -> Self {
        let lab = Self::with(&[source]);
        let name = Path::new(source).file_name().unwrap().display();
        lab.run(&format!("{compiler} -w -pthread {name} -o program"));
        lab
    }

    /// Runs commands in gdb, which is started on `arguments`.
    pub fn gdb(&self, arguments: &str, commands: &[&str]) -> Output {
        tool("gdb");
        let mut gdb = vtbl_command();
        gdb.args(["gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent"]);
        gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
        Output::of(gdb.args(arguments.split_whitespace()).current_dir(self.dir()))
    }

    /// Runs commands in lldb, going on after errors and crashes.
    pub fn lldb(&self, arguments: &str, commands: &[&str]) -> Output {
        tool("lldb-19");
        self.write("commands.lldb", commands.join("\n") + "\n");
        let mut lldb = vtbl_command();
        lldb.args(["lldb", "-x", "-O", "settings set symbols.enable-external-lookup false"]);
        lldb.args([
            "-O",
            "settings set auto-confirm true",
            "-O",
            "settings set interpreter.echo-commands false",
        ]);
        lldb.args(["-O", "settings set interpreter.stop-command-source-on-error false"]);
        lldb.args(["-o", "command source -c false -e false commands.lldb", "-o", "quit"]);
        Output::of(lldb.args(arguments.split_whitespace()).current_dir(self.dir()))
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Runs a system tool here, such as "g++ -g main.cpp -o program". Words are split at spaces.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        succeed(tool(words.next().unwrap()).args(words).current_dir(self.dir()))
    }

    /// Runs `vtbl` here. Words are split as a shell would.
    pub fn vtbl(&self, line: &str) -> Output {
        Output::of(vtbl_command().args(shlex::split(line).unwrap()).current_dir(self.dir()))
    }

    /// Runs a program that crashes, such as "./program null". The kernel writes the core, unless
    /// this machine sends cores elsewhere; then gdb does.
    pub fn dump(&self, line: &str) -> Dump<'_> {
        let pattern = fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap();
        if !pattern.starts_with("core") || pattern.contains('/') {
            return self.gcore(line);
        }
        self.dump_by(&format!("exec {line}"), "core")
    }

    /// Runs a program that crashes, and has gdb write the core.
    pub fn gcore(&self, line: &str) -> Dump<'_> {
        tool("gdb");
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let gdb = "gdb -nx -batch --readnever -ex 'set disable-randomization off'";
        self.dump_by(
            &format!("{gdb} -ex 'run {arguments} >printed' -ex gcore {program} >&2; cat printed"),
            "core",
        )
    }

    /// Runs a cross-compiled program that crashes under qemu-user, which writes the core.
    pub fn dump_foreign(&self, target: &str, line: &str) -> Dump<'_> {
        let qemu = qemu_for(target);
        tool(&qemu);
        // The filter keeps the emulator's own core small; the guest's is unaffected.
        self.dump_by(
            &format!("echo 0 >/proc/self/coredump_filter; exec {qemu} -L /usr/{target} {line}"),
            "qemu_",
        )
    }

    fn dump_by(&self, script: &str, core_prefix: &str) -> Dump<'_> {
        let output = Output::of(
            tool("sh")
                .args(["-c", &format!("ulimit -c unlimited; {script}")])
                .current_dir(self.dir()),
        );
        let names: Vec<_> = fs::read_dir(self.dir())
            .unwrap()
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        let written = names.iter().find(|name| name.starts_with(core_prefix));
        let written = written.unwrap_or_else(|| {
            panic!("no core from {script}:\n{}{}", output.stdout, output.stderr)
        });
        let core =
            (0..).map(|number| format!("dump{number}")).find(|name| !names.contains(name)).unwrap();
        fs::rename(self.path(written), self.path(&core)).unwrap();
        Dump { lab: self, core, printed: Printed(output.stdout) }
    }

    /// Starts a program and waits until it prints "ready".
    pub fn start(&self, line: &str) -> Running {
        let mut command = tool("sh");
        command.args(["-c", &format!("exec {line}")]).current_dir(self.dir()).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let mut printed = String::new();
        loop {
            match lines.next().unwrap_or_else(|| panic!("{line} ended early:\n{printed}")) {
                line if line == "ready" => return Running { child, printed: Printed(printed) },
                line => printed += &format!("{line}\n"),
            }
        }
    }
}

pub fn qemu_for(target: &str) -> String {
    format!("qemu-{}", target.split('-').next().unwrap().replace("i686", "i386"))
}

/// What a test program printed: lines of a label and its values.
pub struct Printed(pub String);

impl Printed {
    pub fn lines(&self) -> impl Iterator<Item = Vec<&str>> {
        self.0.lines().map(|line| line.split(' ').collect())
    }

    /// The first value on the line with this label.
    #[track_caller]
    pub fn get(&self, label: &str) -> &str {
        self.lines()
            .find(|words| words[0] == label)
            .unwrap_or_else(|| panic!("no {label} in:\n{}", self.0))[1]
    }
}

pub struct Dump<'a> {
    pub lab: &'a Lab,
    /// The core's name in the lab.
    pub core: String,
    pub printed: Printed,
}

impl Dump<'_> {
    /// Runs `vtbl LINE --core CORE`.
    pub fn vtbl(&self, line: &str) -> Output {
        self.lab.vtbl(&format!("{line} --core {}", self.core))
    }

    /// The report on the address that the program printed under this label.
    #[track_caller]
    pub fn show(&self, label: &str) -> Value {
        self.vtbl(&format!("show --json {}", self.printed.get(label))).report()
    }
}

/// A process that the test started. It is killed on drop.
pub struct Running {
    pub child: Child,
    pub printed: Printed,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The value of a hex string in a report or a program's output.
pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// One field of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    items(list).iter().map(|item| item[field].clone()).collect()
}

/// The functions in one of a report's tables.
pub fn functions(report: &Value, table: usize) -> Value {
    each(&report["object"]["vtables"][table]["slots"], "function")
}

/// Compares a view with its snapshot, with addresses numbered in order of first appearance.
#[macro_export]
macro_rules! assert_view {
    ($name:expr, $view:expr) => {
        insta::assert_snapshot!($name, $crate::support::without_addresses(&$view), "view")
    };
}

pub fn without_addresses(view: &str) -> String {
    let mut seen: Vec<String> = Vec::new();
    let number = |found: &regex::Captures| {
        if !seen.iter().any(|known| *known == found[0]) {
            seen.push(found[0].to_owned());
        }
        let position = seen.iter().position(|known| *known == found[0]).unwrap();
        format!("{:.<width$}", format!("0x#{}", position + 1), width = found[0].len())
    };
    regex::Regex::new("0x[0-9a-f]{4,}").unwrap().replace_all(view, number).into_owned()
}
