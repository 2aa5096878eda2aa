//! The frame that the user has selected.

use anyhow::Result;
use serde::Deserialize;

use super::channel::Question;
use super::serve::Debugger;

#[derive(Deserialize)]
pub struct SelectedFrame {
    pub thread: u64,
    pub pc: u64,
    pub stack_pointer: u64,
    /// In an inlined function, the line of that function.
    pub line: Option<u64>,
}

impl Debugger {
    pub fn selected_frame(&self) -> Result<SelectedFrame> {
        self.channel.ask(&Question::SelectedFrame)
    }
}
