//! The commands, and the options that several of them share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};

use super::commands::Question;
use super::debuggers::BridgeCommand;

const DEFAULT_COMMAND: &str = "show";

/// Shows what a C++ object really is: its vptrs, slots and thunks.
#[derive(Parser)]
#[command(
    name = "vtbl",
    version,
    arg_required_else_help = true,
    after_help = "\
Examples:
  vtbl gdb ./server                       then, in gdb: vtbl this
  vtbl --core core 0x55555556aeb0         `show` is the default command
  vtbl crash --core core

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
    /// A core dump, plain or compressed, or a minidump
    #[arg(long, value_name = "FILE")]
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
                typed += &format!(" --{option} {}", shlex::try_quote(&path).unwrap_or_default());
            }
        }
        typed
    }
}

/// The text of `help vtbl`.
pub fn usage_in_debugger() -> String {
    let questions = Question::augment_subcommands(clap::Command::new("vtbl"));
    let line = |command: &clap::Command| {
        format!("  {:<8}{}\n", command.get_name(), command.get_about().unwrap_or_default())
    };
    format!(
        "Show what a C++ object really is: its vptrs, slots and thunks.
Usage: vtbl EXPRESSION
       vtbl COMMAND [ARGUMENTS]

EXPRESSION is an object, a pointer, a smart pointer, an address or a register.

{}
Every command takes --json and --verbose. `vtbl COMMAND --help` has more.
",
        questions.get_subcommands().map(line).collect::<String>()
    )
}

/// Puts the command first, where options came before it, and makes it `show` where there is none.
/// The first word is the program's own name.
pub fn with_default_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let Some(first) = words.get(1) else { return words };
    if matches!(first.to_str(), Some("-h" | "--help" | "-V" | "--version")) {
        return words;
    }

    let cli = Cli::command();
    let position = past_options(&cli, &words);
    let is_command = |word: &OsString| word == "help" || cli.find_subcommand(word).is_some();
    if words.get(position).is_some_and(is_command) {
        words[1..=position].rotate_right(1);
    } else {
        words.insert(1, DEFAULT_COMMAND.into());
    }
    words
}

/// The position of the first word that is neither an option nor an option's value.
fn past_options(cli: &clap::Command, words: &[OsString]) -> usize {
    // It has every option that the commands share.
    let default = cli.find_subcommand(DEFAULT_COMMAND).expect("the default is a command");
    let mut position = 1;
    while let Some(word) = words.get(position).and_then(|word| word.to_str())
        && word.starts_with('-')
        && word != "--"
    {
        position += if takes_value(default, word) { 2 } else { 1 };
    }
    position
}

fn takes_value(command: &clap::Command, word: &str) -> bool {
    let is_named = |option: &clap::Arg| {
        option.get_long().is_some_and(|long| word == format!("--{long}"))
            || option.get_short().is_some_and(|short| word == format!("-{short}"))
    };
    command.get_opts().any(|option| option.get_action().takes_values() && is_named(option))
}
