//! `vtbl why`

use anyhow::Result;

use super::Answer;
use crate::analysis::census::why;
use crate::analysis::show::show;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::heap::Storage;
use crate::memory::Memory;
use crate::render;
use crate::report::show::Verdict;

/// Show the shortest path from a global, a thread or a register to an object
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtbl why 0x55555556aeb0 --core core")]
pub struct WhyCommand {
    /// An address or a global's name; in a debugger, any expression
    #[arg(required = true)]
    object: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl WhyCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let program = session.running(&self.common.source)?;
        let operand = session.operand(&program, &self.common.source, &self.object.join(" "))?;
        let memory = Memory::new(&program.space);

        let shown = show(&program, &memory, &operand);
        let address = program.space.arch().untagged(operand.address);
        // What only weak pointers keep is dead, and yet its block is worth asking about.
        let is_gone =
            shown.verdict == Verdict::Freed && memory.heap.storage(address) != Storage::InUse;
        if is_gone || program.space.word(address).is_err() {
            return Answer::on_verdict(&self.common, shown);
        }
        let report = why(&program, &memory, address)?;
        let is_wrong = report.root.is_none() && !report.partial;
        Ok(Answer { is_wrong, ..Answer::of(&self.common, &[report], render::graph::why)? })
    }
}
