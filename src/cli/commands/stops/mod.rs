//! `vtbl break` and `vtbl watch`

mod breakpoints;
mod completion;
mod watchpoints;

use anyhow::Result;
use clap::Subcommand;

use super::Answer;
use crate::abi::Program;
use crate::bridge::Debugger;
use crate::cli::args::Source;
use crate::cli::session::Session;
use crate::report::stops::StopRefusal;

#[derive(Subcommand)]
pub enum StopCommand {
    Break(breakpoints::BreakCommand),
    Watch(watchpoints::WatchCommand),
}

impl StopCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        match self {
            Self::Break(command) => command.answer(session),
            Self::Watch(command) => command.answer(session),
        }
    }
}

/// The debugger and its program, if that runs or is yet to.
fn stoppable<'a>(session: &Session<'a>, source: &Source) -> Result<(&'a Debugger, Program)> {
    let debugger = session.debugger.filter(|_| !source.is_given()).ok_or(StopRefusal::NotLive)?;
    let program = session.program(source)?;
    if program.space.has_run() && program.space.debuggee().is_dump() {
        return Err(StopRefusal::NotLive.into());
    }
    Ok((debugger, program))
}
