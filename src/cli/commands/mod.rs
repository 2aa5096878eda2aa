//! The commands that report, one to a file. Each parses its arguments, asks `analysis`, and hands
//! the report to `render`.

mod answer;
mod call;
mod census;
mod check;
mod class;
mod crash;
mod diff;
mod exception;
mod find;
mod layout;
mod leaks;
mod limit;
mod locals;
mod refs;
mod show;
mod stops;
mod subject;
mod why;
mod words;

pub use answer::Answer;
use anyhow::Result;
use clap::Subcommand;

use super::session::Session;

#[derive(Subcommand)]
pub enum Question {
    Show(show::ShowCommand),
    Locals(locals::LocalsCommand),
    Call(call::CallCommand),
    #[command(flatten)]
    Stop(stops::StopCommand),
    Layout(layout::LayoutCommand),
    Class(class::ClassCommand),
    Crash(crash::CrashCommand),
    Exception(exception::ExceptionCommand),
    Census(census::CensusCommand),
    Find(find::FindCommand),
    Refs(refs::RefsCommand),
    Why(why::WhyCommand),
    Leaks(leaks::LeaksCommand),
    Check(check::CheckCommand),
    Diff(diff::DiffCommand),
}

impl Question {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        session.in_passes(|session| self.answer_once(session))
    }

    fn answer_once(&self, session: &Session) -> Result<Answer> {
        match self {
            Self::Show(command) => command.answer(session),
            Self::Locals(command) => command.answer(session),
            Self::Stop(command) => command.answer(session),
            Self::Call(command) => command.answer(session),
            Self::Layout(command) => command.answer(session),
            Self::Class(command) => command.answer(session),
            Self::Crash(command) => command.answer(session),
            Self::Exception(command) => command.answer(session),
            Self::Census(command) => command.answer(session),
            Self::Find(command) => command.answer(session),
            Self::Refs(command) => command.answer(session),
            Self::Why(command) => command.answer(session),
            Self::Leaks(command) => command.answer(session),
            Self::Check(command) => command.answer(session),
            Self::Diff(command) => command.answer(session),
        }
    }
}
