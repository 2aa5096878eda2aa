//! `vtbl class`

use anyhow::Result;

use super::Answer;
use crate::analysis::class;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::render;

/// Show the tables of a class that needs no instance, or list all classes
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  vtbl class libshapes.so\n  vtbl class Circle libshapes.so --brief"
)]
pub struct ClassCommand {
    name: Vec<String>,
    /// Print a Graphviz picture
    #[arg(long, conflicts_with = "json", requires = "name")]
    dot: bool,
    #[command(flatten)]
    common: Common,
}

impl ClassCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let program = session.program(&self.common.source)?;
        if self.name.is_empty() {
            return Answer::of(&self.common, &[class::list(&program)], render::class::list);
        }
        let reports = class::named(&program, &self.name.join(" "))?;
        let view = if self.dot { render::class::graph } else { render::class::class };
        Answer::of(&self.common, &reports, view)
    }
}
