//! `vtbl check`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Answer;
use crate::analysis::check;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::image::open_link_input;
use crate::render;
use crate::report::findings::Findings;

/// Find classes that are traps, in files or in a process
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl check build/*.o libshapes.a\n  vtbl check --core core")]
pub struct CheckCommand {
    /// Object files, archives, libraries and executables
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl CheckCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let report = if self.files.is_empty() {
            self.check_process(session)?
        } else {
            self.check_files(session)?
        };
        let is_wrong = report.has_breaking();
        Ok(Answer { is_wrong, ..Answer::of(&self.common, &[report], render::findings::findings)? })
    }

    fn check_process(&self, session: &Session) -> Result<Findings> {
        let source = &self.common.source;
        ensure!(
            source.is_given() || session.debugger.is_some(),
            "say what to check: FILE..., --core FILE or --pid PID"
        );
        Ok(check::process(&session.program(source)?))
    }

    fn check_files(&self, session: &Session) -> Result<Findings> {
        let source = &self.common.source;
        ensure!(!source.is_given(), "check either files, or a process or core; not both at once");
        let finder = session.finder(source)?;
        let mut images = Vec::new();
        for path in &self.files {
            images.extend(open_link_input(path, &finder)?);
        }
        Ok(check::files(&images, source.no_dwarf))
    }
}
