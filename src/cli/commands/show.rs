use super::Answer;
use crate::cli::session::Session;

#[derive(clap::Args)]
pub struct Show {}

impl Show {
    pub fn answer(&self, _session: &Session) -> anyhow::Result<Answer> {
        anyhow::bail!("not supported yet")
    }
}
