//! `vtbl find`

use anyhow::Result;

use super::Answer;
use super::limit::Limit;
use crate::analysis::census::find;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;

/// List the live instances of a class, and of those derived from it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtbl find Connection core")]
pub struct FindCommand {
    #[arg(required = true)]
    class: Vec<String>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    common: Common,
}

impl FindCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let program = session.running(&self.common.source)?;
        let memory = Memory::new(&program.space);
        let report = find(&program, &memory, &self.class.join(" "), self.limit.count())?;
        Answer::of(&self.common, &[report], render::census::found)
    }
}
