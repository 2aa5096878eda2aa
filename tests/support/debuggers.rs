//! Running commands in real gdb and real lldb, started by `vtbl gdb` and `vtbl lldb`.

use super::{Lab, Output, Process, require, vtbl_command};

/// These keep lldb from looking for debug files, asking questions, or stopping at an error.
const LLDB_SETTINGS: [&str; 4] = [
    "symbols.enable-external-lookup false",
    "auto-confirm true",
    "interpreter.echo-commands false",
    "interpreter.stop-command-source-on-error false",
];

#[derive(Clone, Copy, Debug)]
pub enum Debugger {
    Gdb,
    Lldb,
}

impl Debugger {
    pub const BOTH: [Self; 2] = [Self::Gdb, Self::Lldb];

    /// The debugger's command that runs a line of Python.
    pub fn python(self, code: &str) -> String {
        match self {
            Self::Gdb => format!("python {code}"),
            Self::Lldb => format!("script {code}"),
        }
    }

    /// Runs commands with the lab's `program` loaded.
    #[track_caller]
    pub fn run(self, lab: &Lab, commands: &[&str]) -> Output {
        match self {
            Self::Gdb => lab.gdb("program", commands),
            Self::Lldb => lab.lldb("program", commands),
        }
    }

    /// Starts the debugger on the lab's `program`, on a terminal, and waits until it takes input.
    #[track_caller]
    pub fn start_on_terminal(self, lab: &Lab, environment: &[(&str, &str)]) -> Process {
        let mut command = vtbl_command();
        command.env("TERM", "xterm").envs(environment.iter().copied()).current_dir(lab.dir());
        let sign_of_readiness = match self {
            Self::Gdb => {
                require("gdb");
                command.args(["gdb", "-nx", "program"]);
                "(gdb)"
            }
            Self::Lldb => {
                require("lldb-19");
                command.args(["lldb", "-x", "program"]);
                "executable set"
            }
        };
        let mut terminal = Process::start_on_terminal(command);
        terminal.read_until(sign_of_readiness);
        terminal
    }
}

impl Lab {
    /// Runs commands in gdb, which is started on `arguments`.
    #[track_caller]
    pub fn gdb(&self, arguments: &str, commands: &[&str]) -> Output {
        require("gdb");
        let mut gdb = vtbl_command();
        gdb.args(["gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent"]);
        for command in commands {
            gdb.args(["-ex", command]);
        }
        Output::of(gdb.args(arguments.split_whitespace()).current_dir(self.dir()))
    }

    /// Runs commands in lldb, going on after errors and crashes.
    #[track_caller]
    pub fn lldb(&self, arguments: &str, commands: &[&str]) -> Output {
        require("lldb-19");
        println!("commands.lldb holds {commands:?}");
        self.write("commands.lldb", commands.join("\n") + "\n");

        let mut lldb = vtbl_command();
        lldb.args(["lldb", "-x"]);
        for setting in LLDB_SETTINGS {
            lldb.args(["-O", &format!("settings set {setting}")]);
        }
        lldb.args(["-o", "command source -c false -e false commands.lldb", "-o", "quit"]);
        Output::of(lldb.args(arguments.split_whitespace()).current_dir(self.dir()))
    }
}
