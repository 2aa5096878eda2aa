//! `vtbl locals`

use anyhow::{Result, bail};

use super::Answer;
use super::answer::written;
use super::limit::Limit;
use crate::analysis::listing::{list_locals, objects};
use crate::analysis::show::show_each;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;
use crate::report::listing::State;

/// List the arguments and locals of the selected frame that lead to a polymorphic object
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtbl locals")]
pub struct LocalsCommand {
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    common: Common,
}

impl LocalsCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let source = &self.common.source;
        let Some(debugger) = session.debugger.filter(|_| !source.is_given()) else {
            bail!("`vtbl locals` reads a debugger's selected frame; use `vtbl gdb` or `vtbl lldb`");
        };
        let program = session.running(source)?;
        let variables = debugger.locals(&program, self.limit.count())?;
        let memory = Memory::new(&program.space);

        if self.common.json {
            let settled = variables.iter().filter(|local| local.state == State::Set);
            let operands = settled.flat_map(|local| objects(&program, &local.contents));
            let reports = show_each(&program, &memory, &operands.cloned().collect::<Vec<_>>());
            return Answer::of(&self.common, &reports, render::show::show);
        }
        let locals = list_locals(&program, &memory, &variables);
        Ok(Answer::plain(written(&self.common, |text| render::listing::locals(text, &locals))))
    }
}
