//! The command line, in a shell and in a debugger.

mod args;
mod commands;
mod debuggers;
mod files;
mod log;
mod options;
mod pasted;
mod session;
mod typed;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use commands::Answer;
use debuggers::BridgeCommand;
use session::Session;
use typed::{Place, TypedLine};

use crate::render::escape::escape_lines;

/// The exit status when the answer is that the program is broken.
const SOMETHING_IS_WRONG: u8 = 1;
/// The exit status when there is no answer.
const NO_ANSWER: u8 = 2;

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    let line = TypedLine::new(std::env::args_os().collect(), Place::Shell);
    parse(&line).and_then(run).unwrap_or_else(|error| {
        let error = line.with_suggestion(error);
        let message = escape_lines(&format!("{error:#}"));
        // If even this cannot be written, the exit status still tells.
        let _ = writeln!(std::io::stderr(), "vtbl: {message}");
        ExitCode::from(NO_ANSWER)
    })
}

fn parse(line: &TypedLine) -> anyhow::Result<Command> {
    match Cli::try_parse_from(line.for_clap()?) {
        Ok(cli) => Ok(cli.command),
        Err(error) if error.use_stderr() && line.meant_command().is_some() => {
            Err(line.complaint(&error))
        }
        Err(error) => error.exit(),
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    // A debugger's init file runs `script`, and would stop at a complaint about the variable.
    if !matches!(command, Command::Bridge(BridgeCommand::Script { .. })) {
        log::start()?;
    }

    let answer = match command {
        Command::Question(question) => question.answer(&Session::default())?,
        Command::Bridge(command) => Answer::plain(command.run()?),
        Command::Completions { shell } => Answer::plain(completions(shell)?),
    };

    // A reader such as `head` may leave early, which is no failure of ours.
    if let Err(error) = anstream::stdout().write_all(answer.text.as_bytes())
        && error.kind() != ErrorKind::BrokenPipe
    {
        return Err(error.into());
    }
    Ok(if answer.is_wrong { ExitCode::from(SOMETHING_IS_WRONG) } else { ExitCode::SUCCESS })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "vtbl", &mut script);
    Ok(String::from_utf8(script)?)
}
