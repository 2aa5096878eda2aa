//! `vtbl check` and `diff`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Answer;
use crate::analysis::{check, diff};
use crate::cli::args::{Common, Source};
use crate::cli::session::Session;
use crate::render;

#[derive(clap::Subcommand)]
pub enum LintCommand {
    /// Find classes that are traps, in files or in a process
    #[command(
        after_help = "Examples:\n  vtbl check build/*.o libshapes.a\n  vtbl check --core core"
    )]
    Check {
        /// Object files, archives, libraries and executables
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// Show which virtual functions moved between two builds; exit with 1 if old callers break
    #[command(after_help = "Example:\n  vtbl diff release/libshapes.so build/libshapes.so")]
    Diff {
        /// A library or an executable
        old: PathBuf,
        new: PathBuf,
        #[command(flatten)]
        common: Common,
    },
}

impl LintCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let (report, common) = match self {
            Self::Check { files, common } if files.is_empty() => {
                ensure!(
                    common.source.is_given() || session.debugger.is_some(),
                    "say what to check: FILE..., --core FILE or --pid PID"
                );
                (check::process(&session.program(&common.source)?), common)
            }
            Self::Check { files, common } => {
                ensure!(
                    !common.source.is_given(),
                    "check either files, or a process or core; not both at once"
                );
                (check::files(files, &session.finder(&common.source)?)?, common)
            }
            Self::Diff { old, new, common } => {
                ensure!(
                    !common.source.is_given(),
                    "diff reads only its two files; leave out --core, --pid and --exe"
                );
                let open = |path: &PathBuf| {
                    session.program(&Source { exe: Some(path.clone()), ..common.source.clone() })
                };
                (diff::diff(&open(old)?, &open(new)?), common)
            }
        };
        Answer::of(common, &[report], render::findings::findings, |it| {
            it.findings.iter().any(|it| it.breaks)
        })
    }
}
