//! `vtbl census`

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Answer;
use super::limit::all_for_zero;
use crate::analysis::census::{self, Filter};
use crate::cli::args::Common;
use crate::cli::args::Source;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;
use crate::report::census::Census;

/// Classes in a census that is read by a person.
const USUAL_TOP: usize = 30;

/// Count the polymorphic objects in memory, by class
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl census core --top 10\n  vtbl census --pid 4242 \
                        --base Connection --since core.old")]
pub struct CensusCommand {
    /// Only classes whose name contains this
    name: Option<String>,
    /// Only this class and those derived from it
    #[arg(long, value_name = "CLASS")]
    base: Option<String>,
    /// Only the N largest, or all for 0 [default: 30, and all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Show what grew since this older dump
    #[arg(long, value_name = "OLD_CORE")]
    since: Option<PathBuf>,
    /// Rank the classes by the bytes that they keep alive
    #[arg(long, conflicts_with = "since")]
    retained: bool,
    #[command(flatten)]
    common: Common,
}

impl CensusCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let source = &self.common.source;
        let mut report = match &self.since {
            None => self.count(session, source)?,
            Some(core) => {
                // The dump goes first, so that a process is not stopped for an answer that fails.
                let older = Source { pid: None, core: Some(core.clone()), ..source.clone() };
                let old = self.count(session, &older).context("in the older dump")?;
                census::since(old, self.count(session, source)?)
            }
        };

        let usual_top = if self.common.json { usize::MAX } else { USUAL_TOP };
        let top = self.top.map_or(usual_top, all_for_zero);
        // Rows that the view folds into one line take up no place.
        let folds = !self.common.json && !self.common.verbose;
        let mut places = 0;
        report.classes.retain(|class| {
            let is_folded = folds && class.is_foldable;
            places += usize::from(!is_folded);
            is_folded || places <= top
        });
        report.more = places.saturating_sub(top);
        Answer::of(&self.common, &[report], render::census::census)
    }

    fn count(&self, session: &Session, source: &Source) -> Result<Census> {
        let filter = Filter { name: self.name.clone(), base: self.base.clone() };
        let program = session.running(source)?;
        let memory = Memory::new(&program.space);
        let mut report = census::census(&program, &memory, &filter)?;
        if self.retained {
            census::add_retained(&program, &memory, &mut report)?;
        }
        Ok(report)
    }
}
