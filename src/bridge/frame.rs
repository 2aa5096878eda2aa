//! The frame that the user has selected.

use anyhow::Result;

use super::channel::Question;
use super::serve::Debugger;
use crate::analysis::call::Position;

impl Debugger {
    pub fn selected_frame(&self) -> Result<Position> {
        self.channel.ask(&Question::SelectedFrame)
    }
}
