use super::Answer;
use crate::cli::session::Session;

#[derive(clap::Args)]
pub struct Crash {}

impl Crash {
    pub fn answer(&self, _session: &Session) -> anyhow::Result<Answer> {
        anyhow::bail!("not supported yet")
    }
}
