//! The commands that report. Each parses its arguments, asks `analysis` and hands the report to
//! `render`.

mod crash;
mod explain;
mod heap;
mod lint;
mod show;

use anyhow::Result;
use clap::Subcommand;
use serde::Serialize;

use super::args::Common;
use super::session::Session;
use crate::render::text::{Text, json_line};

#[derive(Subcommand)]
pub enum Question {
    Show(show::Show),
    #[command(flatten)]
    Explain(explain::ExplainCommand),
    Crash(crash::Crash),
    #[command(flatten)]
    Heap(heap::HeapCommand),
    #[command(flatten)]
    Lint(lint::LintCommand),
}

impl Question {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        match self {
            Self::Show(command) => command.answer(session),
            Self::Explain(command) => command.answer(session),
            Self::Crash(command) => command.answer(session),
            Self::Heap(command) => command.answer(session),
            Self::Lint(command) => command.answer(session),
        }
    }
}

pub struct Answer {
    /// With colour codes, which whoever prints it may strip.
    pub text: String,
    /// The answer is that something is wrong with the program.
    pub is_wrong: bool,
}

impl Answer {
    /// For a question about an object that turns out to be none.
    fn on_verdict(common: &Common, report: crate::report::show::Show) -> Result<Self> {
        Self::of(common, &[report], crate::render::show::show, |_| true)
    }

    /// The reports as JSON lines, or as `render` shows them.
    fn of<R: Serialize>(
        common: &Common,
        reports: &[R],
        render: impl Fn(&mut Text, &R),
        is_wrong: impl Fn(&R) -> bool,
    ) -> Result<Self> {
        let view = |report| {
            let mut text = Text::new(common.verbose, common.source.as_typed());
            render(&mut text, report);
            text.finish()
        };
        let text = match common.json {
            true => reports.iter().map(json_line).collect::<Result<_, _>>()?,
            false => reports.iter().map(view).collect::<Vec<_>>().join("\n"),
        };
        Ok(Self { text, is_wrong: reports.iter().any(is_wrong) })
    }
}
