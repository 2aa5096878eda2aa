//! `vtbl crash`

use std::path::PathBuf;

use anyhow::Result;

use super::Answer;
use crate::analysis::crash::crash;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;
use crate::report::crash::Cause;

/// Name the broken object that crashed the process, and say what happened to it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vtbl crash core
  vtbl crash ./server core
  vtbl crash /var/crash/_usr_bin_server.1000.crash

Exit status: 0 nothing wrong was found, which does not prove that nothing is; 1 an object or an
exception is to blame; 2 no answer.")]
pub struct CrashCommand {
    /// The same as --core FILE; the program may be named before or after it
    #[arg(value_name = "CORE", conflicts_with_all = ["core", "pid"])]
    dump: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl CrashCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let mut common = self.common.clone();
        common.source.core = common.source.core.or(self.dump.clone());
        let program = session.running(&common.source)?;
        let report = crash(&program, &Memory::new(&program.space))?;

        let is_wrong = report.cause != Cause::Other || report.bad_free.is_some();
        Ok(Answer { is_wrong, ..Answer::of(&common, &[report], render::crash::crash)? })
    }
}
