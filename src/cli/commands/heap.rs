//! `vtbl census`, `find` and `refs`

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Answer;
use crate::analysis;
use crate::analysis::census::{self, Filter};
use crate::cli::args::{Common, Source};
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;

/// Classes in a census that is read by a person.
const USUAL_TOP: usize = 30;

#[derive(clap::Subcommand)]
pub enum HeapCommand {
    /// Count the polymorphic objects in memory, by class
    #[command(after_help = "Examples:\n  vtbl census --core core --top 10\n  vtbl census --pid \
                            4242 --base Connection --since core.old")]
    Census {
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
        #[command(flatten)]
        common: Common,
    },
    /// List the live instances of a class, and of those derived from it
    #[command(after_help = "Example:\n  vtbl find Connection --core core")]
    Find {
        #[arg(required = true)]
        class: Vec<String>,
        #[command(flatten)]
        limit: Limit,
        #[command(flatten)]
        common: Common,
    },
    /// List what points at any part of an object
    #[command(after_help = "Example:\n  vtbl refs 0x55555556aeb0 --core core")]
    Refs {
        /// An address or a global's name; in a debugger, any expression
        #[arg(required = true)]
        object: Vec<String>,
        #[command(flatten)]
        limit: Limit,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Limit {
    /// List at most N, or all for 0
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

fn or_all(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

impl HeapCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        match self {
            Self::Census { name, base, top, since, common } => {
                let filter = Filter { name: name.clone(), base: base.clone() };
                let count = |source: &Source| {
                    let program = session.running(source)?;
                    census::census(&program, &Memory::new(&program.space), &filter)
                };
                let older = |core: &PathBuf| {
                    count(&Source { pid: None, core: Some(core.clone()), ..common.source.clone() })
                };
                let old = since.as_ref().map(older).transpose().context("in the older dump")?;
                let mut report = old
                    .into_iter()
                    .fold(count(&common.source)?, |new, old| census::since(old, new));
                let top = or_all(top.unwrap_or(if common.json { 0 } else { USUAL_TOP }));
                report.more = report.classes.len().saturating_sub(top);
                report.classes.truncate(top);
                Answer::of(common, &[report], render::census::census, |_| false)
            }
            Self::Find { class, limit, common } => {
                let program = session.running(&common.source)?;
                let report = census::find(
                    &program,
                    &Memory::new(&program.space),
                    &class.join(" "),
                    or_all(limit.limit),
                )?;
                Answer::of(common, &[report], render::census::found, |_| false)
            }
            Self::Refs { object, limit, common } => {
                let program = session.running(&common.source)?;
                let operand = session.operand(&program, &common.source, &object.join(" "))?;
                let memory = Memory::new(&program.space);
                if program.space.arch().untagged(operand.address) < 1 << 16 {
                    return Answer::on_verdict(
                        common,
                        analysis::show::show(&program, &memory, &operand),
                    );
                }
                let report = census::references(&program, &memory, &operand, or_all(limit.limit));
                Answer::of(common, &[report], render::census::references, |_| false)
            }
        }
    }
}
