use super::Answer;
use crate::cli::session::Session;

#[derive(clap::Subcommand)]
pub enum ExplainCommand {}

impl ExplainCommand {
    pub fn answer(&self, _session: &Session) -> anyhow::Result<Answer> {
        match *self {}
    }
}
