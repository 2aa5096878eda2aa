//! The commands, and the options that several of them share.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::commands::Question;
use super::debuggers::BridgeCommand;
use super::typed::questions;

/// Shows what a C++ object really is: its vptrs, slots and thunks.
#[derive(Parser)]
#[command(
    name = "vtbl",
    version,
    arg_required_else_help = true,
    after_help = "\
Examples:
  vtbl gdb ./server                       then, in gdb: vtbl this
  vtbl crash ./server core                files are told apart by their contents
  vtbl core 0x55555556aeb0                `show` is the default command
  vtbl census -p 4242

Exit status: 0 nothing wrong was found, 1 something is wrong with the program, 2 no answer."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Question(Box<Question>),
    #[command(flatten)]
    Bridge(BridgeCommand),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  vtbl completions bash > \
                            ~/.local/share/bash-completion/completions/vtbl")]
    Completions { shell: clap_complete::Shell },
}

/// Options of every command that reports.
#[derive(Args, Clone, Default)]
pub struct Common {
    /// Print JSON, one report a line
    #[arg(long)]
    pub json: bool,
    /// Show everything: full names, raw addresses and offsets
    #[arg(short, long)]
    pub verbose: bool,
    /// Where tables are shown, fold each run of inherited slots into one line
    #[arg(long)]
    pub brief: bool,
    #[command(flatten)]
    pub source: Source,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Source (not needed in a debugger)")]
pub struct Source {
    /// A running process; it is stopped only while it is read
    #[arg(short, long, conflicts_with = "core")]
    pub pid: Option<u32>,
    /// A core dump, plain or compressed, a minidump, or an apport .crash file
    #[arg(short, long, value_name = "FILE")]
    pub core: Option<PathBuf>,
    /// The executable, where it is no longer at its recorded path; or a file to read on its own
    #[arg(long, value_name = "FILE")]
    pub exe: Option<PathBuf>,
    /// A copy of the root directory that the program ran in
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    /// A directory of libraries; may be repeated
    #[arg(long, value_name = "DIR")]
    pub lib_dir: Vec<PathBuf>,
    /// A directory of separate debug files; may be repeated
    #[arg(long, value_name = "DIR")]
    pub debug_dir: Vec<PathBuf>,
    /// Use only RTTI and symbols: faster, with no sizes or source lines
    #[arg(long)]
    pub no_dwarf: bool,
}

impl Source {
    /// Whether it names a program of its own, rather than the debugger's.
    pub fn is_given(&self) -> bool {
        self.pid.is_some() || self.core.is_some() || self.exe.is_some()
    }

    /// The options again, quoted for a shell, each with a space before it.
    pub fn as_typed(&self) -> String {
        let paths = [
            ("core", self.core.as_slice()),
            ("exe", self.exe.as_slice()),
            ("sysroot", self.sysroot.as_slice()),
            ("lib-dir", &self.lib_dir),
            ("debug-dir", &self.debug_dir),
        ];
        let mut typed = self.pid.map(|pid| format!(" --pid {pid}")).unwrap_or_default();
        for (option, paths) in paths {
            for path in paths {
                // Only a NUL cannot be quoted, and no path has one.
                let path = path.to_string_lossy();
                let quoted = shlex::try_quote(&path).unwrap_or_default();
                // As a word of its own, a path that starts with a minus would be an option.
                let separator = if path.starts_with('-') { '=' } else { ' ' };
                typed += &format!(" --{option}{separator}{quoted}");
            }
        }
        typed
    }
}

/// The text of `help vtbl`.
pub fn usage_in_debugger() -> String {
    let questions = questions();
    let listed = || questions.get_subcommands().filter(|command| !command.is_hide_set());
    let width = listed().map(|command| command.get_name().len()).max().unwrap_or(0);
    let line = |command: &clap::Command| {
        format!("  {:<width$}  {}\n", command.get_name(), command.get_about().unwrap_or_default())
    };
    format!(
        "Show what a C++ object really is: its vptrs, slots and thunks.
Usage: vtbl EXPRESSION
       vtbl COMMAND [ARGUMENTS]

EXPRESSION is an object, a pointer, a smart pointer, an address or a register.

{}
For a variable with the name of a command, type `vtbl show NAME`.
--brief folds inherited slots, --verbose shows everything, and --json prints JSON.
`vtbl COMMAND --help` has more.
",
        listed().map(line).collect::<String>()
    )
}
