//! `vtbl refs`

use anyhow::Result;

use super::Answer;
use super::limit::Limit;
use crate::analysis::census::references;
use crate::analysis::show::show;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;

/// Nothing is mapped below this, and every small number in memory would pass for a reference.
const LOWEST_OBJECT: u64 = 1 << 16;

/// List what points at any part of an object
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtbl refs 0x55555556aeb0 --core core")]
pub struct RefsCommand {
    /// An address or a global's name; in a debugger, any expression
    #[arg(required = true)]
    object: Vec<String>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    common: Common,
}

impl RefsCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let program = session.running(&self.common.source)?;
        let operand = session.operand(&program, &self.common.source, &self.object.join(" "))?;
        let memory = Memory::new(&program.space);
        if program.space.arch().untagged(operand.address) < LOWEST_OBJECT {
            return Answer::on_verdict(&self.common, show(&program, &memory, &operand));
        }
        let report = references(&program, &memory, &operand, self.limit.count());
        Answer::of(&self.common, &[report], render::census::references)
    }
}
