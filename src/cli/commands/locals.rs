//! `vtbl locals`

use anyhow::{Result, bail};

use super::Answer;
use crate::cli::args::Common;
use crate::cli::session::Session;

/// List the arguments and locals of the selected frame that lead to a polymorphic object
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtbl locals")]
pub struct LocalsCommand {
    #[command(flatten)]
    common: Common,
}

impl LocalsCommand {
    pub fn answer(&self, _session: &Session) -> Result<Answer> {
        bail!("`vtbl locals` needs a debugger")
    }
}
