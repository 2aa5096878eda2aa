//! The commands that connect `vtbl` with gdb and lldb.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};

use super::args::{Cli, Command, usage_in_debugger};
use super::session::Session;
use super::typed::{Place, TypedLine};
use crate::bridge::{self, DebuggerKind, line, setup};

#[derive(Subcommand)]
pub enum BridgeCommand {
    /// Start gdb with the vtbl command loaded; VTBL_GDB chooses the program
    #[command(
        disable_help_flag = true,
        after_help = "Example:\n  vtbl gdb --args ./server --port 80"
    )]
    Gdb {
        /// Passed to gdb untouched
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Start lldb with the vtbl command loaded; VTBL_LLDB chooses the program
    #[command(disable_help_flag = true, after_help = "Example:\n  vtbl lldb -c core ./server")]
    Lldb {
        /// Passed to lldb untouched
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Load the vtbl command in every gdb and lldb from now on
    #[command(after_help = "Examples:\n  vtbl setup\n  vtbl setup --remove")]
    Setup {
        /// Undo it
        #[arg(long)]
        remove: bool,
    },
    /// Print the Python that a debugger loads
    #[command(hide = true)]
    Script { host: DebuggerKind },
    /// Answer a debugger's script, over the socket on standard input
    #[command(hide = true)]
    Serve,
}

impl BridgeCommand {
    /// Returns what to print.
    pub fn run(self) -> Result<String> {
        // clap would swallow a `--`, which means something to the debugger.
        let untouched = std::env::args_os().skip(2);
        match self {
            Self::Gdb { .. } => Err(DebuggerKind::Gdb.become_debugger(untouched)),
            Self::Lldb { .. } => Err(DebuggerKind::Lldb.become_debugger(untouched)),
            Self::Setup { remove } => setup::run(remove),
            Self::Script { host } => host.script(&usage_in_debugger()),
            Self::Serve => serve().map(|()| String::new()),
        }
    }
}

fn serve() -> Result<()> {
    let lasting = Session::default();
    bridge::serve(|debugger, typed| {
        answer(&Session { debugger: Some(debugger), ..lasting.clone() }, typed)
    })
}

fn answer(session: &Session, typed: &str) -> Result<String> {
    let words = line::words(typed);
    if words.is_empty() || ["help", "-h", "--help"].contains(&typed.trim()) {
        return Ok(usage_in_debugger());
    }
    let arguments =
        ["vtbl"].into_iter().chain(words.iter().map(String::as_str)).map(OsString::from);
    let line = TypedLine::new(arguments.collect(), Place::Debugger);
    answer_line(session, &line).map_err(|error| line.with_suggestion(error))
}

fn answer_line(session: &Session, line: &TypedLine) -> Result<String> {
    let words = line.for_clap()?;
    match Cli::try_parse_from(&words).map(|cli| cli.command) {
        Ok(Command::Question(question)) => Ok(question.answer(session)?.text),
        Ok(_) => bail!(
            "`{0}` is a command for the shell; for a variable, type `vtbl show {0}`",
            words[1].display()
        ),
        Err(error) if error.use_stderr() => Err(line.complaint(&error)),
        Err(help) => Ok(help.render().ansi().to_string()),
    }
}
