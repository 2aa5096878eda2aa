//! `vtbl show`

use anyhow::Result;

use super::Answer;
use crate::analysis::show::show_each;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;

/// Show what an object is, and what each virtual call on it will do (the default command)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl this\n  vtbl show --core core 0x55555556aeb0 \
                        global_object")]
pub struct ShowCommand {
    /// An address or a global's name; in a debugger, any expression
    #[arg(required = true, value_name = "OBJECT")]
    objects: Vec<String>,
    /// Print a Graphviz picture
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    common: Common,
}

impl ShowCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let program = session.running(&self.common.source)?;
        let operands = session.operands(&program, &self.common.source, &self.objects)?;
        let memory = Memory::new(&program.space);
        let reports = show_each(&program, &memory, &operands);

        let view = if self.dot { render::dot::show } else { render::show::show };
        let is_wrong = reports.iter().any(|report| report.verdict.is_wrong());
        Ok(Answer { is_wrong, ..Answer::of(&self.common, &reports, view)? })
    }
}
