//! The command line, in a shell and in a debugger.

mod args;
mod commands;
mod debuggers;
mod log;
mod session;

use std::io::Write;
use std::process::ExitCode;

use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use session::Session;

use crate::render::text::escape_lines;

/// The exit status when there is no answer.
const NO_ANSWER: u8 = 2;

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    let cli = Cli::parse_from(args::with_default_command(std::env::args_os().collect()));
    run(cli.command).unwrap_or_else(|error| {
        writeln!(std::io::stderr(), "vtbl: {}", escape_lines(&format!("{error:#}"))).ok();
        ExitCode::from(NO_ANSWER)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    log::start()?;
    let (text, is_wrong) = match command {
        Command::Question(question) => {
            let answer = question.answer(&Session::default())?;
            (answer.text, answer.is_wrong)
        }
        Command::Bridge(command) => (command.run()?, false),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vtbl", &mut script);
            (String::from_utf8(script)?, false)
        }
    };
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(is_wrong))),
    }
}
