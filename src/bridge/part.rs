//! The bases and members of a value that the debugger has evaluated.

use anyhow::Result;
use serde::Deserialize;

use super::channel::{Channel, Question};
use super::value::Value;
use crate::runtime::wrapper::Parts;

/// The script's number for a value that it keeps until the end of the command.
pub(super) type Handle = usize;

/// An entry in the answer to `members`.
#[derive(Deserialize)]
struct Member {
    name: Option<String>,
    handle: Handle,
}

pub(super) struct Part<'a> {
    channel: &'a Channel,
    name: Option<String>,
    handle: Handle,
}

impl<'a> Part<'a> {
    pub fn new(channel: &'a Channel, handle: Handle) -> Self {
        Self { channel, name: None, handle }
    }

    pub fn value(&self) -> Result<Value> {
        self.channel.ask(&Question::Value { handle: self.handle })
    }

    /// `None` if it is not in memory.
    pub fn address(&self) -> Result<Option<u64>> {
        self.channel.ask(&Question::Address { handle: self.handle })
    }
}

impl Parts for Part<'_> {
    type Error = anyhow::Error;

    fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn members(&self) -> Result<Vec<Self>> {
        let members: Vec<Member> = self.channel.ask(&Question::Members { handle: self.handle })?;
        let part = |Member { name, handle }| Self { channel: self.channel, name, handle };
        Ok(members.into_iter().map(part).collect())
    }

    fn number(&self) -> Result<Option<u64>> {
        self.channel.ask(&Question::Number { handle: self.handle })
    }

    fn as_template_argument(&self) -> Result<Self> {
        let handle = self.channel.ask(&Question::AsTemplateArgument { handle: self.handle })?;
        Ok(Self::new(self.channel, handle))
    }
}
