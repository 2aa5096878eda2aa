//! `vtbl diff`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Answer;
use crate::analysis::diff::diff;
use crate::cli::args::Common;
use crate::cli::args::Source;
use crate::cli::session::Session;
use crate::render;

/// Show which virtual functions moved between two builds; exit with 1 if old callers break
#[derive(clap::Args)]
#[command(after_help = "Example:\n  vtbl diff release/libshapes.so build/libshapes.so")]
pub struct DiffCommand {
    /// A library or an executable
    old: PathBuf,
    new: PathBuf,
    #[command(flatten)]
    common: Common,
}

impl DiffCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let source = &self.common.source;
        ensure!(
            !source.is_given(),
            "diff reads only its two files; leave out --core, --pid and --exe"
        );
        let open =
            |path: &PathBuf| session.program(&Source { exe: Some(path.clone()), ..source.clone() });
        let report = diff(&open(&self.old)?, &open(&self.new)?);

        let is_wrong = report.has_breaking();
        Ok(Answer { is_wrong, ..Answer::of(&self.common, &[report], render::findings::findings)? })
    }
}
