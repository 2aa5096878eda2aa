//! The commands, and the options that several of them share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};

use super::commands::Question;
use super::debuggers::BridgeCommand;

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

Exit status: 0 all is well, 1 something is wrong with the program, 2 no answer."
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
        let quoted = |path: &PathBuf| {
            shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
        };
        let options = paths.iter().flat_map(|(name, paths)| {
            paths.iter().map(move |it| format!(" --{name} {}", quoted(it)))
        });
        self.pid.map(|pid| format!(" --pid {pid}")).into_iter().chain(options).collect()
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
pub fn with_default_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let cli = Cli::command();
    let show = cli.find_subcommand("show").expect("show is a command");
    let takes_value = |word: &str| {
        show.get_opts().any(|option| {
            option.get_action().takes_values()
                && (option.get_long().is_some_and(|long| word == format!("--{long}"))
                    || option.get_short().is_some_and(|short| word == format!("-{short}")))
        })
    };
    let mut position = 1;
    while let Some(word) = words
        .get(position)
        .and_then(|word| word.to_str())
        .filter(|word| word.starts_with('-') && *word != "--")
    {
        if matches!(word, "-h" | "--help" | "-V" | "--version") && position == 1 {
            return words;
        }
        position += 1 + usize::from(takes_value(word));
    }
    match words.get(position) {
        Some(word) if word == "help" || cli.find_subcommand(word).is_some() => {
            words[1..=position].rotate_right(1)
        }
        _ if words.len() > 1 => words.insert(1, "show".into()),
        _ => {}
    }
    words
}
