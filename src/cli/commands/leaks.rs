//! `vtbl leaks`

use anyhow::Result;

use super::Answer;
use super::limit::Limit;
use crate::analysis::census::leaks;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;

/// List the heap blocks that nothing leads to, by the class or the cycle that owns them
#[derive(clap::Args)]
#[command(
    after_help = "It exits with 1 if polymorphic objects are lost.\n\nExample:\n  vtbl leaks core"
)]
pub struct LeaksCommand {
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    common: Common,
}

impl LeaksCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let program = session.running(&self.common.source)?;
        let report = leaks(&program, &Memory::new(&program.space), self.limit.count())?;
        let is_wrong = !report.classes.is_empty() && !report.partial;
        Ok(Answer { is_wrong, ..Answer::of(&self.common, &[report], render::graph::leaks)? })
    }
}
