//! `vtbl exception`

use anyhow::{Result, bail};

use super::Answer;
use super::answer::written;
use crate::analysis::exception::exceptions;
use crate::cli::args::Common;
use crate::cli::session::Session;
use crate::memory::Memory;
use crate::render;

/// Show the exceptions that are in flight, also inside `catch (...)`
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vtbl exception\n  vtbl exception --core core")]
pub struct ExceptionCommand {
    #[command(flatten)]
    common: Common,
}

impl ExceptionCommand {
    pub fn answer(&self, session: &Session) -> Result<Answer> {
        let program = session.running(&self.common.source)?;
        let all = exceptions(&program, &Memory::new(&program.space))?;
        let mut answer = Answer::of(&self.common, &all.in_flight, render::exception::exception)?;

        let rest = written(&self.common, |text| render::exception::rest(text, &all));
        if !self.common.json {
            answer.text += rest.trim_start_matches('\n');
        } else if all.in_flight.is_empty() && !all.unread_threads.is_empty() {
            // No line at all would say that there is none.
            bail!("{}", anstream::adapter::strip_str(rest.trim_end()));
        }
        Ok(answer)
    }
}
