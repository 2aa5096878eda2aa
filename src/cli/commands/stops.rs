//! `vtbl break` and `vtbl watch`

use anyhow::Result;
use clap::Subcommand;

use super::Answer;
use crate::cli::session::Session;

#[derive(Subcommand)]
pub enum StopCommand {}

impl StopCommand {
    pub fn answer(&self, _session: &Session) -> Result<Answer> {
        match *self {}
    }
}
